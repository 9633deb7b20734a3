//! The frames of the feature tensor: the input at its own rate and as it came, as spectra.
//!
//! The FFT is in double precision: whitening would raise the rounding noise of a faint bin to full weight.

use std::f64::consts::PI;
use std::sync::Arc;

use num_complex::{Complex32, Complex64};
use realfft::{RealFftPlanner, RealToComplex};

pub(crate) struct Framer {
    channels: usize,
    hop: usize,
    /// Each microphone's place among the input's channels, and its samples of the next frame so far.
    mics: Vec<(usize, Vec<f32>)>,
    /// The samples per channel that have been taken, and that many at the end of the next frame.
    taken: u64,
    next_end: u64,
    fft: Arc<dyn RealToComplex<f64>>,
    window: Vec<f64>,
    windowed: Vec<f64>,
    spectrum: Vec<Complex64>,
    /// `[mic][bin]`, of the newest frame.
    spectra: Vec<Complex32>,
}

impl Framer {
    /// For interleaved input of `channels` channels, of which it takes those in `mics`.
    pub fn new(channels: usize, mics: &[usize], len: usize, hop: usize) -> Self {
        let fft = RealFftPlanner::new().plan_fft_forward(len);
        Self {
            channels,
            hop,
            mics: mics.iter().map(|&channel| (channel, Vec::with_capacity(len))).collect(),
            taken: 0,
            next_end: len as u64,
            window: (0..len).map(|n| (PI * n as f64 / len as f64).sin().powi(2)).collect(),
            windowed: fft.make_input_vec(),
            spectrum: fft.make_output_vec(),
            spectra: Vec::with_capacity(mics.len() * fft.complex_len()),
            fft,
        }
    }

    /// Takes from the front of `samples` until a frame is complete, and says whether they sufficed.
    pub fn advance(&mut self, samples: &mut &[f32]) -> bool {
        let missing = self.next_end - self.taken;
        let count = missing.min((samples.len() / self.channels) as u64) as usize;
        // A hop that is longer than a frame leaves samples out.
        let unused = missing.saturating_sub(self.window.len() as u64).min(count as u64) as usize;
        let used = samples[unused * self.channels..count * self.channels].chunks(self.channels);
        for (channel, kept) in &mut self.mics {
            kept.extend(
                used.clone()
                    .map(|all| all[*channel])
                    .map(|sample| if sample.is_finite() { sample } else { 0.0 }),
            );
        }
        (*samples, self.taken) = (&samples[count * self.channels..], self.taken + count as u64);
        let is_complete = self.taken == self.next_end;
        if is_complete {
            self.transform();
        }
        is_complete
    }

    fn transform(&mut self) {
        self.spectra.clear();
        for (_, kept) in &mut self.mics {
            for ((windowed, &sample), weight) in self.windowed.iter_mut().zip(&*kept).zip(&self.window) {
                *windowed = f64::from(sample) * weight;
            }
            self.fft
                .process(&mut self.windowed, &mut self.spectrum)
                .expect("the buffers were sized for this transform");
            self.spectra.extend(self.spectrum.iter().map(|bin| Complex32::new(bin.re as f32, bin.im as f32)));
            kept.drain(..self.hop.min(kept.len()));
        }
        self.next_end = self.next_end.saturating_add(self.hop as u64);
    }

    /// The samples per channel that it has taken. Right after a frame, that is where the frame ends.
    pub fn taken(&self) -> u64 {
        self.taken
    }

    /// The newest frame as `[mic][bin]`.
    pub fn spectra(&self) -> &[Complex32] {
        &self.spectra
    }

    pub fn reset(&mut self) {
        self.mics.iter_mut().for_each(|(_, kept)| kept.clear());
        (self.taken, self.next_end) = (0, self.window.len() as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_the_same_however_the_input_is_cut_and_whatever_the_hop() {
        let mut rng = fastrand::Rng::with_seed(1);
        let samples: Vec<f32> = (0..3 * 100).map(|_| rng.f32()).collect();
        for hop in [1, 5, 16, 23] {
            let (mut framer, mut ends) = (Framer::new(3, &[2, 0], 16, hop), Vec::new());
            for mut block in samples.chunks(3 * rng.usize(1..30)) {
                while framer.advance(&mut block) {
                    let first = framer.taken() as usize - 16;
                    let sum = |channel| (0..16).map(move |n| (n, 3 * (first + n) + channel));
                    for (mic, channel) in [2, 0].into_iter().enumerate() {
                        let offset: f64 =
                            sum(channel).map(|(n, at)| f64::from(samples[at]) * framer.window[n]).sum();
                        assert!((framer.spectra()[9 * mic].re - offset as f32).abs() < 1e-5);
                    }
                    ends.push(framer.taken() as usize);
                }
            }
            assert_eq!(ends, Vec::from_iter((16..=100).step_by(hop)));
        }
    }
}
