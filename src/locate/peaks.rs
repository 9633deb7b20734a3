//! Candidate directions of one hop, from the network's output or from SRP-PHAT.

use std::f32::consts::TAU;

use arrayvec::ArrayVec;
use glam::Vec3;

use crate::array::{Shape, heard_angle, unit_vector};
use crate::engine::HopOutput;
use crate::model::{AZIMUTHS, BELT, DIRECTIONS, RINGS, STACKED, ZONES};

/// Fainter peaks are not worth the tracker's time.
const FAINTEST: f32 = 0.02;
/// Peaks closer than this are one source, seen from two zones or two sides of a pole.
pub(super) const SAME_SOURCE_DEG: f32 = 18.0;
/// But the network shows two tops of this score, at least so far aside of each other, only for two sources.
const NEIGHBOURS_SCORE: f32 = 0.6;
const NEIGHBOURS_DEG: f32 = 12.0;
/// Of two peaks of one source, one with this part of the other's score makes the source a talker if it is one itself.
const AS_CLEAR: f32 = 0.7;
/// The network is taught to give a source a Gaussian hill, which falls to 1/e at this angle from it.
const TAUGHT_WIDTH_DEG: f32 = 8.0;
/// A peak's breadth is measured over so many azimuths on either side.
const BREADTH_STEPS: isize = 2;
/// In the validation scenes, most hills' breadth is over 1 by at least this part of what their score lacks.
const USUAL_BROADENING: f32 = 0.4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Peak {
    /// A unit vector in the model's frame.
    pub toward: Vec3,
    /// From 0 to 1.
    pub score: f32,
    /// The network's probability that it is a talker.
    pub speech: f32,
    /// How much its hill holds, over what a taught one of its height would. Where the network is sure of a source
    /// but not of its place, the score is low and this is above 1.
    pub breadth: f32,
}

impl Peak {
    /// One whose hill has the taught width, or has no width that could be judged.
    pub fn new(toward: Vec3, score: f32, speech: f32) -> Self {
        Self { toward, score, speech, breadth: 1.0 }
    }

    /// The score that it would have if its hill were drawn together.
    pub fn mass(&self) -> f32 {
        self.score * self.breadth
    }

    /// Whether the two are clear enough to be two sources, although they may be near each other.
    pub fn stands_apart(&self, other: &Self) -> bool {
        self.score.min(other.score) > NEIGHBOURS_SCORE
            && heard_angle(self.toward, other.toward) > NEIGHBOURS_DEG.to_radians()
    }
}

pub(crate) const MAX_PEAKS: usize = 8;

/// The strongest first.
pub(crate) type Peaks = ArrayVec<Peak, MAX_PEAKS>;

pub(super) fn from_network(output: HopOutput, shape: Shape, centres_peaks: bool) -> Peaks {
    let mut candidates = ArrayVec::<_, { ZONES * AZIMUTHS }>::new();
    let faintest_logit = (FAINTEST / (1.0 - FAINTEST)).ln();
    for zone in 0..ZONES {
        for mut top in tops(shape, faintest_logit, |azimuth| output.network[azimuth][zone]) {
            let score = sigmoid(top.height);
            let presence = |azimuth: usize| sigmoid(output.network[azimuth][zone]);
            let is_in_cap = shape != Shape::Line && ![BELT, STACKED].contains(&zone);
            if centres_peaks && shape != Shape::Line && !is_in_cap {
                top.azimuth = centre_of_hill(presence, top.index);
            }
            let mut peak = top.peak(output, zone, shape, output.network[top.index][ZONES + zone], score);
            peak.breadth = mass_of_hill(presence, top.index, peak.toward.truncate().length()) / score
                + unseen_breadth(&peak);
            if is_in_cap {
                peak.toward = centre_in_cap(output, zone, top.index).unwrap_or(peak.toward);
            }
            candidates.push(peak);
        }
    }
    strongest_unless(&mut candidates, SAME_SOURCE_DEG, Peak::stands_apart)
}

/// The presence around `top`, over that around a sure source. Azimuths lie closer together by `cos_elevation`.
fn mass_of_hill(presence: impl Fn(usize) -> f32, top: usize, cos_elevation: f32) -> f32 {
    let steps = -BREADTH_STEPS..=BREADTH_STEPS;
    let step_width = 360.0 / AZIMUTHS as f32 * cos_elevation / TAUGHT_WIDTH_DEG;
    let taught: f32 = steps.clone().map(|step| (-(step as f32 * step_width).powi(2)).exp()).sum();
    steps.map(|step| presence(beside(top, step))).sum::<f32>() / taught
}

/// Near a pole the azimuths are all one direction, so they cannot show a hill's breadth. It gets the usual one.
fn unseen_breadth(peak: &Peak) -> f32 {
    USUAL_BROADENING * (1.0 - peak.score) * peak.toward.z.powi(8)
}

