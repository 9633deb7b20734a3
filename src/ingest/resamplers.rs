//! Fills the ring from interleaved input, with the microphones shared among the threads.

use super::ring::Ring;
use crate::dsp::Resampler;
use crate::error::Result;
use crate::model::FRAME_STEP;
use crate::workers::Workers;

/// Neighbouring microphones, which one thread resamples.
struct Group {
    resampler: Resampler,
    mics: usize,
    /// For each step of the last `fill`, how much input had been taken when it was complete.
    input_lens: Vec<u64>,
    /// How many samples that `fill` left.
    left: usize,
}

pub(super) struct Resamplers(Vec<Group>);

impl Resamplers {
    /// One `fill` completes at most `max_steps`.
    pub fn new(
        rate_hz: u32,
        channels: usize,
        channel_map: &[usize],
        max_steps: usize,
        threads: usize,
    ) -> Result<Self> {
        let count = threads.min(channel_map.len() / Resampler::fewest_mics(rate_hz)).max(1);
        let group = |index: usize| {
            let own =
                &channel_map[index * channel_map.len() / count..(index + 1) * channel_map.len() / count];
            let resampler = Resampler::new(rate_hz, channels, own.to_vec(), FRAME_STEP)?;
            Ok(Group { resampler, mics: own.len(), input_lens: Vec::with_capacity(max_steps), left: 0 })
        };
        (0..count).map(group).collect::<Result<_>>().map(Self)
    }

    /// Takes from `samples` until `ring` has `until_step` steps or they run out. Returns, for each
    /// new step, how many samples per channel had been taken since the start when it was complete.
    pub fn fill(
        &mut self,
        ring: &mut Ring,
        samples: &mut &[f32],
        until_step: u64,
        workers: &Workers,
    ) -> &[u64] {
        let (all, first_step, mut rest) = (*samples, ring.steps, &mut ring.audio[..]);
        let jobs = self.0.iter_mut().map_while(|group| rest.split_off_mut(..group.mics).zip(Some(group)));
        workers.each(jobs, |(audio, group)| {
            let mut samples = all;
            group.input_lens.clear();
            for step in first_step..until_step {
                let Some(resampled) = group.resampler.advance(&mut samples) else { break };
                let slot = (step % audio[0].len() as u64) as usize;
                audio.iter_mut().zip(resampled).for_each(|(slots, new)| slots[slot].copy_from_slice(new));
                group.input_lens.push(group.resampler.taken());
            }
            group.left = samples.len();
        });
        let Group { input_lens, left, .. } = &self.0[0];
        ring.steps += input_lens.len() as u64;
        *samples = &all[all.len() - left..];
        input_lens
    }

    pub fn reset(&mut self) {
        self.0.iter_mut().for_each(|group| group.resampler.reset());
    }

    /// The samples by which the sound is late.
    pub fn delay(&self) -> usize {
        self.0[0].resampler.delay()
    }
}
