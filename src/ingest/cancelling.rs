//! Runs the echo canceller on the ring, and keeps what later stages need to know of each step.

use arrayvec::ArrayVec;

use super::ring::Ring;
use super::spectra::Spectra;
use crate::array::{Array, MAX_MICS};
use crate::echo::{ComfortNoise, EchoCanceller, EchoState, Left, Removed, Residual};

pub(super) struct Cancelling {
    mics: usize,
    canceller: EchoCanceller,
    residual: Residual,
    comfort: ComfortNoise,
    /// `[slot]`, as in the ring: what was taken out of a step, and what is left in the frame that ends with it.
    removed: Vec<Option<Removed>>,
    left: Vec<Option<Left>>,
}

impl Cancelling {
    /// The ring holds `steps` of the microphones, and after them of the references.
    pub fn new(array: &Array, references: usize, steps: usize) -> Self {
        let mics = array.mics().len();
        Self {
            mics,
            canceller: EchoCanceller::new(mics, references),
            residual: Residual::new(),
            comfort: ComfortNoise::new(array),
            removed: vec![None; steps],
            left: vec![None; steps],
        }
    }

    pub fn reset(&mut self) {
        self.canceller.reset();
        self.residual.reset();
        self.comfort.reset();
        self.left.fill(None);
    }

    pub fn lookahead_steps(&self) -> u64 {
        self.canceller.lookahead_steps()
    }

    /// Takes the references of the ring's `newest` step. If that lets it cancel `step`, it does so and says how that went.
    pub fn advance(&mut self, ring: &mut Ring, newest: u64, step: u64) -> Option<EchoState> {
        let [newest_slot, slot] = [newest, step].map(|step| self.slot(step));
        let (mics, references) = ring.audio.split_at_mut(self.mics);
        self.canceller.play(references.iter().map(|slots| &slots[newest_slot]));
        (step + self.lookahead_steps() <= newest).then(|| {
            let mut blocks: ArrayVec<_, MAX_MICS> = mics.iter_mut().map(|slots| &mut slots[slot]).collect();
            self.removed[slot] = self.canceller.cancel(&mut blocks);
            self.canceller.state()
        })
    }

    /// Hides from the locator what is left of the echo in `frame`.
    pub fn hide_residual(&mut self, spectra: &mut Spectra, frame: u64) {
        let slot = self.slot(frame + 1);
        self.left[slot] = self.removed[slot].as_ref().map(|removed| {
            let power = spectra.mean_powers(frame);
            let left = self.residual.estimate(removed, &power);
            spectra.change(frame, |spectra| self.comfort.cover(spectra, frame, &power, &left));
            left
        });
    }

    pub fn left_in(&self, last_step: u64) -> Option<&Left> {
        self.left[self.slot(last_step)].as_ref()
    }

    fn slot(&self, step: u64) -> usize {
        (step % self.left.len() as u64) as usize
    }
}