fn beside(azimuth: usize, steps: isize) -> usize {
    (azimuth as isize + steps).rem_euclid(AZIMUTHS as isize) as usize
}

/// Where the network is unsure its hill is broad and lopsided, and the top is a poorer guess than the mean of
/// what stands above half its height. The hill ends at a valley, which counts as its foot if it is higher.
fn centre_of_hill(presence: impl Fn(usize) -> f32, top: usize) -> f32 {
    let at = |step: isize| presence(beside(top, step));
    let end = |way: isize| {
        let ends = |step: &isize| at(*step) < at(0) / 2.0 || at(step + way) > at(*step);
        (1..AZIMUTHS as isize / 4).map(|steps| steps * way).find(ends).unwrap_or(way)
    };
    let (first, last) = (end(-1), end(1));
    let foot = at(first).max(at(last)).max(at(0) / 2.0);
    let weights = (first..=last).map(|step| (step as f32, (at(step) - foot).max(0.0)));
    let (moment, mass) =
        weights.fold((0.0, 1e-9), |(moment, mass), (step, weight)| (moment + step * weight, mass + weight));
    (top as f32 + moment / mass) * TAU / AZIMUTHS as f32
}

/// Near a pole a source spreads over many azimuths, and right at it over all, with ripples that
/// mean nothing and so end no hill. Its direction is the mean, on the sphere, of the stretch above half its height.
fn centre_in_cap(output: HopOutput, zone: usize, top: usize) -> Option<Vec3> {
    let presence = |azimuth: usize| sigmoid(output.network[azimuth][zone]);
    let half = presence(top) / 2.0;
    let high = |azimuth: &usize| presence(*azimuth) > half;
    let after = (0..AZIMUTHS).map(|step| (top + step) % AZIMUTHS).take_while(high);
    let before = (after.clone().count()..AZIMUTHS).rev().map(|step| (top + step) % AZIMUTHS).take_while(high);
    let weighted = |azimuth: usize| {
        let toward =
            unit_vector(azimuth as f32 * TAU / AZIMUTHS as f32, output.network[azimuth][ZONES + zone]);
        toward * (presence(azimuth) - half)
    };
    after.chain(before).map(weighted).sum::<Vec3>().try_normalize()
}

/// The network's probability that a source at this azimuth of the grid is a talker.
pub(super) fn speech_at(output: HopOutput, azimuth: usize, zone: usize) -> f32 {
    sigmoid(output.network[azimuth][2 * ZONES + zone])
}

pub(crate) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// SRP-PHAT, smoothed over time.
pub(super) struct Srp {
    smoothed: [f32; DIRECTIONS],
    map: [f32; DIRECTIONS],
    rings: [f32; RINGS],
}

impl Srp {
    /// The map's forgetting factor for a hop, which gives a time constant of 0.2 s.
    const FORGETTING: f32 = 0.8;
    /// Its peaks sink more slowly, over 1 s, which carries a talker through pauses as the network does.
    const PEAK_FORGETTING: f32 = 0.95;
    /// How far a peak must stand above the ring's mean to score one half.
    const HALF_SCORE: f32 = 0.11;
    /// A peak below this part of the highest is taken for its side lobe.
    const SIDE_LOBE: f32 = 0.6;
    const SAME_SOURCE_DEG: f32 = 25.0;

    pub fn new(rings_deg: [f32; RINGS]) -> Self {
        Self { smoothed: [0.0; DIRECTIONS], map: [0.0; DIRECTIONS], rings: rings_deg.map(f32::to_radians) }
    }

    pub fn reset(&mut self) {
        (self.smoothed, self.map) = ([0.0; DIRECTIONS], [0.0; DIRECTIONS]);
    }

    /// Moves what it remembers over the grid, since the array has turned by so many azimuths.
    pub fn roll(&mut self, azimuths: usize) {
        self.smoothed.rotate_left(azimuths * RINGS);
        self.map.rotate_left(azimuths * RINGS);
    }

    pub fn update(&mut self, output: HopOutput) {
        for ((smoothed, held), new) in self.smoothed.iter_mut().zip(&mut self.map).zip(output.srp) {
            *smoothed = Self::FORGETTING * *smoothed + (1.0 - Self::FORGETTING) * new;
            *held = *smoothed + Self::PEAK_FORGETTING * (*held - *smoothed).max(0.0);
        }
    }

    /// `[azimuth][ring]`
    pub fn columns(&self) -> &[[f32; RINGS]] {
        self.map.as_chunks().0
    }

    /// For a line the other rings only repeat the first.
    fn rings_of(shape: Shape) -> usize {
        if shape == Shape::Line { 1 } else { RINGS }
    }

