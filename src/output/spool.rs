//! Hands bytes to a thread that writes them, so that no disk or pipe can stall the sound.

use std::io;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};

use super::Mode;
use crate::error::{Error, Result};

/// How long a live run waits at its end for a disk or a pipe that takes nothing.
const LAST_WAIT: Duration = Duration::from_secs(3);

/// Where a spool's bytes end up.
pub(super) trait Sink: Send + 'static {
    /// On failure, says how many of the bytes are in the output for good.
    fn write(&mut self, bytes: &[u8]) -> Result<(), (usize, io::Error)>;

    /// How many lines or samples `bytes` holds.
    fn count(&self) -> fn(&[u8]) -> usize {
        <[u8]>::len
    }
}

/// What became of earlier writes.
#[derive(Debug, PartialEq)]
pub(crate) enum News {
    /// The output has begun to lose data, for this reason.
    Losing(String),
    /// It takes data again, after losing this much, as its sink counts.
    Recovered(u64),
    /// The reader of a pipe has gone.
    Closed,
}

struct Returned {
    buffer: Vec<u8>,
    outcome: Result<(), (usize, io::Error)>,
}

/// Two buffers take turns: one fills while the other is written.
pub(super) struct Spool {
    name: String,
    mode: Mode,
    filling: Vec<u8>,
    /// `None` while the writer has it.
    spare: Option<Vec<u8>>,
    full: Sender<Vec<u8>>,
    returned: Receiver<Returned>,
    count: fn(&[u8]) -> usize,
    /// What the writer has, as the sink counts.
    in_flight: usize,
    lost: u64,
    /// Whether the present loss has been told.
    told: bool,
    /// Why data was last lost, until a write succeeds.
    failure: Option<io::Error>,
}

impl Spool {
    /// A live spool holds up to twice `capacity` bytes for a slow disk.
    pub fn new(name: String, mode: Mode, capacity: usize, mut sink: impl Sink) -> Self {
        let ((full, to_write), (written, returned)) = (bounded::<Vec<u8>>(1), bounded(1));
        let count = sink.count();
        std::thread::spawn(move || {
            to_write
                .iter()
                .try_for_each(|buffer| written.send(Returned { outcome: sink.write(&buffer), buffer }).ok())
        });
        let (filling, spare) = (Vec::with_capacity(capacity), Some(Vec::with_capacity(capacity)));
        Self {
            name,
            mode,
            filling,
            spare,
            full,
            returned,
            count,
            in_flight: 0,
            lost: 0,
            told: false,
            failure: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Takes all of `bytes` or, if it is live and full, none.
    pub fn push(&mut self, bytes: &[u8]) {
        if self.mode == Mode::Replay || self.filling.len() + bytes.len() <= self.filling.capacity() {
            self.filling.extend_from_slice(bytes);
        } else {
            self.lost += (self.count)(bytes) as u64;
            self.failure.get_or_insert(io::ErrorKind::TimedOut.into());
        }
    }

    /// Sends what has been pushed on its way. Only a replay waits, and only a replay fails.
    pub fn flush(&mut self) -> Result<Option<News>> {
        self.collect(if self.mode == Mode::Replay { Duration::MAX } else { Duration::ZERO });
        let news = self.news();
        self.send();
        news
    }

    /// Waits until all is written. Returns how much was lost and has not been told of yet.
    pub fn finish(mut self) -> Result<u64> {
        let patience = if self.mode == Mode::Replay { Duration::MAX } else { LAST_WAIT };
        self.collect(patience);
        if self.spare.is_some() {
            self.send();
            self.collect(patience);
        }
        let lost = self.lost + (self.in_flight + (self.count)(&self.filling)) as u64;
        self.news().map(|news| if news == Some(News::Closed) { 0 } else { lost })
    }

    fn send(&mut self) {
        if let Some(spare) = self.spare.take_if(|_| !self.filling.is_empty()) {
            self.in_flight = (self.count)(&self.filling);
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
        let Some(Returned { mut buffer, outcome }) = returned else { return };
        match outcome {
            Ok(()) if self.mode == Mode::Live => self.failure = None,
            Ok(()) => {}
            Err((kept, error)) => {
                self.lost += (self.count)(&buffer[kept..]) as u64;
                self.failure = Some(error);
            }
        }
        buffer.clear();
        (self.spare, self.in_flight) = (Some(buffer), 0);
    }

    fn news(&mut self) -> Result<Option<News>> {
        Ok(match &self.failure {
            Some(error) if error.kind() == io::ErrorKind::BrokenPipe => Some(News::Closed),
            Some(error) if self.mode == Mode::Replay => {
                return Err(Error::System(format!("cannot write {}: {error}", self.name)));
            }
            Some(_) if self.told => None,
            Some(error) => {
                self.told = true;
                let slow = error.kind() == io::ErrorKind::TimedOut;
                Some(News::Losing(if slow {
                    "it is not taking data fast enough".into()
                } else {
                    error.to_string()
                }))
            }
            None => {
                self.told = false;
                (self.lost > 0).then(|| News::Recovered(std::mem::take(&mut self.lost)))
            }
        })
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

    impl Sink for Scripted {
        fn write(&mut self, bytes: &[u8]) -> Result<(), (usize, io::Error)> {
            self.outcomes.recv().unwrap_or(Ok(())).map_err(|error| (0, error))?;
            self.written.send(bytes.to_vec()).unwrap();
            Ok(())
        }
    }

    fn live_spool() -> (Spool, Sender<io::Result<()>>, Receiver<Vec<u8>>) {
        let ((script, outcomes), (written, disk)) = (bounded(9), bounded(9));
        (Spool::new("disk".into(), Mode::Live, 4, Scripted { outcomes, written }), script, disk)
    }

    fn next_news(spool: &mut Spool) -> News {
        std::iter::repeat_with(|| spool.flush().unwrap()).flatten().next().unwrap()
    }

    #[test]
    fn a_stuck_disk_never_blocks_and_what_it_lost_is_counted() {
        let (mut spool, script, disk) = live_spool();
        let news: Vec<News> =
            (0..10).filter_map(|byte| (spool.push(&[byte; 2]), spool.flush().unwrap()).1).collect();
        assert_eq!(news, [News::Losing("it is not taking data fast enough".into())]);
        drop(script);
        assert_eq!(next_news(&mut spool), News::Recovered(14));
        assert_eq!(spool.finish().unwrap(), 0);
        assert_eq!(disk.try_iter().flatten().collect::<Vec<_>>(), [0, 0, 1, 1, 2, 2]);
    }

    #[test]
    fn a_full_disk_is_told_once_and_writing_goes_on_when_there_is_room() {
        let (mut spool, script, disk) = live_spool();
        script.send(Err(io::ErrorKind::StorageFull.into())).unwrap();
        spool.push(b"abc");
        assert!(matches!(next_news(&mut spool), News::Losing(_)));
        script.send(Ok(())).unwrap();
        spool.push(b"de");
        assert_eq!(next_news(&mut spool), News::Recovered(3));
        assert_eq!(disk.recv().unwrap(), b"de");
    }
}
