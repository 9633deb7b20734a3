//! Whom to listen to in a conversation, decided frame by frame from each known source's activity.
//!
//! One source has the floor. Whoever begins a turn is heard at once, and gets the floor when its
//! holder has finished. The activity network is quick but errs, and the locator is sure but late, so
//! the first is enough to be heard for a moment, and both are needed to hold the floor.
//! The constants were chosen on the meetings of `recipe.listening`.

use super::analysis::Places;
use super::wave::MAX_WAVES;
use crate::track::KnownSource;

/// The probability from which a source counts as active. Without the locator's word it takes more.
const ACTIVE: f32 = 0.5;
const CLEARLY_ACTIVE: f32 = 0.7;

/// The probabilities of speech above which a source is a talker, and is not surely something else.
const A_TALKER: f32 = 0.5;
const MAYBE_A_TALKER: f32 = 0.15;

// All these times are in frames of 16 ms.

/// Activity after this long a silence begins a turn.
const BETWEEN_TURNS: u32 = 50;
/// Someone who cuts in is heard beside the holder of the floor for this long, and then no more. Turns
/// overlap by up to 0.7 s, and a word that is cut costs a recogniser far more than one that is overlaid.
const OVERLAP: u32 = 62;
/// The holder has finished after this long a silence, if another is waiting.
const FINISHED: u32 = 16;
/// The locator has this long to confirm an activity.
const UNCONFIRMED: u32 = 25;
/// A talker stays heard for this long after their last sound.
const HANGOVER: u32 = 20;
/// To take the floor from a holder who goes on, another must be 6 dB louder for a second.
const LOUDER: f32 = 4.0;
const TO_TAKE_OVER: u32 = 62;
/// Other sounds are followed only when nobody has spoken for 30 s, and once they have proved not to be steady.
const CONVERSATION: u32 = 1875;
const SETTLING: u32 = 12;

/// The forgetting factor of a source's loudness and of its fluctuation, for a frame: half a second.
const FORGETTING: f32 = 0.97;
/// A fan's power stays nearer to its mean than this part of it, on average.
const STEADY: f32 = 0.35;

/// What has been heard of the source at one place of the analysis.
#[derive(Clone, Copy)]
struct Speaker {
    source: KnownSource,
    /// The frames since it was first heard, and since its turn began.
    age: u32,
    turn: u32,
    /// The frames since the locator and the activity network last agreed that it sounds, and since
    /// either was reason enough to listen.
    silent: u32,
    unheard: u32,
    /// The frames for which it has been active without the locator's word.
    unconfirmed: u32,
    loudness: f32,
    fluctuation: f32,
}

#[derive(Default)]
pub(super) struct Turns {
    speakers: [Option<Speaker>; MAX_WAVES],
    /// The place of the source that has the floor, and the frames for which another has been far louder.
    floor: Option<usize>,
    outshone: u32,
    /// The frames for which other sounds are still passed over, since someone has spoken.
    conversation: u32,
}

impl Turns {
    /// Says which source is at `place` now, and returns whether that is a new one.
    pub fn seat(&mut self, place: usize, source: Option<KnownSource>) -> bool {
        match (&mut self.speakers[place], source) {
            (Some(speaker), Some(source)) if speaker.source.key == source.key => {
                speaker.source = source;
                false
            }
            (seat, source) => {
                self.floor.take_if(|floor| *floor == place);
                *seat = source.map(Speaker::new);
                seat.is_some()
            }
        }
    }

    /// Takes the next frame of the source at `place`: how likely it is to be active, and its power.
    pub fn hear(&mut self, place: usize, activity: f32, power: f32) {
        self.speakers[place].iter_mut().for_each(|speaker| speaker.hear(activity, power));
    }

