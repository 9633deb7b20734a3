//! What an output is, and the set of them that a run hands its hops to.

use std::any::Any;

use super::destination::Mode;
use super::spool::Spool;
use crate::error::Result;
use crate::event::Event;
use crate::pipeline::Hop;

/// An output. With live input it never waits: whatever could is done by another thread.
pub(crate) trait Sink: Any {
    /// Takes the next hop. It reads the hop's events from `outbox`, where it may add its own.
    /// A hop without an estimate ends a block, and is the time to send what has been gathered.
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()>;

    /// Ends the output at `hop`, which it has taken.
    fn finish(self: Box<Self>, _hop: &Hop, _outbox: &mut Outbox) -> Result<()> {
        Ok(())
    }

    fn stage(&self) -> Stage {
        Stage::Write
    }
}

/// Sinks take each hop in this order, so that later ones see the events of earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Write,
    Log,
    /// These only show things to a person, and outlast the end of the input.
    Show,
}

/// What the sinks leave for each other and for the run.
#[derive(Default)]
pub(crate) struct Outbox {
    pub events: Vec<Event>,
    /// The outputs whose readers have gone, in that order.
    unread: Vec<String>,
    /// Whether the run ends before its input does.
    pub(super) is_interrupted: bool,
    /// Files that take no more data, and whose last bytes may still be waiting for the disk.
    closing: Vec<Spool>,
}

impl Outbox {
    /// Sends what `spool` has gathered on its way, and tells what has become of earlier data.
    pub(super) fn flush(&mut self, spool: &mut Spool) -> Result<()> {
        let flushed = spool.flush(&mut self.events);
        if spool.has_lost_its_reader() && !self.unread.iter().any(|name| name == spool.name()) {
            self.unread.push(spool.name().to_owned());
        }
        flushed
    }

    /// A replay fails with `outcome`. A live run tells of the failure, and goes on without.
    pub(super) fn tolerate<T>(&mut self, mode: Mode, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if mode == Mode::Live => {
                self.events.push(Event::warning(error));
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Ends a file without waiting for it.
    pub(super) fn close(&mut self, spool: Spool) {
        self.closing.push(spool);
    }

    /// Moves the closing files on, and lets go of those that are done.
    fn tend_closing(&mut self) -> Result<()> {
        self.closing.iter_mut().try_for_each(|spool| spool.flush(&mut self.events))?;
        let done = self.closing.extract_if(.., |spool| spool.is_drained());
        done.map(|spool| spool.finish(&mut self.events)).fold(Ok(()), Result::and)
    }

    /// Waits for all closing files, even after one has failed.
    fn await_closing(&mut self) -> Result<()> {
        self.closing.drain(..).map(|spool| spool.finish(&mut self.events)).fold(Ok(()), Result::and)
    }
}

#[derive(Default)]
pub(crate) struct Sinks {
    /// In the order of their stages.
    sinks: Vec<Box<dyn Sink>>,
    outbox: Outbox,
}

impl Sinks {
    pub fn add(&mut self, sink: impl Sink) {
        let place = self.sinks.partition_point(|other| other.stage() <= sink.stage());
        self.sinks.insert(place, Box::new(sink));
    }

    /// Adds the sink that `make` makes of a flag's value, if the flag was given.
    pub fn add_if<T, S: Sink>(&mut self, flag: &Option<T>, make: impl FnOnce(&T) -> Result<S>) -> Result<()> {
        flag.as_ref().map_or(Ok(()), |value| make(value).map(|sink| self.add(sink)))
    }

    /// Sees to it that there is a sink of this type if one is `wanted`, and none otherwise.
    pub fn keep<T, S: Sink>(&mut self, wanted: Option<T>, make: impl FnOnce(T) -> S) {
        match wanted {
            None => drop(self.remove::<S>()),
            Some(_) if self.has::<S>() => {}
            Some(value) => self.add(make(value)),
        }
    }

    pub fn get<S: Sink>(&self) -> Option<&S> {
        self.sinks.iter().find_map(|sink| (sink.as_ref() as &dyn Any).downcast_ref())
    }

    pub fn get_mut<S: Sink>(&mut self) -> Option<&mut S> {
        self.sinks.iter_mut().find_map(|sink| (sink.as_mut() as &mut dyn Any).downcast_mut())
    }

    pub fn has<S: Sink>(&self) -> bool {
        self.get::<S>().is_some()
    }

    /// Takes out the sink of this type, if there is one, and does not finish it.
    pub fn remove<S: Sink>(&mut self) -> Option<Box<dyn Sink>> {
        let place = self.sinks.iter().position(|sink| (sink.as_ref() as &dyn Any).is::<S>())?;
        Some(self.sinks.remove(place))
    }

    /// Ends the sink of this type at `hop`, if there is one, without waiting for its file.
    pub fn end<S: Sink>(&mut self, hop: &Hop) -> Result<()> {
        self.remove::<S>().map_or(Ok(()), |sink| sink.finish(hop, &mut self.outbox))
    }

    /// Adds an event to the next hop.
    pub fn note(&mut self, event: Event) {
        self.outbox.events.push(event);
    }

    /// The outputs whose readers have gone, in that order.
    pub fn unread(&self) -> &[String] {
        &self.outbox.unread
    }

    /// Whether they were finished before the input was.
    pub fn is_interrupted(&self) -> bool {
        self.outbox.is_interrupted
    }

    /// Hands `hop` to every sink, even after one has failed.
    pub fn take(&mut self, hop: &Hop) -> Result<()> {
        self.outbox.events.extend_from_slice(hop.events());
        let closed = if hop.has_estimate() { Ok(()) } else { self.outbox.tend_closing() };
        let taken =
            self.sinks.iter_mut().map(|sink| sink.take(hop, &mut self.outbox)).fold(closed, Result::and);
        self.outbox.events.clear();
        taken
    }

    /// Hands over the last hop, ends every file, and waits until they are written.
    pub fn finish(&mut self, hop: &Hop, is_interrupted: bool) -> Result<()> {
        self.outbox.is_interrupted = is_interrupted;
        self.outbox.events.extend_from_slice(hop.events());
        let mut outcome = Ok(());
        for stage in [Stage::Write, Stage::Log] {
            for mut sink in self.sinks.extract_if(.., |sink| sink.stage() == stage) {
                outcome =
                    outcome.and(sink.take(hop, &mut self.outbox)).and(sink.finish(hop, &mut self.outbox));
            }
            outcome = outcome.and(self.outbox.await_closing());
        }
        let shown =
            self.sinks.iter_mut().map(|sink| sink.take(hop, &mut self.outbox)).fold(outcome, Result::and);
        self.outbox.events.clear();
        shown
    }
}
