//! Keeps a steady tone where its onset was heard.
//!
//! Once its reflections have arrived, a tone's phases point anywhere, and the network forgets the onset within
//! seconds. People keep hearing it where it began (the Franssen effect), and so does this, for as long as
//! nothing moves.

use crate::array::heard_angle;
use crate::ingest::Tone;
use crate::locate::{Peak, Peaks};

/// In these first hops the direct sound has the lead.
const ONSET_HOPS: u32 = 3;
/// The tone's peak is one whose score has risen by so much with it, or without an onset has reached so much.
const RISEN: f32 = 0.15;
const CLEAR: f32 = 0.5;
/// Beside a tone that is alone, a new peak below this score is its standing wave.
const STANDING_WAVE: f32 = 0.7;
const SAME_DIRECTION_DEG: f32 = 18.0;
const SPEECH: f32 = 0.5;
/// A whine in the wiring reaches all channels at once, as a sound from the array's pole does. This is 18° from there.
const POLAR: f32 = 0.95;

#[derive(Default)]
pub(super) struct HeldTone {
    held: Option<Peak>,
    /// The peaks of the last two hops without a tone, of which the later may have had its very beginning.
    before: [Peaks; 2],
}

impl HeldTone {
    pub fn sift(&mut self, peaks: &mut Peaks, tone: Option<Tone>) {
        let Some(tone) = tone else {
            *self = Self { held: None, before: [std::mem::take(&mut self.before[1]), peaks.clone()] };
            return;
        };
        let is_near = |a: &Peak, b: &Peak| heard_angle(a.toward, b.toward).to_degrees() < SAME_DIRECTION_DEG;
        let rise = |peak: &Peak| {
            peak.score - self.before[0].iter().find(|old| is_near(old, peak)).map_or(0.0, |old| old.score)
        };
        let may_be_its = |peak: &Peak| peak.speech < SPEECH && peak.toward.z.abs() < POLAR;
        let is_its = |peak: &Peak| may_be_its(peak) && rise(peak) > RISEN;
        if tone.is_alone && tone.is_in_phase && tone.age >= Tone::HOPS_TO_TELL {
            peaks.retain(|peak| peak.speech > SPEECH || peak.toward.z.abs() < POLAR);
        }

        // What soon turns out to be a voice is let go.
        self.held = self.held.filter(|held| {
            tone.age > 0
                && !peaks
                    .iter()
                    .any(|peak| is_near(held, peak) && peak.speech > SPEECH && tone.age <= 2 * ONSET_HOPS)
        });
        if tone.has_onset && tone.age <= ONSET_HOPS {
            if tone.is_alone {
                join_aliases(peaks, is_its);
            }
            let own = peaks.iter().copied().find(is_its);
            self.held = own.into_iter().chain(self.held).max_by(|a, b| a.score.total_cmp(&b.score));
            return;
        }
        // Without an onset it has one chance, once it has stayed put for long enough to be seen to move. The network
        // remembers other sounds for a while, so there must have been none.
        let is_clear = |peak: &&Peak| {
            tone.has_been_alone && tone.age == Tone::HOPS_TO_TELL && may_be_its(peak) && peak.score > CLEAR
        };
        self.held = self.held.or_else(|| peaks.iter().find(is_clear).copied());
        let Some(held) = &mut self.held else { return };

        // A talker there is followed as ever.
        if let Some(own) = peaks.iter().find(|peak| is_near(held, peak)) {
            if own.speech > SPEECH {
                return;
            }
            // Only its place and its score are kept. A faint talker beside it still counts toward speech.
            (held.score, held.speech) = (held.score.max(own.score), own.speech);
        }
        let is_standing_wave = |peak: &Peak| {
            tone.is_alone && peak.speech < SPEECH && rise(peak) > RISEN && peak.score < STANDING_WAVE
        };
        peaks.retain(|peak| !is_near(held, peak) && !is_standing_wave(peak));
        peaks.truncate(peaks.capacity() - 1);
        insert(peaks, *held);
    }
}

/// Microphones that are over half a wavelength apart hear one tone from several directions, which share its score.
/// This gives all of it to the likeliest, where sounds near the horizon are taken to be the more common.
fn join_aliases(peaks: &mut Peaks, is_alias: impl Fn(&Peak) -> bool) {
    let aliases = peaks.iter().copied().filter(&is_alias);
    let likelihood = |peak: &Peak| peak.score * peak.toward.truncate().length();
    let Some(likeliest) = aliases.clone().max_by(|a, b| likelihood(a).total_cmp(&likelihood(b))) else {
        return;
    };
    let score = aliases.map(|peak| peak.score).sum::<f32>().min(1.0);
    peaks.retain(|peak| !is_alias(peak));
    insert(peaks, Peak { score, ..likeliest });
}

/// There must be room for it.
fn insert(peaks: &mut Peaks, new: Peak) {
    peaks.insert(peaks.partition_point(|peak| peak.score > new.score), new);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::unit_vector;

    #[test]
    fn the_aliases_of_a_lone_tone_become_one_peak_and_a_talker_stays() {
        let at = |azimuth_deg: f32, elevation_deg: f32, score, speech| {
            Peak::new(unit_vector(azimuth_deg.to_radians(), elevation_deg.to_radians()), score, speech)
        };
        let heard = [at(90.0, 0.0, 0.5, 1.0), at(180.0, 58.0, 0.375, 0.0), at(0.0, 15.0, 0.25, 0.0)];
        let sifted = |is_alone| {
            let tone =
                Tone { age: 0, has_onset: true, is_alone, has_been_alone: is_alone, is_in_phase: false };
            let mut peaks = Peaks::from_iter(heard);
            HeldTone::default().sift(&mut peaks, Some(tone));
            Vec::from_iter(peaks.iter().map(|peak| (peak.toward, peak.score)))
        };
        assert_eq!(sifted(true), [(heard[2].toward, 0.625), (heard[0].toward, 0.5)]);
        assert_eq!(sifted(false), heard.map(|peak| (peak.toward, peak.score)));
    }
}
