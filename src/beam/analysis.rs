//! All that the beams share of one frame: its spectra, its levels, and a wave for each known source.

use arrayvec::ArrayVec;
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::bands::{BINS, CHUNKS, PerBin, Pyramid, SILENT_POWER, at};
use super::levels::{LEVEL_RATE, Levels};
use super::noise_covariance::NoiseCovariance;
use super::past_turns::PastTurns;
use super::synthesis::FRAME;
use super::wave::{self, Geometry, MAX_WAVES, Wave, is_one_source};
use crate::array::{Array, MAX_MICS, MicSet, Turn};
use crate::dsp::complex_simd::{LANES, Real, StoredX16, inner};
use crate::dsp::{OFFSET_BINS, SplitFft, hann};
use crate::ingest::Ingest;
use crate::model::beam::{ACTIVITY_BANDS, BANDS};
use crate::track::KnownSource;

/// The diagonal loading of the diffuse field stands for mismatch and for each microphone's own noise.
const LOADING: f32 = 0.02;
/// Below 500 Hz a housing casts little shadow, so the microphones' sensitivities are compared there.
const MATCHED_CHUNKS: usize = 32 / LANES;
/// The weight of a frame in that comparison: 16 s. Gains that move any faster would distort a clean voice.
const MATCHING_RATE: f32 = 0.001;
/// A source that has moved less than this, about half a degree, is not steered anew.
const STILL: f32 = 0.01;

/// Places in the table of waves.
pub(super) type Places = ArrayVec<usize, MAX_WAVES>;

pub(super) struct Analysis {
    pub level: Level,
    pub geometry: Geometry,
    pub dead_mics: MicSet,
    /// `[chunk][mic]`, with zeros for a dead microphone: the spectra as they are, with the
    /// microphones' sensitivities evened out, and then whitened by the diffuse field.
    pub spectra: Vec<StoredX16>,
    pub matched: Vec<StoredX16>,
    pub whitened: Vec<StoredX16>,
    /// The mean power of the matched spectra, and the whole power of the whitened ones.
    pub power: PerBin,
    pub whitened_power: PerBin,
    pub levels: Levels<BANDS>,
    pub activity_levels: Levels<ACTIVITY_BANDS>,
    /// A source keeps its place for as long as it is in the table.
    pub waves: Vec<Wave>,
    /// The sources are known as the array stands now, and the waves are turned back to the frame in hand.
    pub past_turns: PastTurns,
    turn: Turn,
    window: Vec<f32>,
    fft: SplitFft,
    diffuse: Vec<NoiseCovariance>,
    /// The slow mean of each microphone's share of the power.
    shares: [f32; MAX_MICS],
    /// The last step of the frame in hand, and of the newest frame so far.
    step: Option<u64>,
    newest_step: Option<u64>,
    /// The frames that the slow means have taken.
    frames: u64,
    last_version: u64,
}

impl Analysis {
    pub fn new(array: &Array) -> Self {
        let (geometry, mics) = (Geometry::new(array), array.mics().len());
        let spectra = vec![StoredX16::default(); CHUNKS * mics];
        let mut analysis = Self {
            level: Level::new(),
            dead_mics: MicSet::default(),
            matched: spectra.clone(),
            whitened: spectra.clone(),
            power: [0.0; BINS],
            whitened_power: [0.0; BINS],
            levels: Levels::SILENT,
            activity_levels: Levels::SILENT,
            waves: (0..MAX_WAVES).map(|_| Wave::new(mics)).collect(),
            past_turns: PastTurns::new(array.axes()),
            turn: Turn::NONE,
            window: hann(FRAME).collect(),
            fft: SplitFft::new(FRAME),
            diffuse: geometry.diffuse_fields(LOADING).collect(),
            shares: [0.0; MAX_MICS],
            step: None,
            newest_step: None,
            frames: 0,
            last_version: 0,
            spectra,
            geometry,
        };
        analysis.leave_out(MicSet::default());
        analysis
    }

