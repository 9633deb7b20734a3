//! Takes the estimated echo out of one microphone, unless that would make it louder.

use super::block::{BLOCK, Block, Emphasis, TINY, mean_square};

/// An estimate that leaves the first of these times the microphone's power in a block, or the second
/// on average, is of a loudspeaker that is off or has moved, or of a microphone that is dead.
const WORSE_AT_ONCE: f32 = 2.0;
const WORSE: f32 = 1.1;
/// The forgetting factor of those averages, for a step: 0.15 s.
pub(super) const FORGETTING: f32 = 0.9;
/// In the long run, over 0.8 s, an estimate must not add anything.
const SLOW_FORGETTING: f32 = 0.98;

#[derive(Clone, Copy, Default)]
pub(super) struct Subtraction {
    emphasis: Emphasis,
    /// The mean square of what the microphone has heard, emphasised, and of what the estimate leaves.
    pub power: f32,
    pub error_power: f32,
    /// The slow mean of the part of a block's power that the estimate leaves.
    usually_left: f32,
    /// The estimate's last sample, and how much of that was taken out.
    last_echo: f32,
    pub share: f32,
}

impl Subtraction {
    /// Forgets how the estimates have done, since they begin anew.
    pub fn restart(&mut self) {
        (self.error_power, self.usually_left) = (self.power, 0.0);
    }

    /// Returns the microphone's next block emphasised.
    pub fn hear(&mut self, block: &Block) -> Block {
        let heard = self.emphasis.apply(block);
        self.power += (1.0 - FORGETTING) * (mean_square(&heard) - self.power);
        heard
    }

    /// `heard` and `echo` are emphasised, and `block` is not. Returns the emphasised power before and after.
    pub fn subtract(&mut self, block: &mut Block, heard: &Block, mut echo: Block) -> [f32; 2] {
        let (before, after) = (mean_square(heard), mean_square(&std::array::from_fn(|n| heard[n] - echo[n])));
        self.error_power += (1.0 - FORGETTING) * (after.min(WORSE_AT_ONCE * before) - self.error_power);
        let left = after / (before + TINY);
        self.usually_left += (1.0 - SLOW_FORGETTING) * (left.min(WORSE_AT_ONCE) - self.usually_left);
        let helps =
            left <= WORSE_AT_ONCE && self.error_power <= WORSE * self.power && self.usually_left <= 1.0;
        let share = f32::from(helps);
        // It stops at once, since the estimate would be a sound of its own, and sets in over a block.
        let first_share = std::mem::replace(&mut self.share, share).min(share);
        Emphasis::undo(&mut echo, &mut self.last_echo);
        for (n, (sample, echo)) in block.iter_mut().zip(echo).enumerate() {
            *sample -= (first_share + (share - first_share) * n as f32 / BLOCK as f32) * echo;
        }
        [before, if share > 0.0 { after } else { before }]
    }
}
