//! One frame of the beam: all microphones' spectra in, the target's spectrum out.

use std::f32::consts::TAU;

use arrayvec::ArrayVec;
use fearless_simd::{Level, dispatch};
use glam::Vec3;
use num_complex::Complex32;

use super::band::{self, Band, FrameSettings, MAX_WAVES};
use super::frames::{BINS, FRAME};
use super::options::{BeamMethod, BeamOptions};
use super::target::Target;
use crate::array::{Array, MAX_MICS, MicSet};
use crate::dsp::RATE_HZ;
use crate::dsp::complex_simd::{LANES, StoredX16};

/// The bands leave out only the bin at half the rate.
const BANDS: usize = (BINS - 1) / LANES;
/// A band's whitening follows its noise covariance once in this many frames, each band in its turn.
const FRAMES_PER_REFRESH: usize = 8;
/// A wave that has moved less than this, about half a degree, is not steered anew.
const STILL: f32 = 0.01;

pub(super) struct Filter {
    level: Level,
    /// In radians per metre.
    wavenumber_step: f32,
    mics_m: Vec<Vec3>,
    bands: Vec<Band>,
    settings: FrameSettings,
    /// The directions that the bands are steered to.
    steered: [Vec3; MAX_WAVES],
    frames: usize,
}

impl Filter {
    pub fn new(array: &Array, options: &BeamOptions) -> Self {
        let mics_m = array.model_positions_m();
        let wavenumber_step = TAU * RATE_HZ as f32 / FRAME as f32 / array.speed_of_sound_m_s();
        let band = |band: usize| {
            Band::new(&mics_m, std::array::from_fn(|lane| (band * LANES + lane) as f32 * wavenumber_step))
        };
        let (method, post_filter) = (options.method, options.post_filter);
        Self {
            level: Level::new(),
            bands: (0..BANDS).map(band).collect(),
            settings: FrameSettings {
                waves: 0,
                method,
                post_filter,
                dead: Default::default(),
                target_sounds: false,
            },
            steered: [Vec3::ZERO; MAX_WAVES],
            frames: 0,
            wavenumber_step,
            mics_m,
        }
    }

    pub fn configure(&mut self, options: &BeamOptions) {
        if options.method != self.settings.method {
            self.reset();
        }
        (self.settings.method, self.settings.post_filter) = (options.method, options.post_filter);
    }

    pub fn reset(&mut self) {
        self.bands.iter_mut().for_each(Band::reset);
        (self.settings.waves, self.steered, self.frames) = Default::default();
    }

    /// With no target yet, it passes one microphone on.
    pub fn run(
        &mut self,
        spectra: &[[Complex32; BINS]],
        dead: MicSet,
        target: &mut Target,
        out: &mut [Complex32; BINS],
    ) {
        let Some(wanted) = target.waves.first() else {
            *out = spectra[(0..spectra.len()).find(|&mic| !dead.contains(mic)).unwrap_or(0)];
            return;
        };

        let new_covariance = self.settings.waves == 0 || self.settings.dead != dead;
        let mut new_waves = self.settings.waves != target.waves.len();
        (self.settings.waves, self.settings.dead, self.settings.target_sounds) =
            (target.waves.len(), dead, wanted.id.is_some());
        for (index, wave) in target.waves.iter().enumerate() {
            if wave.toward.distance(self.steered[index]) > STILL {
                self.steer(index, wave.toward);
                new_waves = true;
            }
        }

        self.frames = (self.frames + 1) % FRAMES_PER_REFRESH;
        let mut packed: ArrayVec<StoredX16, MAX_MICS> =
            spectra.iter().map(|_| StoredX16::default()).collect();
        for (index, (band, out)) in self.bands.iter_mut().zip(out.chunks_exact_mut(LANES)).enumerate() {
            let covariance_too = new_covariance
                || self.settings.method == BeamMethod::Mvdr && index % FRAMES_PER_REFRESH == self.frames;
            if covariance_too || new_waves {
                dispatch!(self.level, simd => band::refresh(simd, band, &self.settings, covariance_too));
            }
            for (mic, (packed, spectrum)) in packed.iter_mut().zip(spectra).enumerate() {
                if !dead.contains(mic) {
                    let bins = &spectrum[index * LANES..][..LANES];
                    *packed = StoredX16 {
                        re: std::array::from_fn(|lane| bins[lane].re),
                        im: std::array::from_fn(|lane| bins[lane].im),
                    };
                }
            }
            let StoredX16 { re, im } =
                dispatch!(self.level, simd => band::separate(simd, band, &self.settings, &packed));
            out.iter_mut().enumerate().for_each(|(lane, bin)| *bin = Complex32::new(re[lane], im[lane]));
        }
        // An offset is no sound, and has no direction.
        (out[0], out[1], out[BINS - 1]) = Default::default();
        // Below 500 Hz a small array cannot tell the waves apart.
        target.listen(|wave| self.bands[2..].iter().map(|band| band.wave_power(wave)).sum());
    }

    /// Phases are those at the array's centre, so the output is aligned with the input.
    fn steer(&mut self, wave: usize, toward: Vec3) {
        self.steered[wave] = toward;
        for (mic, position) in self.mics_m.iter().enumerate() {
            let phase_step = self.wavenumber_step * position.dot(toward);
            let mut phasors: [Complex32; LANES] =
                std::array::from_fn(|lane| Complex32::cis(phase_step * lane as f32));
            let to_next_band = Complex32::cis(phase_step * LANES as f32);
            for band in &mut self.bands {
                band.steering[wave * self.mics_m.len() + mic] =
                    StoredX16 { re: phasors.map(|z| z.re), im: phasors.map(|z| z.im) };
                phasors = phasors.map(|phasor| phasor * to_next_band);
            }
        }
    }
}
