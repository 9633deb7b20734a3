//! Compares where the sound is heard with where it is known to be, which alone shows a turn or a mirror.

use super::arrivals::Arrival;
use super::geometry::{Geometry, moved_share};
use crate::array::{Array, Shape, azimuth_gap_deg, unit_vector};
use crate::error::{Result, refuse};

/// A person places themselves about this well; it is under half a step of an eight-microphone ring.
const TOLERANCE_DEG: f32 = 20.0;
/// Stricter, since among a ring's many images one comes fairly close by luck.
const IMAGE_TOLERANCE_DEG: f32 = 15.0;
/// Between images that fit alike, moving every microphone counts as this much error.
const MOVING_DEG: f32 = 5.0;
/// The expected side must have this part of the sound of the busiest side.
const PRESENT: f32 = 0.5;
/// Steeper sound has too uncertain an azimuth.
const STEEPEST_DEG: f32 = 75.0;

pub(super) enum Side {
    /// `behind`: on the side that the array folds onto the one that it reports.
    Expected {
        behind: bool,
    },
    /// Elsewhere, but as expected in this turned or mirrored order.
    Image {
        heard_deg: f32,
        order: Vec<usize>,
    },
    /// Elsewhere, and no symmetry explains it.
    Turned {
        heard_deg: f32,
    },
    Overhead,
}

pub(super) fn check_expectation(array: &Array, expect_deg: f32) -> Result<()> {
    if !expect_deg.is_finite() {
        refuse!("the expected azimuth is {expect_deg}; give a number of degrees");
    }
    if array.axes().is_vertical_line() {
        refuse!("a vertical line of microphones hears no azimuth; leave out --expect");
    }
    Ok(())
}

pub(super) struct Sides<'a> {
    pub array: &'a Array,
    pub geometry: &'a Geometry,
    pub arrivals: &'a [Arrival],
}

impl Sides<'_> {
    /// The reported azimuth that most of the sound comes from.
    pub fn heard_deg(&self, order: &[usize]) -> Option<f32> {
        let votes = self.votes(order);
        let azimuths = votes.iter().map(|vote| vote.0);
        let busiest_deg = azimuths.max_by(|&a, &b| support(&votes, a).total_cmp(&support(&votes, b)))?;
        let pull: f32 = near(&votes, busiest_deg).map(|(offset_deg, weight)| offset_deg * weight).sum();
        Some((busiest_deg + pull / support(&votes, busiest_deg)).round().rem_euclid(360.0))
    }

    pub fn compare(&self, order: &[usize], expect_deg: f32) -> Side {
        let Some(heard_deg) = self.heard_deg(order) else { return Side::Overhead };
        let axes = self.array.axes();
        let expected = axes.bearing(axes.to_model(unit_vector(expect_deg.to_radians(), 0.0)));
        let folded_deg = expected.azimuth_deg.unwrap_or(expect_deg);
        let votes = self.votes(order);
        if support(&votes, folded_deg) >= PRESENT * support(&votes, heard_deg) {
            return Side::Expected { behind: azimuth_gap_deg(folded_deg, expect_deg) > TOLERANCE_DEG };
        }
        let explains = |image: Vec<usize>| {
            let error_deg = azimuth_gap_deg(self.heard_deg(&image)?, folded_deg);
            (error_deg <= IMAGE_TOLERANCE_DEG).then(|| (error_deg + MOVING_DEG * moved_share(&image), image))
        };
        let images = self.geometry.images(order).into_iter().filter_map(explains);
        match images.min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, order)) => Side::Image { heard_deg, order },
            None => Side::Turned { heard_deg },
        }
    }

    /// Each arrival's azimuth and weight.
    fn votes(&self, order: &[usize]) -> Vec<(f32, f32)> {
        let axes = self.array.axes();
        let vote = |arrival: &Arrival| {
            let bearing = axes.bearing(self.geometry.toward(&self.geometry.wave(arrival, order)));
            let steep = bearing.elevation_deg.is_some_and(|elevation_deg| elevation_deg.abs() > STEEPEST_DEG);
            (axes.shape == Shape::Line || !steep).then_some((bearing.azimuth_deg?, arrival.weight()))
        };
        self.arrivals.iter().filter_map(vote).collect()
    }
}

/// The votes around `azimuth_deg`, as offsets from it and weights.
fn near(votes: &[(f32, f32)], azimuth_deg: f32) -> impl Iterator<Item = (f32, f32)> {
    let offsets = votes.iter().map(move |&(vote_deg, weight)| (gap_deg(vote_deg, azimuth_deg), weight));
    offsets.filter(|(offset_deg, _)| offset_deg.abs() <= TOLERANCE_DEG)
}

fn support(votes: &[(f32, f32)], azimuth_deg: f32) -> f32 {
    near(votes, azimuth_deg).map(|(_, weight)| weight).sum()
}

/// `a − b`, from −180° to 180°.
fn gap_deg(a: f32, b: f32) -> f32 {
    (a - b + 180.0).rem_euclid(360.0) - 180.0
}
