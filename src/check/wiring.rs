//! Judges the array file by the sound: its channel order, its size, and which way it faces.

use super::arrivals::Arrival;
use super::coherence::Coherence;
use super::geometry::{Geometry, PlaneWave, moved_share};
use super::order::Search;
use super::quantile::quantile;
use super::report::Finding;
use super::side::{Side, Sides};
use crate::array::Array;
use crate::error::Result;

/// Real arrays of the right size measure up to 1.1.
const MAX_STRETCH: f32 = 1.25;
/// A ball lengthens long waves' paths by half. An array that is larger still has been measured wrongly.
const MAX_HOUSING: f32 = 1.75;
/// Only sound from along the array shows its full size, so the longer delays decide.
const STRETCH_QUANTILE: f32 = 0.75;
/// Right geometries measure under 0.1; the rest is room for the curved wave of a near talker.
const MAX_MISFIT: f32 = 0.25;
/// Two steady sources can blend in most arrivals. Then one that fits so well proves the geometry, given
/// more microphones than could fit by chance.
const EXACT_MISFIT: f32 = 0.05;
const FIT_BY_CHANCE: usize = 4;
/// Weaker arrivals than this can break both limits through noise alone.
const TRUSTED_STRENGTH: f32 = 0.22;
/// The size is corrected, the order sought at that size, and then both once more.
const RESIZINGS: usize = 2;

/// The findings, and the corrected array if one explains them. `arrivals` is not empty.
pub(super) fn judge(
    stated: &Array,
    arrivals: &[Arrival],
    coherence: &Coherence,
    expect_deg: Option<f32>,
) -> Result<(Vec<Finding>, Option<Array>)> {
    let (mut array, mut factor) = (stated.clone(), 1.0);
    let mut fit = Fit::new(&array, arrivals, coherence);
    for _ in 0..RESIZINGS {
        let Some(stretch) = fit.stretch() else { break };
        factor *= stretch;
        let Ok(larger) = stated.scaled(factor) else {
            return Ok((vec![Finding::NoFit], None));
        };
        array = larger;
        fit = Fit::new(&array, arrivals, coherence);
    }
    fit.waves.iter().for_each(|(wave, arrival)| tracing::debug!(?wave, arrival.strength, "fitted a wave"));
    if !fit.is_close() {
        return Ok((vec![Finding::NoFit], None));
    }

    let Fit { geometry, mut order, .. } = fit;
    let mut findings = Vec::new();
    if factor > 1.0 {
        let scale = (100.0 * factor * stated.acoustic_scale()).round() / 100.0;
        if scale <= MAX_HOUSING {
            array = stated.clone().with_acoustic_scale(scale).unwrap_or(array);
        }
        findings.push(if scale <= MAX_HOUSING {
            Finding::Housed { scale }
        } else {
            Finding::TooSmall { factor }
        });
    }
    if moved_share(&order) > 0.0 {
        // Of the orders that sound alike, a shift is the likeliest.
        let shifted =
            geometry.images(&order).into_iter().find_map(|image| Some((shift_of(stated, &image)?, image)));
        findings.push(
            shifted
                .as_ref()
                .map_or(Finding::Misordered, |&(by, _)| Finding::Shifted { by, is_undone: false }),
        );
        order = shifted.map_or(order, |(_, image)| image);
    }
    let sides = Sides { array: &array, geometry: &geometry, arrivals };
    let heard_deg = sides.heard_deg(&order);
    let mut rotation_deg = array.rotation_deg();
    match expect_deg.map(|expect_deg| (expect_deg, sides.compare(&order, expect_deg))) {
        None if findings.is_empty() => findings.push(Finding::Fits { heard_deg }),
        None => findings.push(Finding::SideUnknown),
        Some((_, Side::Overhead)) => findings.push(Finding::Overhead),
        Some((expect_deg, Side::Expected { behind })) => {
            findings.push(Finding::AsExpected { expect_deg, behind })
        }
        Some((expect_deg, Side::Image { heard_deg, order: image })) => {
            order = image;
            findings.push(Finding::Image { heard_deg, expect_deg });
        }
        Some((expect_deg, Side::Turned { heard_deg })) => {
            rotation_deg = (rotation_deg + expect_deg - heard_deg).round().rem_euclid(360.0);
            findings.push(Finding::Turned { heard_deg, expect_deg, rotation_deg });
        }
    }
    let corrected = array.rewired(&order).with_rotation_deg(rotation_deg)?;
    let changes = corrected.mics().iter().zip(stated.mics()).map(|(new, old)| (new.channel, old.channel));
    let moves: Vec<(usize, usize)> = changes.filter(|(new, old)| new != old).collect();
    if !moves.is_empty() {
        findings.push(Finding::Moves(moves));
    }
    Ok((findings, (corrected != *stated).then_some(corrected)))
}

/// Whether the arrivals are plane waves over the array just as it is stated.
pub(super) fn fits_as_stated(array: &Array, arrivals: &[Arrival]) -> bool {
    let fit = Fit::in_order(Geometry::new(array), (0..array.mics().len()).collect(), arrivals);
    fit.is_close() && fit.stretch().is_none()
}

/// By how many slots `order` shifts the channels, if they are all the card's, and it does no more than that.
fn shift_of(array: &Array, order: &[usize]) -> Option<usize> {
    let (mics, slots) = (array.mics(), array.mics().len());
    let by = |place: usize| (mics[order[place]].channel + slots - mics[place].channel) % slots;
    let fills_the_card = array.channels().unwrap_or(array.needed_channels()) == slots;
    (fills_the_card && (1..slots).all(|place| by(place) == by(0))).then(|| by(0))
}

/// The best order at one size, and what it makes of each arrival.
struct Fit<'a> {
    geometry: Geometry,
    order: Vec<usize>,
    waves: Vec<(PlaneWave, &'a Arrival)>,
}

impl<'a> Fit<'a> {
    fn new(array: &Array, arrivals: &'a [Arrival], coherence: &Coherence) -> Self {
        let geometry = Geometry::new(array);
        let order = Search::new(&geometry, arrivals, coherence).best_order();
        Self::in_order(geometry, order, arrivals)
    }

    fn in_order(geometry: Geometry, order: Vec<usize>, arrivals: &'a [Arrival]) -> Self {
        let waves = arrivals.iter().map(|arrival| (geometry.wave(arrival, &order), arrival)).collect();
        Self { geometry, order, waves }
    }

    /// How many times larger the array must be, if it clearly must.
    fn stretch(&self) -> Option<f32> {
        let stretch = |wave: &PlaneWave| if wave.overlong { wave.stretch } else { 1.0 };
        self.quantile(stretch, STRETCH_QUANTILE).filter(|&stretch| stretch > MAX_STRETCH)
    }

    fn is_close(&self) -> bool {
        let is_within =
            |share, most| self.quantile(|wave| wave.misfit, share).is_none_or(|misfit| misfit <= most);
        is_within(0.5, MAX_MISFIT) || self.order.len() > FIT_BY_CHANCE && is_within(0.0, EXACT_MISFIT)
    }

    /// Over the trusted arrivals, if there are any.
    fn quantile(&self, measure: impl Fn(&PlaneWave) -> f32, share: f32) -> Option<f32> {
        let trusted = self.waves.iter().filter(|(_, arrival)| arrival.strength >= TRUSTED_STRENGTH);
        quantile(trusted.map(|(wave, arrival)| (measure(wave), arrival.weight())), share)
    }
}
