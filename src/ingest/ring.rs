//! The ring of planar audio that every frame is cut from.

use crate::model::FRAME_STEP;

/// Samples that vary by less than this part of their level are a constant with rounding noise.
const FLAT: f32 = 1e-5;

pub(super) fn is_constant(samples: &[f32]) -> bool {
    let tolerance = FLAT * samples[0].abs();
    samples.iter().all(|sample| (sample - samples[0]).abs() <= tolerance)
}

pub(super) struct Ring {
    /// `[mic][slot]`, where a step's slot is its number modulo the ring's length.
    pub audio: Vec<Vec<[f32; FRAME_STEP]>>,
    /// The steps that have been written.
    pub steps: u64,
}

impl Ring {
    /// It holds `len` steps.
    pub fn new(mics: usize, len: usize) -> Self {
        Self { audio: vec![vec![[0.0; FRAME_STEP]; len]; mics], steps: 0 }
    }

    /// The slots of the next `steps`, as `[stretch][step][mic]` with the last two flattened. There is always a stretch.
    pub fn next_stretches(&mut self, steps: usize, steps_each: usize) -> Vec<Vec<&mut [f32; FRAME_STEP]>> {
        let mut mics = Vec::from_iter(self.audio.iter_mut().map(|slots| {
            let next = (self.steps % slots.len() as u64) as usize;
            let (wrapped, first) = slots.split_at_mut(next);
            first.iter_mut().chain(wrapped)
        }));
        let stretch = |first: usize| {
            let mut slots = Vec::with_capacity(steps_each * mics.len());
            for _ in first..steps.min(first + steps_each) {
                slots.extend(mics.iter_mut().filter_map(Iterator::next));
            }
            slots
        };
        (0..steps.max(1)).step_by(steps_each).map(stretch).collect()
    }

    /// Whether any of the first `mics` gives more than a constant in `step`.
    pub fn sounds(&self, mics: usize, step: u64) -> bool {
        self.audio[..mics].iter().any(|slots| !is_constant(&slots[(step % slots.len() as u64) as usize]))
    }

    /// Lets `read` see a [`frame`](Self::frame). One that lies in one piece is not copied.
    pub fn with_frame<const N: usize>(&self, mic: usize, last_step: u64, read: impl FnOnce(&[f32; N])) {
        let slots = &self.audio[mic];
        match slots[..=(last_step % slots.len() as u64) as usize].as_flattened().last_chunk() {
            Some(frame) if last_step < self.steps => read(frame),
            _ => read(&self.frame(mic, last_step)),
        }
    }

    /// The `N` samples of `mic` that end with `last_step`. Steps that are before the start or
    /// still to come are silence.
    pub fn frame<const N: usize>(&self, mic: usize, last_step: u64) -> [f32; N] {
        let (slots, mut frame) = (&self.audio[mic], [0.0; N]);
        for (part, step) in frame.as_chunks_mut().0.iter_mut().rev().zip((0..=last_step).rev()) {
            if step < self.steps {
                debug_assert!(step + slots.len() as u64 >= self.steps, "the ring no longer has this step");
                *part = slots[(step % slots.len() as u64) as usize];
            }
        }
        frame
    }
}
