//! Hands bytes to a thread that writes them, so that no disk or pipe can stall the sound.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::destination::Mode;
use crate::error::{Error, Result};
use crate::event::Event;

/// How long a live run waits at its end for a disk or a pipe that takes nothing.
const LAST_WAIT: Duration = Duration::from_secs(3);
/// How long a named pipe may be without a reader before that is told.
const READER_WAIT: Duration = Duration::from_secs(1);

/// How often a writer that is given nothing looks whether its file is still there.
const IDLE_CHECK: Duration = Duration::from_millis(250);

/// Where a spool's bytes end up. Its methods run on the spool's thread.
pub(super) trait Writer: Send + 'static {
    /// Makes the output ready, which for a named pipe waits for a reader. A failure shows again
    /// at the first write.
    fn begin(&mut self) -> io::Result<()>;

    /// On failure, says how many of the bytes are in the output for good.
    fn write(&mut self, bytes: &[u8]) -> Result<(), (usize, io::Error)>;

    /// Looks whether its file has been moved or deleted, and goes on in a new one if it can. Returns
    /// whether its owner has to begin that one.
    fn tend(&mut self) -> bool {
        false
    }

    /// How many lines or bytes its argument holds, which is what losses are counted in.
    fn count(&self) -> fn(&[u8]) -> usize {
        <[u8]>::len
    }
}

/// What goes to the writer at once: so many zeros, which take no memory, and then the bytes.
struct Chunk {
    zeros: u64,
    bytes: Vec<u8>,
}

struct Returned {
    chunk: Chunk,
    /// On failure, how much was lost and why.
    outcome: Result<(), (u64, io::Error)>,
}

/// Two chunks take turns: one fills while the other is written.
pub(super) struct Spool {
    name: String,
    mode: Mode,
    filling: Chunk,
    /// The writer has it while this is `None`.
    spare: Option<Chunk>,
    full: Sender<Chunk>,
    returned: Receiver<Returned>,
    /// Disconnects when the output has been opened.
    opening: Option<Receiver<()>>,
    /// When to tell that it has not been opened, unless that has been told.
    unread_deadline: Option<Instant>,
    is_displaced: Arc<AtomicBool>,
    count: fn(&[u8]) -> usize,
    /// Makes the event for a loss of so much.
    loss: Box<dyn Fn(u64) -> Event>,
    /// How much the writer has, and how much has been lost and not told.
    in_flight: u64,
    lost: u64,
    /// Why data was last lost, until a write succeeds, and whether that has been told.
    failure: Option<io::Error>,
    is_failure_told: bool,
}