    /// What a peak is measured against. Diffuse sound lifts whole rings, so it is the highest ring's mean.
    pub fn floor(&self, shape: Shape) -> f32 {
        let mean =
            |ring: usize| self.columns().iter().map(|column| column[ring]).sum::<f32>() / AZIMUTHS as f32;
        (0..Self::rings_of(shape)).map(mean).fold(f32::MIN, f32::max)
    }

    /// From 0 to 1, for a height above the floor.
    pub fn score(height: f32) -> f32 {
        let power = (height.max(0.0) / Self::HALF_SCORE).powi(2);
        power / (1.0 + power)
    }

    pub fn peaks(&self, output: HopOutput, shape: Shape) -> Peaks {
        let (columns, rings, floor) = (self.columns(), Self::rings_of(shape), self.floor(shape));
        let best_ring = |azimuth: usize| {
            (0..rings).max_by(|&a, &b| columns[azimuth][a].total_cmp(&columns[azimuth][b])).unwrap_or(0)
        };
        let profile: [f32; AZIMUTHS] = std::array::from_fn(|azimuth| columns[azimuth][best_ring(azimuth)]);
        let highest = profile.iter().fold(floor, |a, &b| a.max(b)) - floor;

        let mut candidates = ArrayVec::<_, AZIMUTHS>::new();
        for top in tops(shape, f32::MIN, |azimuth| profile[azimuth] - floor)
            .filter(|top| top.height > Self::SIDE_LOBE * highest)
        {
            let (ring, column) = (best_ring(top.index), &columns[top.index]);
            let mut elevation = self.rings[ring];
            if (1..rings.saturating_sub(1)).contains(&ring) {
                let step = (self.rings[ring + 1] - self.rings[ring - 1]) / 2.0;
                elevation += step * vertex(column[ring - 1], column[ring], column[ring + 1]).0;
            }
            candidates.push(top.peak(output, BELT, shape, elevation, Self::score(top.height)));
        }
        strongest(&mut candidates, Self::SAME_SOURCE_DEG)
    }
}

/// A local maximum around the circle of azimuths.
struct Top {
    index: usize,
    /// In radians, between the grid's points.
    azimuth: f32,
    height: f32,
}

impl Top {
    fn peak(&self, output: HopOutput, zone: usize, shape: Shape, elevation: f32, score: f32) -> Peak {
        let elevation = elevation.clamp(-TAU / 4.0, TAU / 4.0);
        let toward = match shape {
            Shape::Line => Vec3::new(self.azimuth.cos(), self.azimuth.sin().abs(), 0.0),
            Shape::Flat => unit_vector(self.azimuth, elevation.max(0.0)),
            Shape::Solid => unit_vector(self.azimuth, elevation),
        };
        Peak::new(toward, score, speech_at(output, self.index, zone))
    }
}

/// Those above `lowest`. A line hears both its sides alike, so there the two halves of the circle are averaged.
fn tops(shape: Shape, lowest: f32, height: impl Fn(usize) -> f32) -> impl Iterator<Item = Top> {
    let (count, heights): (_, [f32; AZIMUTHS]) = if shape == Shape::Line {
        let mirrored = |index| height((AZIMUTHS - index) % AZIMUTHS);
        (AZIMUTHS / 2 + 1, std::array::from_fn(|index| (height(index) + mirrored(index)) / 2.0))
    } else {
        (AZIMUTHS, std::array::from_fn(height))
    };
    (0..count).filter(move |&index| heights[index] > lowest).filter_map(move |index| {
        let [before, here, after] = [-1, 0, 1].map(|step| heights[beside(index, step)]);
        (here > before && here >= after).then(|| {
            let (offset, height) = vertex(before, here, after);
            Top { index, azimuth: (index as f32 + offset) * TAU / AZIMUTHS as f32, height }
        })
    })
}

/// Offset and height of the top of the parabola through three points, the middle one highest.
pub(super) fn vertex(before: f32, here: f32, after: f32) -> (f32, f32) {
    let offset = 0.5 * (after - before) / (2.0 * here - before - after).max(1e-12);
    (offset, here + 0.25 * (after - before) * offset)
}

pub(super) fn strongest(candidates: &mut [Peak], same_source_deg: f32) -> Peaks {
    strongest_unless(candidates, same_source_deg, |_, _| false)
}