    pub fn reset(&mut self) {
        self.know(&[]);
        self.past_turns.clear();
        self.leave_out(MicSet::default());
        (self.levels, self.activity_levels) = (Levels::SILENT, Levels::SILENT);
        (self.shares, self.step, self.newest_step, self.frames) = Default::default();
    }

    pub fn mics(&self) -> usize {
        self.geometry.mics_m.len()
    }

    pub fn live_mics(&self) -> f32 {
        (0..self.mics()).filter(|&mic| !self.dead_mics.contains(mic)).count() as f32
    }

    /// Makes the table hold a wave for each of the first `MAX_WAVES` of `sources`.
    pub fn know(&mut self, sources: &[KnownSource]) {
        let sources = &sources[..sources.len().min(MAX_WAVES)];
        self.turn = Turn::NONE;
        for wave in &mut self.waves {
            wave.source =
                wave.source.and_then(|old| sources.iter().find(|source| source.key == old.key).copied());
        }
        for source in sources {
            let known = self.place_of(source.key);
            let Some(place) = known.or_else(|| self.waves.iter().position(|wave| wave.source.is_none()))
            else {
                break;
            };
            self.waves[place].source = Some(*source);
            self.aim(place, known.is_none());
        }
    }

    /// Steers a wave to where its source is, if that is new or has moved.
    fn aim(&mut self, place: usize, is_new: bool) {
        let Some(source) = self.waves[place].source else { return };
        let toward = self.turn.of(source.toward, source.is_behind);
        if is_new || self.waves[place].toward.distance(toward) > STILL {
            self.waves[place].toward = toward;
            self.steer(place);
            for other in 0..MAX_WAVES {
                let are_twins = is_one_source(toward, self.waves[other].toward);
                (self.waves[place].twins[other], self.waves[other].twins[place]) = (are_twins, are_twins);
            }
        }
    }

    pub fn place_of(&self, key: u64) -> Option<usize> {
        self.waves.iter().position(|wave| wave.key() == Some(key))
    }

    /// The waves that may disturb a beam on the one at `target`.
    pub fn interferers(&self, target: usize) -> Places {
        let interferes =
            |wave: &Wave| wave.source.is_some_and(|source| source.may_interfere) && !wave.twins[target];
        (0..MAX_WAVES).filter(|&place| interferes(&self.waves[place])).collect()
    }

    /// For each bin of a `chunk`, the most whitened power that any of these waves accounts for.
    #[inline(always)]
    pub fn strongest_of<S: Simd>(&self, simd: S, places: &[usize], chunk: usize) -> Real<S> {
        let mut strongest = Real::splat(simd, 0.0);
        for &place in places {
            strongest = strongest.max(at(simd, &self.waves[place].explained, chunk));
        }
        strongest
    }

    /// Takes the frame that ends with `step` in hand. Only a frame that is newer than all before it
    /// goes into the slow means, so a beam can go back to catch up.
    pub fn go_to(&mut self, ingest: &Ingest, step: u64) {
        let turn = self.past_turns.back_to(step);
        if std::mem::replace(&mut self.turn, turn) != turn {
            (0..MAX_WAVES).for_each(|place| self.aim(place, false));
        }
        if self.step.replace(step) == Some(step) {
            return;
        }
        let mut share = None;
        if Some(step) > self.newest_step {
            (self.newest_step, self.frames) = (Some(step), self.frames + 1);
            share = Some(1.0 / self.frames as f32);
            let dead_mics = ingest.end_of_step(step).dead_mics;
            if dead_mics != self.dead_mics {
                self.leave_out(dead_mics);
            }
        }
        let mics = self.mics();
        for mic in 0..mics {
            let mut frame = if self.dead_mics.contains(mic) { [0.0; FRAME] } else { ingest.frame(mic, step) };
            frame.iter_mut().zip(&self.window).for_each(|(sample, weight)| *sample *= weight);
            self.fft.forward(&frame, self.spectra[mic..].iter_mut().step_by(mics));
            let StoredX16 { re, im } = &mut self.spectra[mic];
            [re, im].into_iter().for_each(|lowest| lowest[..OFFSET_BINS].fill(0.0));
        }
        dispatch!(self.level, simd => analyse(simd, self, share));
    }

