//! Fills the ring from interleaved input, with the work shared among the threads.

use super::ring::Ring;
use crate::dsp::{RATE_HZ, Resampler};
use crate::error::Result;
use crate::model::FRAME_STEP;
use crate::workers::Workers;

/// With fewer microphones the sinc method takes another path, which rounds differently.
const FEWEST_IN_A_GROUP: usize = 3;

pub(super) enum Resamplers {
    ByTime(Stretches),
    ByMicrophone(Vec<Group>),
}

/// Each thread takes all microphones over a stretch of time, and so reads only its own part of the input.
/// That needs a rate at which a resampler can [begin anywhere](Resampler::jump_to).
pub(super) struct Stretches {
    /// The first is the one that took the newest samples.
    resamplers: Vec<Resampler>,
    channels: usize,
    /// The samples per channel that make a step.
    step_len: u64,
    input_lens: Vec<u64>,
}

/// Neighbouring microphones, which one thread resamples.
pub(super) struct Group {
    resampler: Resampler,
    mics: usize,
    input_lens: Vec<u64>,
    /// How many samples the last `fill` left.
    left: usize,
}

impl Resamplers {
    /// One `fill` completes at most `max_steps`.
    pub fn new(
        rate_hz: u32,
        channels: usize,
        channel_map: &[usize],
        max_steps: usize,
        threads: usize,
    ) -> Result<Self> {
        let resampler = |picked: &[usize]| Resampler::new(rate_hz, channels, picked.to_vec(), FRAME_STEP);
        if threads > 1 && rate_hz.is_multiple_of(RATE_HZ) {
            let resamplers = (0..threads).map(|_| resampler(channel_map)).collect::<Result<_>>()?;
            let step_len = u64::from(rate_hz / RATE_HZ) * FRAME_STEP as u64;
            return Ok(Self::ByTime(Stretches { resamplers, channels, step_len, input_lens: Vec::new() }));
        }
        let count = threads.min(channel_map.len() / FEWEST_IN_A_GROUP).max(1);
        let group = |index: usize| {
            let own =
                &channel_map[index * channel_map.len() / count..(index + 1) * channel_map.len() / count];
            let input_lens = Vec::with_capacity(max_steps);
            Ok(Group { resampler: resampler(own)?, mics: own.len(), input_lens, left: 0 })
        };
        (0..count).map(group).collect::<Result<_>>().map(Self::ByMicrophone)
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
        let input_lens = match self {
            Self::ByTime(stretches) => stretches.fill(ring, samples, until_step, workers),
            Self::ByMicrophone(groups) => Group::fill_all(groups, ring, samples, until_step, workers),
        };
        ring.steps += input_lens.len() as u64;
        input_lens
    }

    pub fn reset(&mut self) {
        match self {
            Self::ByTime(stretches) => stretches.resamplers[0].reset(),
            Self::ByMicrophone(groups) => groups.iter_mut().for_each(|group| group.resampler.reset()),
        }
    }

    /// The samples by which the sound is late.
    pub fn delay(&self) -> usize {
        match self {
            Self::ByTime(stretches) => stretches.resamplers[0].delay(),
            Self::ByMicrophone(groups) => groups[0].resampler.delay(),
        }
    }
}

impl Stretches {
    fn fill(&mut self, ring: &mut Ring, samples: &mut &[f32], until_step: u64, workers: &Workers) -> &[u64] {
        let &mut Self { channels, step_len, .. } = self;
        let (all, taken, first_step) = (*samples, self.resamplers[0].taken(), ring.steps);
        let end = (until_step * step_len).clamp(taken, taken + (all.len() / channels) as u64);
        let offset = |position: u64| (position - taken) as usize * channels;
        let steps = end / step_len - first_step;
        // A stretch runs in through the step before it. That must not be the first, of which `all` may lack a part.
        let steps_each = steps.div_ceil(self.resamplers.len() as u64).max(2);
        let stretches = ring.next_stretches(steps as usize, steps_each as usize);
        let last = stretches.len() - 1;

        let jobs = self.resamplers.iter_mut().zip(stretches).enumerate();
        workers.each(jobs, |(index, (resampler, slots))| {
            let start = (first_step + index as u64 * steps_each) * step_len;
            let own_end = if index == last { end } else { start + steps_each * step_len };
            if index > 0 {
                resampler.jump_to(start, &all[offset(start - step_len)..offset(start)]);
            }
            let (mut own, mut slots) = (&all[offset(resampler.taken())..offset(own_end)], slots.into_iter());
            while let Some(resampled) = resampler.advance(&mut own) {
                resampled.iter().zip(&mut slots).for_each(|(new, slot)| slot.copy_from_slice(new));
            }
        });
        self.resamplers.swap(0, last);
        *samples = &all[offset(end)..];
        self.input_lens.clear();
        self.input_lens.extend((1..=steps).map(|done| (first_step + done) * step_len));
        &self.input_lens
    }
}

impl Group {
    fn fill_all<'a>(
        groups: &'a mut [Self],
        ring: &mut Ring,
        samples: &mut &[f32],
        until_step: u64,
        workers: &Workers,
    ) -> &'a [u64] {
        let (all, first_step, mut rest) = (*samples, ring.steps, &mut ring.audio[..]);
        let jobs = groups.iter_mut().map_while(|group| rest.split_off_mut(..group.mics).zip(Some(group)));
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
        *samples = &all[all.len() - groups[0].left..];
        &groups[0].input_lens
    }
}