/// Peaks of which `are_two` holds stay apart, however near they are.
fn strongest_unless(
    candidates: &mut [Peak],
    same_source_deg: f32,
    are_two: impl Fn(&Peak, &Peak) -> bool,
) -> Peaks {
    candidates.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
    let near = same_source_deg.to_radians().cos();
    let mut peaks = Peaks::new();
    for &candidate in candidates.iter().filter(|peak| peak.score >= FAINTEST && peak.toward.is_finite()) {
        match peaks
            .iter_mut()
            .find(|peak| peak.toward.dot(candidate.toward) >= near && !are_two(peak, &candidate))
        {
            Some(peak) if candidate.score > AS_CLEAR * peak.score => {
                peak.speech = peak.speech.max(candidate.speech)
            }
            Some(_) => {}
            None => drop(peaks.try_push(candidate)),
        }
    }
    peaks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ANSWERS;

    #[test]
    fn two_tops_15_degrees_apart_are_two_peaks_if_both_are_clear() {
        let count = |second_logit| {
            let mut network = [[-9.0; ANSWERS]; AZIMUTHS];
            for (answers, logit) in network[10..].iter_mut().zip([0.0, 2.0, 0.0, -1.0, second_logit, -1.0]) {
                (answers[BELT], answers[ZONES + BELT]) = (logit, 0.0);
            }
            from_network(HopOutput { network: &network, srp: &[0.0; DIRECTIONS] }, Shape::Flat, true).len()
        };
        assert_eq!([1.0, 0.0].map(count), [2, 1]);
    }

    #[test]
    fn a_hill_is_placed_by_its_mass_and_not_by_its_neighbour() {
        let centre_deg = |heights: &[f32]| {
            let presence = |azimuth: usize| heights.get((azimuth + 2) % AZIMUTHS).copied().unwrap_or(0.0);
            centre_of_hill(presence, 0).to_degrees()
        };
        assert!((centre_deg(&[0.6, 0.6, 0.8, 0.1]) + 3.75).abs() < 1e-4);
        assert!(centre_deg(&[0.1, 0.7, 0.8, 0.7, 0.5, 0.7, 0.9, 0.7]).abs() < 1e-4);
    }

    #[test]
    fn a_hill_that_is_spread_out_has_more_mass_than_height() {
        let mass = |width_deg: f32, cos_elevation| {
            let from_zero_deg = |azimuth: usize| 5.0 * azimuth.min(AZIMUTHS - azimuth) as f32;
            mass_of_hill(
                |azimuth| 0.5 * (-(from_zero_deg(azimuth) / width_deg).powi(2)).exp(),
                0,
                cos_elevation,
            )
        };
        assert!((mass(8.0, 1.0) - 0.5).abs() < 1e-5 && (mass(16.0, 0.5) - 0.5).abs() < 1e-5);
        assert!((mass(16.0, 1.0) - 0.751).abs() < 1e-3, "{}", mass(16.0, 1.0));
    }

    #[test]
    fn a_faint_source_at_the_pole_is_not_taken_for_a_narrow_hill() {
        const ABOVE: usize = 2;
        let network = std::array::from_fn(|azimuth| {
            let mut answers = [-9.0; ANSWERS];
            (answers[ABOVE], answers[ZONES + ABOVE]) = (if azimuth == 0 { 0.01 } else { 0.0 }, TAU / 4.0);
            answers
        });
        let peaks = from_network(HopOutput { network: &network, srp: &[0.0; DIRECTIONS] }, Shape::Flat, true);
        assert!(peaks.len() == 1 && (peaks[0].breadth - 1.2).abs() < 0.01, "{peaks:?}");
    }

    #[test]
    fn ripples_in_a_cap_are_one_peak_in_the_middle_of_their_stretch() {
        const ABOVE: usize = 2;
        let peaks_of = |reach: usize| {
            let network = std::array::from_fn(|azimuth| {
                let (mut answers, from_zero) = ([-9.0; ANSWERS], azimuth.min(AZIMUTHS - azimuth));
                if from_zero <= reach {
                    answers[ABOVE] = if from_zero % 6 == 3 { 2.0 } else { 1.0 };
                }
                answers[ZONES + ABOVE] = 70f32.to_radians();
                answers
            });
            from_network(HopOutput { network: &network, srp: &[0.0; DIRECTIONS] }, Shape::Flat, true)
        };
        let (around, aside) = (peaks_of(AZIMUTHS / 2), peaks_of(10));
        assert!(around.len() == 1 && around[0].toward.abs_diff_eq(Vec3::Z, 1e-4), "{around:?}");
        assert!(aside.len() == 1 && aside[0].toward.y.abs() < 1e-4 && aside[0].toward.x > 0.25, "{aside:?}");
    }

    #[test]
    fn near_peaks_are_one_which_speaks_if_a_clear_one_of_them_does() {
        let merged = |score| {
            let at = |azimuth, score, speech| Peak::new(unit_vector(azimuth, 0.0), score, speech);
            let peaks = strongest(&mut [at(0.2, score, 0.9), at(0.0, 0.8, 0.1)], SAME_SOURCE_DEG);
            Vec::from_iter(peaks.iter().map(|peak| (peak.score, peak.speech)))
        };
        assert_eq!([merged(0.7), merged(0.3)], [[(0.8, 0.9)], [(0.8, 0.1)]]);
    }
}