    /// The places of the sources to listen to: every talker if `all_at_once`, and else as a rule one.
    pub fn choose(&mut self, all_at_once: bool) -> Places {
        let is_spoken = self
            .seated()
            .any(|(_, speaker)| speaker.is_talker() && speaker.source.id.is_some() && speaker.silent == 0);
        self.conversation = if is_spoken { CONVERSATION } else { self.conversation.saturating_sub(1) };
        self.pass_the_floor();

        let is_taken = self.holder().is_some_and(|holder| !holder.has_finished());
        let is_heard = |&(place, speaker): &(usize, Speaker)| {
            let may_speak = all_at_once || !is_taken || self.floor == Some(place) || speaker.turn < OVERLAP;
            may_speak && speaker.unheard < HANGOVER && speaker.is_eligible(self.conversation)
        };
        self.seated().filter(is_heard).map(|(place, _)| place).collect()
    }

    fn holder(&self) -> Option<Speaker> {
        self.floor
            .and_then(|floor| self.speakers[floor])
            .filter(|holder| holder.is_eligible(self.conversation))
    }

    fn pass_the_floor(&mut self) {
        let waiting = self.seated().filter(|&(place, speaker)| {
            Some(place) != self.floor && speaker.silent == 0 && speaker.is_eligible(self.conversation)
        });
        let rival = waiting.max_by(|(_, a), (_, b)| a.loudness.total_cmp(&b.loudness));
        let holder = self.holder();
        let is_outshone =
            holder.zip(rival).is_some_and(|(holder, (_, rival))| rival.loudness > LOUDER * holder.loudness);
        self.outshone = if is_outshone { self.outshone + 1 } else { 0 };
        let Some((place, _)) = rival else { return };
        if holder.is_none_or(|holder| holder.has_finished()) || self.outshone >= TO_TAKE_OVER {
            (self.floor, self.outshone) = (Some(place), 0);
        }
    }

    fn seated(&self) -> impl Iterator<Item = (usize, Speaker)> + use<> {
        self.speakers.into_iter().enumerate().filter_map(|(place, speaker)| Some((place, speaker?)))
    }
}

impl Speaker {
    fn new(source: KnownSource) -> Self {
        let never = u32::MAX;
        Self {
            source,
            age: 0,
            turn: never,
            silent: never,
            unheard: never,
            unconfirmed: 0,
            loudness: 0.0,
            fluctuation: 0.0,
        }
    }

    fn hear(&mut self, activity: f32, power: f32) {
        let count = |frames: u32, begins_anew: bool| if begins_anew { 0 } else { frames.saturating_add(1) };
        let is_present = self.source.is_present;
        // An activity that outlasts the locator's word is not a new one.
        self.unconfirmed = if is_present { UNCONFIRMED } else { count(self.unconfirmed, activity < ACTIVE) };
        let is_speaking = is_present && activity > ACTIVE;
        let may_be_speaking = is_present || activity > CLEARLY_ACTIVE && self.unconfirmed < UNCONFIRMED;
        // A turn also begins anew if the activity before the locator's word was a mistake.
        self.turn = count(self.turn, may_be_speaking && self.silent >= BETWEEN_TURNS && self.unheard > 0);
        (self.silent, self.unheard) = (count(self.silent, is_speaking), count(self.unheard, may_be_speaking));
        self.age = self.age.saturating_add(1);
        let rate = (1.0 - FORGETTING).max(1.0 / self.age as f32);
        self.loudness += rate * (power - self.loudness);
        self.fluctuation += rate * ((power - self.loudness).abs() - self.fluctuation);
    }

    fn has_finished(&self) -> bool {
        self.silent >= FINISHED || !self.source.is_present
    }

    fn is_talker(&self) -> bool {
        self.source.is_wanted && self.source.speech > A_TALKER
    }

    fn is_eligible(&self, conversation: u32) -> bool {
        let comes_and_goes = self.age > SETTLING && self.fluctuation > STEADY * self.loudness;
        let is_in_order = conversation == 0 || self.source.speech > MAYBE_A_TALKER;
        self.is_talker() || self.source.is_wanted && self.source.id.is_some() && comes_and_goes && is_in_order
    }
}