impl Spool {
    /// A live spool holds up to twice `capacity` bytes for a slow disk.
    pub fn new(
        name: String,
        mode: Mode,
        capacity: usize,
        mut writer: impl Writer,
        loss: impl Fn(u64) -> Event + 'static,
    ) -> Self {
        let ((full, to_write), (written, returned)) = (bounded::<Chunk>(1), bounded(1));
        let ((is_opening, opening), count) = (bounded(0), writer.count());
        let is_displaced = Arc::new(AtomicBool::new(false));
        let displaced = Arc::clone(&is_displaced);
        std::thread::spawn(move || {
            let _ = writer.begin();
            drop(is_opening);
            loop {
                let received = to_write.recv_timeout(IDLE_CHECK);
                if matches!(received, Err(RecvTimeoutError::Disconnected)) {
                    return None::<()>;
                }
                if mode == Mode::Live {
                    displaced.store(writer.tend(), Relaxed);
                }
                if let Ok(chunk) = received {
                    written.send(Returned { outcome: chunk.write_to(&mut writer), chunk }).ok()?;
                }
            }
        });
        let chunk = || Chunk { zeros: 0, bytes: Vec::with_capacity(capacity) };
        Self {
            name,
            mode,
            filling: chunk(),
            spare: Some(chunk()),
            full,
            returned,
            opening: Some(opening),
            unread_deadline: Some(Instant::now() + READER_WAIT),
            is_displaced,
            count,
            loss: Box::new(loss),
            in_flight: 0,
            lost: 0,
            failure: None,
            is_failure_told: false,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Takes all of `bytes` or, if it is live and full, none.
    pub fn push(&mut self, bytes: &[u8]) {
        if self.has_room(bytes.len() as u64) {
            self.filling.bytes.extend_from_slice(bytes);
        } else {
            self.lose((self.count)(bytes) as u64);
        }
    }

    /// Takes `count` bytes of zero. Any number fits when nothing else is waiting, as after a pause.
    pub fn push_zeros(&mut self, count: u64) {
        if self.filling.bytes.is_empty() {
            self.filling.zeros += count;
        } else if self.has_room(count) {
            self.filling.bytes.resize(self.filling.bytes.len() + count as usize, 0);
        } else {
            self.lose(count);
        }
    }

    /// Sends what has been pushed on its way, and adds to `events` what has become of earlier data.
    /// Only a replay waits, and only a replay fails.
    pub fn flush(&mut self, events: &mut Vec<Event>) -> Result<()> {
        // The one flush that tells of a missing reader must not wait for it.
        let is_replay = self.mode == Mode::Replay;
        if self.is_unread(is_replay) {
            events
                .push(Event::warning(format_args!("nothing reads {} yet; waiting for a reader", self.name)));
        } else {
            self.collect(if is_replay { Duration::MAX } else { Duration::ZERO });
        }
        let told = self.tell(events);
        self.send();
        told
    }

    /// Whether its file has been moved or deleted since this was last asked, and needs a successor.
    pub fn was_displaced(&self) -> bool {
        self.is_displaced.swap(false, Relaxed)
    }

    pub fn has_lost_its_reader(&self) -> bool {
        self.failure.as_ref().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    }

    /// Whether nothing waits to be written.
    pub fn is_drained(&self) -> bool {
        self.spare.is_some() && self.waiting() == 0
    }

    /// Waits until all is written, and adds to `events` what was lost and has not been told.
    pub fn finish(mut self, events: &mut Vec<Event>) -> Result<()> {
        // A live run does not wait for a pipe that nobody reads.
        self.is_unread(true);
        let patience = match self.mode {
            Mode::Replay => Duration::MAX,
            Mode::Live if self.opening.is_some() => Duration::ZERO,
            Mode::Live => LAST_WAIT,
        };
        self.collect(patience);
        if self.spare.is_some() {
            self.send();
            self.collect(patience);
        }
        let lost = self.lost + self.in_flight + self.waiting();
        self.fail_a_replay()?;
        events.extend((lost > 0 && !self.has_lost_its_reader()).then(|| (self.loss)(lost)));
        Ok(())
    }

    fn has_room(&self, len: u64) -> bool {
        self.mode == Mode::Replay || len <= (self.filling.bytes.capacity() - self.filling.bytes.len()) as u64
    }

    fn lose(&mut self, count: u64) {
        self.lost += count;
        self.failure.get_or_insert(io::ErrorKind::TimedOut.into());
    }

    fn waiting(&self) -> u64 {
        self.filling.zeros + (self.count)(&self.filling.bytes) as u64
    }

    /// Says, once, that the output has not opened in time. It waits for that only if it `may_wait`.
    fn is_unread(&mut self, may_wait: bool) -> bool {
        let deadline = self.unread_deadline.filter(|_| may_wait).unwrap_or_else(Instant::now);
        self.opening
            .take_if(|opening| opening.recv_deadline(deadline).is_err_and(|error| error.is_disconnected()));
        self.opening.is_some()
            && self.unread_deadline.take_if(|deadline| *deadline <= Instant::now()).is_some()
    }

    fn send(&mut self) {
        let waiting = self.waiting();
        if let Some(spare) = self.spare.take_if(|_| waiting > 0) {
            self.in_flight = waiting;
            // The writer lives as long as this end of its channel.
            let _ = self.full.send(std::mem::replace(&mut self.filling, spare));
        }
    }

    fn collect(&mut self, patience: Duration) {
        if self.spare.is_some() {
            return;
        }
        let returned = if patience.is_zero() {
            self.returned.try_recv().ok()
        } else {
            self.returned.recv_timeout(patience).ok()
        };
        let Some(Returned { mut chunk, outcome }) = returned else { return };
        match outcome {
            Ok(()) if self.mode == Mode::Live => self.failure = None,
            Ok(()) => {}
            Err((lost, error)) => (self.lost, self.failure) = (self.lost + lost, Some(error)),
        }
        chunk.bytes.clear();
        (self.spare, self.in_flight) = (Some(Chunk { zeros: 0, ..chunk }), 0);
    }

    fn fail_a_replay(&self) -> Result<()> {
        match &self.failure {
            Some(error) if self.mode == Mode::Replay && !self.has_lost_its_reader() => {
                Err(Error::System(format!("cannot write {}: {error}", self.name)))
            }
            _ => Ok(()),
        }
    }

    fn tell(&mut self, events: &mut Vec<Event>) -> Result<()> {
        self.fail_a_replay()?;
        match &self.failure {
            Some(_) if self.is_failure_told || self.has_lost_its_reader() => {}
            Some(error) => {
                let is_slow = error.kind() == io::ErrorKind::TimedOut;
                let cause =
                    if is_slow { "it is not taking data fast enough".into() } else { error.to_string() };
                let name = &self.name;
                events.push(Event::warning(format_args!(
                    "cannot write {name}: {cause}; going on, and counting what is lost"
                )));
            }
            None => events.extend((self.lost > 0).then(|| (self.loss)(std::mem::take(&mut self.lost)))),
        }
        self.is_failure_told = self.failure.is_some();
        Ok(())
    }
}

impl Chunk {
    fn write_to(&self, writer: &mut impl Writer) -> Result<(), (u64, io::Error)> {
        static ZEROS: [u8; 1 << 16] = [0; 1 << 16];
        let count = writer.count();
        for done in (0..self.zeros).step_by(ZEROS.len()) {
            let left = self.zeros - done;
            let lost = |kept: usize| left - kept as u64 + count(&self.bytes) as u64;
            writer
                .write(&ZEROS[..left.min(ZEROS.len() as u64) as usize])
                .map_err(|(kept, error)| (lost(kept), error))?;
        }
        writer.write(&self.bytes).map_err(|(kept, error)| (count(&self.bytes[kept..]) as u64, error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A disk that does each write when, and as, the test says.
    struct Scripted {
        outcomes: Receiver<io::Result<()>>,
        written: Sender<Vec<u8>>,
    }

    impl Writer for Scripted {
        fn begin(&mut self) -> io::Result<()> {
            Ok(())
        }

        fn write(&mut self, bytes: &[u8]) -> Result<(), (usize, io::Error)> {
            self.outcomes.recv().unwrap_or(Ok(())).map_err(|error| (0, error))?;
            self.written.send(bytes.to_vec()).unwrap();
            Ok(())
        }
    }

    fn live_spool() -> (Spool, Sender<io::Result<()>>, Receiver<Vec<u8>>) {
        let ((script, outcomes), (written, disk)) = (bounded(9), bounded(9));
        let loss = |lines| Event::LogLost { lines };
        (Spool::new("disk".into(), Mode::Live, 4, Scripted { outcomes, written }, loss), script, disk)
    }

    fn next_event(spool: &mut Spool) -> Event {
        let mut events = Vec::new();
        while events.is_empty() {
            spool.flush(&mut events).unwrap();
        }
        events.remove(0)
    }

    #[test]
    fn a_stuck_disk_never_blocks_and_what_it_lost_is_counted() {
        let ((mut spool, script, disk), mut events) = (live_spool(), Vec::new());
        for byte in 0..10 {
            spool.push(&[byte; 2]);
            spool.flush(&mut events).unwrap();
        }
        assert!(
            matches!(&events[..], [Event::Warning { message }] if message.contains("not taking data fast enough"))
        );
        drop(script);
        assert_eq!(next_event(&mut spool), Event::LogLost { lines: 14 });
        spool.finish(&mut events).unwrap();
        assert_eq!((events.len(), disk.try_iter().flatten().collect()), (1, vec![0, 0, 1, 1, 2, 2]));
    }

    #[test]
    fn a_full_disk_is_told_once_and_writing_goes_on_when_there_is_room() {
        let (mut spool, script, disk) = live_spool();
        script.send(Err(io::ErrorKind::StorageFull.into())).unwrap();
        spool.push(b"abc");
        assert!(matches!(next_event(&mut spool), Event::Warning { .. }));
        script.send(Ok(())).unwrap();
        spool.push(b"de");
        assert_eq!(next_event(&mut spool), Event::LogLost { lines: 3 });
        assert_eq!(disk.recv().unwrap(), b"de");
    }

    #[test]
    fn a_pause_of_any_length_fits() {
        let ((mut spool, _, disk), mut events) = (live_spool(), Vec::new());
        spool.push_zeros(200_000);
        spool.push(b"ab");
        spool.finish(&mut events).unwrap();
        let written: Vec<u8> = disk.try_iter().flatten().collect();
        assert!(events.is_empty() && written == [&[0; 200_000][..], b"ab"].concat());
    }
}
