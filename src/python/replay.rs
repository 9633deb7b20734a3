//! A recording, which is read only as its hops are asked for.

use std::time::{Duration, Instant};

use super::controls::{Closable, Command, Controlled};
use super::hop::OwnedHop;
use super::segments::Segments;
use crate::error::{Result, refuse};
use crate::{Backend, Session};

/// What a stream has to give.
pub(super) enum Next {
    Hop(Box<OwnedHop>),
    NotYet,
    Ended,
}

/// A recording or a sound card.
pub(super) trait Hops: Controlled {
    /// It may overrun its `patience` by 0.1 s. After an error the stream has ended.
    fn next(&self, patience: Duration) -> Result<Next>;
}

/// A session whose hops are copied out.
pub(super) struct Reader {
    pub session: Session,
    segments: Segments,
}

impl Reader {
    pub fn new(session: Session) -> Self {
        Self { session, segments: Segments::new() }
    }

    /// Works or waits for a moment.
    pub fn step(&mut self) -> Result<Next> {
        if self.session.has_ended() {
            return Ok(Next::Ended);
        }
        Ok(if self.session.step()? { Next::Hop(self.newest_hop()) } else { Next::NotYet })
    }

    pub fn newest_hop(&mut self) -> Box<OwnedHop> {
        Box::new(OwnedHop::new(&self.session.hop(), self.session.pipeline(), &mut self.segments))
    }
}

impl Controlled for Closable<Reader> {
    fn run(&self, command: Command) -> Result<()> {
        self.with(|reader| command(reader.session.pipeline_mut()))
    }

    fn set_yaw(&self, time_s: f64, yaw_deg: f64) -> Result<()> {
        self.run(Box::new(move |pipeline| {
            let taken_s = pipeline.taken_s();
            if pipeline.options().locate.batch_hops > 1 && taken_s > time_s.max(0.0) {
                refuse!(
                    "the yaw for {time_s} s is too late, since the replay has read ahead to {taken_s} s; \
                     give all yaws before the first hop, or replay with batch_hops=1"
                );
            }
            pipeline.set_yaw(time_s, yaw_deg)
        }))
    }

    fn state(&self) -> Result<(f64, Backend)> {
        self.with(|reader| Ok((reader.session.pipeline().time_s(), reader.session.pipeline().backend())))
    }

    fn close(&self) {
        Closable::close(self);
    }
}

impl Hops for Closable<Reader> {
    fn next(&self, patience: Duration) -> Result<Next> {
        let began = Instant::now();
        loop {
            match self.if_open(Reader::step).unwrap_or(Ok(Next::Ended)) {
                Ok(Next::NotYet) if began.elapsed() < patience => {}
                over @ (Ok(Next::Ended) | Err(_)) => {
                    Closable::close(self);
                    return over;
                }
                other => return other,
            }
        }
    }
}
