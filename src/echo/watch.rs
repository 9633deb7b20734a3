//! Watches the references: whether they sound, and what is wrong with them.

use super::block::{BLOCK, Block, mean_square};

/// An emphasised reference is silent below the first of these powers, −90 dBFS, and should be heard from the
/// second on, −65 dBFS. Between them it sounds if it is 6 dB above its floor, the hiss of its converter.
const SILENT: f32 = 1e-9;
const AUDIBLE: f32 = 3e-7;
const ABOVE_FLOOR: f32 = 4.0;
/// That floor rises by this factor in a step, which is 3 dB a second.
const FLOOR_RISE: f32 = 1.011;
/// A reference that has been audible for this many steps, 5 s, without an echo is unrelated to the sound.
const PATIENCE: u32 = 312;
/// The samples from this part of full scale to that one count as clipped. A larger one is of another scale.
const AT_FULL_SCALE: std::ops::Range<f32> = 0.985..1.2;
/// A reference is clipped when more than this part of its samples are, over about a second.
const CLIPPED_SHARE: f32 = 0.005;
const CLIPPING_FORGETTING: f32 = 0.984;

/// What has been found wrong with the references so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Troubles {
    pub is_unrelated: bool,
    pub is_clipped: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Watch {
    pub troubles: Troubles,
    /// The last step in which a reference sounded, and their power in the newest.
    pub last_sound: Option<u64>,
    power: f32,
    floor: Option<f32>,
    clipped_share: f32,
    has_other_scale: bool,
    unheard_steps: u32,
}

impl Watch {
    /// Takes `step` of the references as they came, and of their emphasised `mix`.
    pub fn take<'a>(&mut self, step: u64, references: impl Iterator<Item = &'a Block>, mix: &Block) {
        self.power = mean_square(mix);
        let floor = self.floor.map_or(self.power, |floor| self.power.min(FLOOR_RISE * floor));
        self.floor = Some(floor.max(SILENT / ABOVE_FLOOR));
        if self.power < (ABOVE_FLOOR * floor).clamp(SILENT, AUDIBLE) {
            return;
        }
        self.last_sound = Some(step);
        self.clipped_share *= CLIPPING_FORGETTING;
        for block in references {
            let clipped = block.iter().filter(|sample| sample.abs() >= AT_FULL_SCALE.start).count();
            self.has_other_scale |=
                clipped > 0 && block.iter().any(|sample| sample.abs() > AT_FULL_SCALE.end);
            self.clipped_share += (1.0 - CLIPPING_FORGETTING) * clipped as f32 / BLOCK as f32;
        }
        self.troubles.is_clipped |= self.clipped_share > CLIPPED_SHARE && !self.has_other_scale;
    }

    /// Takes whether the microphones have an echo of the newest step.
    pub fn note_echo(&mut self, is_heard: bool) {
        self.unheard_steps =
            if is_heard { 0 } else { self.unheard_steps.saturating_add((self.power > AUDIBLE).into()) };
        self.troubles.is_unrelated |= self.unheard_steps > PATIENCE;
    }
}