    fn leave_out(&mut self, dead_mics: MicSet) {
        self.dead_mics = dead_mics;
        self.diffuse
            .iter_mut()
            .for_each(|field| dispatch!(self.level, simd => field.refresh(simd, dead_mics)));
        (0..MAX_WAVES).for_each(|place| self.steer(place));
    }

    fn steer(&mut self, place: usize) {
        let wave = &mut self.waves[place];
        if wave.source.is_some() {
            self.last_version += 1;
            wave.version = self.last_version;
            dispatch!(self.level, simd => wave::steer(simd, wave, &self.geometry, &self.diffuse));
            dispatch!(self.level, simd => wave::project(simd, wave, &self.whitened));
        }
    }
}

/// Derives the rest from `spectra`. A new frame has a `share` of all frames so far, and goes into the slow means.
#[simd]
fn analyse<S: Simd>(simd: S, own: &mut Analysis, share: Option<f32>) {
    let [rate, matching_rate] =
        [LEVEL_RATE, MATCHING_RATE].map(|least| share.map_or(0.0, |share| share.max(least)));
    let (mics, per_mic) = (own.mics(), 1.0 / own.live_mics());
    let gains = matching_gains(simd, own, matching_rate);
    for chunk in 0..CHUNKS {
        let part = chunk * mics..(chunk + 1) * mics;
        let (matched, whitened) = (&mut own.matched[part.clone()], &mut own.whitened[part.clone()]);
        for ((matched, spectrum), &gain) in matched.iter_mut().zip(&own.spectra[part]).zip(&gains) {
            *matched = spectrum.load(simd).scale(Real::splat(simd, gain)).store();
        }
        whitened.copy_from_slice(matched);
        own.diffuse[chunk].whiten(simd, whitened);
        (inner(simd, matched, matched).re * per_mic).store_array(&mut own.power.as_chunks_mut().0[chunk]);
        inner(simd, whitened, whitened).re.store_array(&mut own.whitened_power.as_chunks_mut().0[chunk]);
    }
    let (mut pyramid, power) = (
        Pyramid::EMPTY,
        #[inline(always)]
        |chunk| at(simd, &own.power, chunk),
    );
    own.levels.update(simd, pyramid.bands(simd, power), rate);
    own.activity_levels.update(simd, pyramid.activity_bands(simd, power), rate);
    for wave in own.waves.iter_mut().filter(|wave| wave.source.is_some()) {
        wave::project(simd, wave, &own.whitened);
    }
}

/// Gains that even out the microphones' sensitivities: at low frequencies a mismatch of 1 dB hides
/// the small phase differences that tell directions apart. Each bin counts alike, however loud it is.
#[inline(always)]
fn matching_gains<S: Simd>(simd: S, own: &mut Analysis, rate: f32) -> [f32; MAX_MICS] {
    let (mics, live_mics, mut sums) = (own.mics(), own.live_mics(), [[0.0; LANES]; MAX_MICS]);
    for spectra in own.spectra.chunks_exact(mics).take(MATCHED_CHUNKS) {
        let per_mean = (inner(simd, spectra, spectra).re * (1.0 / live_mics) + SILENT_POWER).recip();
        for (sum, spectrum) in sums.iter_mut().zip(spectra) {
            spectrum.load(simd).power().mul_add(per_mean, Real::load_array_ref(simd, sum)).store_array(sum);
        }
    }
    let (dead_mics, mut mean_share) = (own.dead_mics, 1e-3);
    for mic in (0..mics).filter(|&mic| !dead_mics.contains(mic)) {
        own.shares[mic] +=
            rate * (sums[mic].iter().sum::<f32>() / (MATCHED_CHUNKS * LANES) as f32 - own.shares[mic]);
        mean_share += own.shares[mic] / live_mics;
    }
    own.shares.map(|share| (mean_share / (share + 1e-3)).sqrt().clamp(0.5, 2.0))
}
