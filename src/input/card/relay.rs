//! Turns what the callbacks have captured into the feed's blocks, and measures what was lost.

use std::time::Instant;

use crate::input::feed::Inlet;
use crate::input::{Block, Format, Gap, GapCause, Message};

/// It outlasts the streams of a card that is opened again.
pub(super) struct Relay {
    pub inlet: Inlet,
    pub format: Format,
    pub block_len: usize,
    /// The card puts 24 bits at the bottom of 32, and they belong at the top.
    low_aligned: bool,
    /// When the last sample so far was captured.
    ended: Option<Instant>,
    /// The gap that the next block will carry.
    gap: Option<Gap>,
}

impl Relay {
    pub fn new(inlet: Inlet, format: Format, block_len: usize, low_aligned: bool) -> Self {
        Self { inlet, format, block_len, low_aligned, ended: None, gap: None }
    }

    /// Takes whole samples of all channels, of which the last was captured at `ended`. If the card has
    /// lost audio before them, `loss` says why.
    pub fn deliver(&mut self, bytes: &[u8], ended: Instant, loss: Option<GapCause>) {
        let (stride, before) = (self.format.stride(), self.ended.replace(ended).unwrap_or(ended));
        if let Some(cause) = loss {
            // The card does not say what it lost, but the clock does.
            let elapsed = self.format.len(ended.saturating_duration_since(before).as_secs_f64());
            self.lose(cause, elapsed.saturating_sub((bytes.len() / stride) as u64));
        }
        for piece in bytes.chunks(self.block_len * stride) {
            // Once it drops, it waits for half the buffers, so that one overload is one gap.
            let empty = &self.inlet.empty;
            let recovering = self.gap.is_some_and(|gap| gap.cause == GapCause::QueueFull)
                && Some(2 * empty.len()) < empty.capacity();
            let Some(Block { mut bytes, samples, .. }) =
                (!recovering).then(|| empty.try_recv().ok()).flatten()
            else {
                self.lose(GapCause::QueueFull, (piece.len() / stride) as u64);
                continue;
            };
            bytes.extend_from_slice(piece);
            if self.low_aligned {
                bytes
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .for_each(|word| *word = (u32::from_le_bytes(*word) << 8).to_le_bytes());
            }
            let block = Block { bytes, samples, gap: self.gap.take(), arrived: Some(ended) };
            // The channel has room for every buffer, so this fails only when nobody listens.
            let _ = self.inlet.messages.try_send(Message::Audio(block));
        }
    }

    fn lose(&mut self, cause: GapCause, len: u64) {
        let gap = self.gap.get_or_insert(Gap { cause, len: 0 });
        *gap = Gap { cause: gap.cause.max(cause), len: gap.len + len };
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::input::{Encoding, Feed, feed};

    /// Four buffers of 10 ms.
    fn rig(encoding: Encoding, low_aligned: bool) -> (Relay, Feed) {
        let format = Format::new(16000, 2, encoding);
        let (inlet, feed) = feed::channel("test", format, 4, 160);
        (Relay::new(inlet, format, 160, low_aligned), feed)
    }

    fn drain(feed: &Feed) -> Vec<(Vec<u8>, Option<Gap>)> {
        let mut blocks = Vec::new();
        while let Ok(Message::Audio(block)) = feed.next(Duration::ZERO) {
            blocks.push((block.bytes.clone(), block.gap));
            feed.recycle(block);
        }
        blocks
    }

    #[test]
    fn a_full_queue_is_one_gap_of_exactly_what_was_dropped() {
        let (mut relay, feed) = rig(Encoding::S16, false);
        let now = Instant::now();
        let allocations =
            allocation_counter::measure(|| (0..10).for_each(|_| relay.deliver(&[1; 640], now, None)));
        assert_eq!(allocations.count_total, 0);
        assert!(drain(&feed).iter().map(|(_, gap)| gap).eq(&[None; 4]));
        relay.deliver(&[1; 1000], now, None);
        let gap = Gap { cause: GapCause::QueueFull, len: 6 * 160 };
        assert_eq!(drain(&feed), [(vec![1; 640], Some(gap)), (vec![1; 360], None)]);
    }

    #[test]
    fn an_overrun_is_measured_by_the_clock() {
        let (mut relay, feed) = rig(Encoding::S16, false);
        let now = Instant::now();
        relay.deliver(&[0; 640], now, None);
        relay.deliver(&[0; 640], now + Duration::from_millis(260), Some(GapCause::Overrun));
        assert_eq!(drain(&feed)[1].1, Some(Gap { cause: GapCause::Overrun, len: 4000 }));
    }

    #[test]
    fn twenty_four_bits_move_to_the_top_whatever_the_spare_byte_holds() {
        let (mut relay, feed) = rig(Encoding::S32, true);
        relay.deliver(&[1, 2, 0x83, 0x00, 4, 5, 6, 0xAA], Instant::now(), None);
        assert_eq!(drain(&feed)[0].0, [0, 1, 2, 0x83, 0, 4, 5, 6]);
    }
}
