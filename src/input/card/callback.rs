//! The audio callback: it copies samples into a wait-free ring, and wakes the thread that relays them.
//! It never allocates, locks, waits, logs or panics.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::Thread;
use std::time::Instant;

use rtrb::{Consumer, Producer, RingBuffer};
use thread_priority::{
    RealtimeThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy, set_thread_priority_and_policy,
    thread_native_id,
};

/// This is above the sound servers' clients, and below the kernel's interrupt threads.
const REAL_TIME_PRIORITY: u8 = 10;

/// What a stream has to say besides its audio.
#[derive(Default)]
pub(super) struct Alarms {
    /// Audio has been lost since the last piece.
    pub overrun: AtomicBool,
    /// The stream has failed for good.
    pub failure: AtomicBool,
}

/// The bytes of one callback.
pub(super) struct Piece {
    len: usize,
    /// When its last sample was captured.
    pub ended: Instant,
    pub follows_overrun: bool,
}

pub(super) struct Callback {
    pub alarms: Arc<Alarms>,
    bytes: Producer<u8>,
    pieces: Producer<Piece>,
    reader: Thread,
    /// Whether its thread is still to ask for real-time priority.
    pub wants_priority: bool,
}

/// The other end of a callback's ring.
pub(super) struct Captured {
    pub alarms: Arc<Alarms>,
    bytes: Consumer<u8>,
    pieces: Consumer<Piece>,
}

/// A ring for so many periods. The calling thread is unparked when there is something to read.
pub(super) fn ring(periods: usize, period_bytes: usize) -> (Callback, Captured) {
    let (bytes, captured_bytes) = RingBuffer::new(periods * period_bytes);
    // Callbacks can be shorter than a period.
    let (pieces, captured_pieces) = RingBuffer::new(4 * periods);
    let (alarms, reader) = (Arc::default(), std::thread::current());
    let captured = Captured { alarms: Arc::clone(&alarms), bytes: captured_bytes, pieces: captured_pieces };
    (Callback { alarms, bytes, pieces, reader, wants_priority: false }, captured)
}

impl Callback {
    /// `bytes` holds whole samples of all channels, in a piece of any length.
    pub fn take(&mut self, bytes: &[u8], ended: Instant) {
        if std::mem::take(&mut self.wants_priority) {
            ask_for_real_time_priority();
        }
        if self.pieces.is_full() || self.bytes.push_entire_slice(bytes).is_err() {
            self.alarms.overrun.store(true, Relaxed);
        } else {
            let follows_overrun = self.alarms.overrun.swap(false, Relaxed);
            let _ = self.pieces.push(Piece { len: bytes.len(), ended, follows_overrun });
        }
        self.reader.unpark();
    }
}

impl Captured {
    /// Replaces `bytes` by those of the oldest piece.
    pub fn next(&mut self, bytes: &mut Vec<u8>) -> Option<Piece> {
        let piece = self.pieces.pop().ok()?;
        bytes.resize(piece.len, 0);
        self.bytes.pop_entire_slice(bytes).ok().map(|()| piece)
    }
}

/// Most users may not have it, and the card's buffer then has to do alone.
fn ask_for_real_time_priority() {
    let policy = ThreadSchedulePolicy::Realtime(RealtimeThreadSchedulePolicy::Fifo);
    if let Ok(priority) = REAL_TIME_PRIORITY.try_into() {
        let _ = set_thread_priority_and_policy(
            thread_native_id(),
            ThreadPriority::Crossplatform(priority),
            policy,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_allocates_nothing_and_marks_what_follows_a_full_ring() {
        let ((mut callback, mut captured), now) = (ring(2, 4), Instant::now());
        let allocations = allocation_counter::measure(|| (1..=3).for_each(|n| callback.take(&[n; 4], now)));
        assert_eq!(allocations.count_total, 0);
        let mut next = || {
            let mut bytes = Vec::new();
            captured.next(&mut bytes).map(|piece| (bytes, piece.follows_overrun))
        };
        assert_eq!([next(), next(), next()], [Some((vec![1; 4], false)), Some((vec![2; 4], false)), None]);
        callback.take(&[4; 6], now);
        assert_eq!(next(), Some((vec![4; 6], true)));
    }
}
