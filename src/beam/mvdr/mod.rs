//! The classical beams, which need no training: delay-and-sum, superdirective and adaptive MVDR.

mod band;

use arrayvec::ArrayVec;
use fearless_simd::dispatch;

use super::analysis::Analysis;
use super::bands::Spectrum;
use super::options::BeamMethod;
use super::wave::Geometry;
use band::{Band, FrameSettings, MAX_WAVES};

/// Each microphone's own noise beside the diffuse field's. With less, a decibel of mismatch between
/// the microphones makes some scenes worse than one microphone.
const LOADING: f32 = 0.05;
/// A band's whitening follows its noise covariance once in this many frames, each band in its turn.
const FRAMES_PER_REFRESH: usize = 8;

pub(super) struct ClassicalFilter {
    bands: Vec<Band>,
    settings: FrameSettings,
    /// The versions of the waves that the bands are steered to.
    versions: ArrayVec<u64, MAX_WAVES>,
    frames: usize,
}

impl ClassicalFilter {
    pub fn new(geometry: &Geometry, method: BeamMethod, post_filter: bool) -> Self {
        Self {
            bands: geometry
                .diffuse_fields(LOADING)
                .map(|noise| Band::new(noise, geometry.mics_m.len()))
                .collect(),
            settings: FrameSettings {
                waves: 0,
                method,
                post_filter,
                dead: Default::default(),
                target_sounds: false,
            },
            versions: ArrayVec::new(),
            frames: 0,
        }
    }

    pub fn reset(&mut self) {
        self.bands.iter_mut().for_each(Band::reset);
        (self.versions, self.frames) = Default::default();
    }

    /// The sound of the wave at `target` in the frame in hand.
    pub fn run(&mut self, analysis: &Analysis, target: usize, out: &mut Spectrum) {
        let (mics, settings) = (analysis.mics(), &mut self.settings);
        let sounds = |&place: &usize| analysis.waves[place].source.is_some_and(|source| source.is_sounding);
        let places = [target].into_iter().chain(analysis.interferers(target).into_iter().filter(sounds));
        let waves: ArrayVec<_, MAX_WAVES> =
            places.take(MAX_WAVES).map(|place| &analysis.waves[place]).collect();
        let versions = waves.iter().map(|wave| wave.version).collect();
        let (has_new_waves, has_new_mics) =
            (versions != self.versions, self.versions.is_empty() || settings.dead != analysis.dead_mics);
        (settings.waves, settings.dead, settings.target_sounds) =
            (waves.len(), analysis.dead_mics, sounds(&target));
        (self.versions, self.frames) = (versions, (self.frames + 1) % FRAMES_PER_REFRESH);

        for (index, (band, out)) in self.bands.iter_mut().zip(out).enumerate() {
            let part = index * mics..(index + 1) * mics;
            if has_new_waves {
                let steered = band.steering.chunks_exact_mut(mics).zip(&waves);
                steered.for_each(|(steering, wave)| steering.copy_from_slice(&wave.steering[part.clone()]));
            }
            let is_its_turn =
                settings.method == BeamMethod::Mvdr && index % FRAMES_PER_REFRESH == self.frames;
            if has_new_waves || has_new_mics || is_its_turn {
                dispatch!(analysis.level, simd => band::refresh(simd, band, settings, has_new_mics || is_its_turn));
            }
            *out = dispatch!(analysis.level, simd => band::separate(simd, band, settings, &analysis.spectra[part]));
        }
    }
}
