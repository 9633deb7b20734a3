//! A sound card, whose pipeline runs on a thread of its own, so that Python's pace costs it nothing.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded, select, unbounded};

use super::controls::{Closable, Command, Controlled};
use super::errors::closed;
use super::hop::OwnedHop;
use super::replay::{Hops, Next, Reader};
use crate::error::Result;
use crate::event::Event;
use crate::model::HOP_S;
use crate::{Backend, Session};

/// A consumer that is more hops behind than this gets them all as one.
const MOST_BEHIND: usize = (2.0 / HOP_S) as usize;
/// Ten minutes of hops can wait. After that the thread waits too, and the session tells of what it drops.
const MOST_WAITING: usize = (600.0 / HOP_S) as usize;

type Outcome = Result<Box<OwnedHop>>;

/// What the thread last knew.
#[derive(Clone, Copy)]
struct State {
    arrival: (Instant, f64),
    backend: Backend,
}

pub(super) struct Live {
    /// The thread ends its run when the sender is dropped.
    thread: Closable<(Sender<Command>, JoinHandle<()>)>,
    hops: Receiver<Outcome>,
    /// An error that came up while hops were joined, and follows them.
    failure: Mutex<Option<crate::Error>>,
    state: Arc<Mutex<State>>,
}

impl Live {
    pub fn start(session: Session) -> Self {
        let ((commands, received), (sent, hops)) = (unbounded(), bounded(MOST_WAITING));
        let state = Arc::new(Mutex::new(State::of(&session)));
        let worker = Worker {
            reader: Reader::new(session),
            commands: received,
            hops: sent,
            state: state.clone(),
            has_warned: false,
        };
        let thread = Closable::new((commands, std::thread::spawn(|| worker.run())));
        Self { thread, hops, failure: Mutex::default(), state }
    }
}

impl State {
    fn of(session: &Session) -> Self {
        Self { arrival: session.arrival(), backend: session.pipeline().backend() }
    }
}

impl Controlled for Live {
    fn run(&self, command: Command) -> Result<()> {
        let (answer, answered) = bounded(1);
        self.post(Box::new(move |pipeline| {
            let _unheard = answer.send(command(pipeline));
            Ok(())
        }))?;
        answered.recv().unwrap_or_else(|_| Err(closed()))
    }

    fn post(&self, command: Command) -> Result<()> {
        self.thread.with(|(commands, _)| commands.send(command).map_err(|_| closed()))
    }

    fn state(&self) -> Result<(f64, Backend)> {
        let State { arrival: (arrived, arrived_s), backend } =
            *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        Ok((arrived_s + arrived.elapsed().as_secs_f64(), backend))
    }

    fn close(&self) {
        if let Some((commands, thread)) = self.thread.close() {
            drop(commands);
            let _ = thread.join();
        }
    }
}

impl Hops for Live {
    fn next(&self, patience: Duration) -> Result<Next> {
        let failure = || self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        let mut hop = match self.hops.recv_timeout(patience) {
            Ok(outcome) => outcome?,
            Err(RecvTimeoutError::Timeout) => return Ok(Next::NotYet),
            Err(RecvTimeoutError::Disconnected) => return failure().take().map_or(Ok(Next::Ended), Err),
        };
        if self.hops.len() > MOST_BEHIND {
            for newer in self.hops.try_iter() {
                match newer {
                    Ok(newer) => hop.absorb(*newer),
                    Err(error) => *failure() = Some(error),
                }
            }
        }
        Ok(Next::Hop(hop))
    }
}

struct Worker {
    reader: Reader,
    commands: Receiver<Command>,
    hops: Sender<Outcome>,
    state: Arc<Mutex<State>>,
    has_warned: bool,
}

impl Worker {
    /// A step ends when a block has come, so a yaw that was given meanwhile is there before its samples.
    fn run(mut self) {
        while self.obey_all() {
            let next = self.reader.step();
            *self.state.lock().unwrap_or_else(PoisonError::into_inner) = State::of(&self.reader.session);
            match next {
                Ok(Next::Hop(hop)) => self.hand_over(Ok(hop)),
                Ok(Next::NotYet) => {}
                Ok(Next::Ended) => return,
                Err(error) => return self.hand_over(Err(error)),
            }
        }
        if !self.reader.session.has_ended() {
            self.reader.session.finish();
            let last = self.reader.newest_hop();
            self.hand_over(Ok(last));
        }
    }

    /// Returns false once the stream has been closed.
    fn obey_all(&mut self) -> bool {
        loop {
            match self.commands.try_recv() {
                Ok(command) => self.obey(command),
                Err(cause) => return cause == TryRecvError::Empty,
            }
        }
    }

    /// Nobody waits for what fails here, and a sensor would repeat its fault a hundred times a second.
    fn obey(&mut self, command: Command) {
        let pipeline = self.reader.session.pipeline_mut();
        if let Err(error) = command(pipeline)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            pipeline.note(Event::warning(format_args!("{error}; such values are passed over")));
        }
    }

    fn hand_over(&mut self, outcome: Outcome) {
        let Err(refused) = self.hops.try_send(outcome) else { return };
        loop {
            let command = select! {
                send(self.hops, refused.into_inner()) -> _ => return,
                recv(self.commands) -> command => command,
            };
            let Ok(command) = command else { return };
            self.obey(command);
        }
    }
}
