//! The audio callback: it copies samples into recycled buffers, hands them over, and counts.
//! It never allocates, waits, logs or panics.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::input::feed::Inlet;
use crate::input::{Block, Format, Gap, GapCause, Message};

/// What the callbacks of successive streams share with the thread that watches them.
pub(super) struct Heartbeat {
    epoch: Instant,
    /// When the last callback came, in microseconds from `epoch`; 0 before the first.
    last_us: AtomicU64,
    /// Samples per channel that were dropped since the last block.
    dropped: AtomicU64,
    pub overrun: AtomicBool,
    pub reopened: AtomicBool,
}

impl Heartbeat {
    pub fn new() -> Arc<Self> {
        let (last_us, dropped, overrun, reopened) = Default::default();
        Arc::new(Self { epoch: Instant::now(), last_us, dropped, overrun, reopened })
    }

    /// Changes with every callback.
    pub fn beat(&self) -> u64 {
        self.last_us.load(Relaxed)
    }
}

pub(super) struct Callback {
    pub inlet: Inlet,
    pub heartbeat: Arc<Heartbeat>,
    pub format: Format,
    pub block_len: usize,
    /// The card puts 24 bits at the bottom of 32, and they belong at the top.
    pub low_aligned: bool,
    /// Of the gap that the next block will carry.
    pub cause: Option<GapCause>,
}

impl Callback {
    /// `bytes` holds whole samples of all channels, in a piece of any length.
    pub fn deliver(&mut self, bytes: &[u8], now: Instant) {
        let (heartbeat, stride) = (&*self.heartbeat, self.format.stride());
        let now_us = now.saturating_duration_since(heartbeat.epoch).as_micros() as u64 + 1;
        let before_us = heartbeat.last_us.swap(now_us, Relaxed);
        let overrun = heartbeat.overrun.swap(false, Relaxed).then_some(GapCause::Overrun);
        let broken = heartbeat.reopened.swap(false, Relaxed).then_some(GapCause::Reopened).or(overrun);
        if broken.is_some() {
            // The card does not say what it lost, but the clock does.
            let elapsed = self.format.len(now_us.saturating_sub(before_us) as f64 / 1e6);
            let lost = if before_us == 0 { 0 } else { elapsed.saturating_sub((bytes.len() / stride) as u64) };
            heartbeat.dropped.fetch_add(lost, Relaxed);
            self.cause = self.cause.max(broken);
        }

        for piece in bytes.chunks(self.block_len * stride) {
            // Once it drops, it waits for half the buffers, so that one overload is one gap.
            let empty = &self.inlet.empty;
            let recovering =
                self.cause == Some(GapCause::QueueFull) && Some(2 * empty.len()) < empty.capacity();
            let Some(mut bytes) = (!recovering).then(|| empty.try_recv().ok()).flatten() else {
                heartbeat.dropped.fetch_add((piece.len() / stride) as u64, Relaxed);
                self.cause = self.cause.max(Some(GapCause::QueueFull));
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
            let gap = self.cause.take().map(|cause| Gap { cause, len: heartbeat.dropped.swap(0, Relaxed) });
            // The channel has room for every buffer, so this fails only when nobody listens.
            let _ = self.inlet.messages.try_send(Message::Audio(Block { bytes, gap, arrived: Some(now) }));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::input::{Encoding, Feed, feed};

    /// Four buffers of 10 ms.
    fn rig(encoding: Encoding, low_aligned: bool) -> (Callback, Feed) {
        let format = Format::new(16000, 2, encoding);
        let (inlet, feed) = feed::channel("test", format, 4, 160);
        (
            Callback { inlet, heartbeat: Heartbeat::new(), format, block_len: 160, low_aligned, cause: None },
            feed,
        )
    }

    fn drain(feed: &Feed) -> Vec<(Vec<u8>, Option<Gap>)> {
        let mut blocks = Vec::new();
        while let Ok(Message::Audio(block)) = feed.next(Duration::ZERO) {
            blocks.push((block.bytes.clone(), block.gap));
            feed.recycle(block.bytes);
        }
        blocks
    }

    #[test]
    fn a_full_queue_is_one_gap_of_exactly_what_was_dropped() {
        let (mut callback, feed) = rig(Encoding::S16, false);
        let now = Instant::now();
        let allocations =
            allocation_counter::measure(|| (0..10).for_each(|_| callback.deliver(&[1; 640], now)));
        assert_eq!(allocations.count_total, 0);
        assert!(drain(&feed).iter().map(|(_, gap)| gap).eq(&[None; 4]));
        callback.deliver(&[1; 1000], now);
        let gap = Gap { cause: GapCause::QueueFull, len: 6 * 160 };
        assert_eq!(drain(&feed), [(vec![1; 640], Some(gap)), (vec![1; 360], None)]);
    }

    #[test]
    fn an_overrun_is_measured_by_the_clock() {
        let (mut callback, feed) = rig(Encoding::S16, false);
        let now = Instant::now();
        callback.deliver(&[0; 640], now);
        callback.heartbeat.overrun.store(true, Relaxed);
        callback.deliver(&[0; 640], now + Duration::from_millis(260));
        assert_eq!(drain(&feed)[1].1, Some(Gap { cause: GapCause::Overrun, len: 4000 }));
    }

    #[test]
    fn twenty_four_bits_move_to_the_top_whatever_the_spare_byte_holds() {
        let (mut callback, feed) = rig(Encoding::S32, true);
        callback.deliver(&[1, 2, 0x83, 0x00, 4, 5, 6, 0xAA], Instant::now());
        assert_eq!(drain(&feed)[0].0, [0, 1, 2, 0x83, 0, 4, 5, 6]);
    }
}
