//! Sends the tracks over TCP as ODAS does, so that its viewer and its users' scripts work unchanged.

use std::io::Write;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};

use super::destination::Mode;
use super::sink::{Outbox, Sink};
use crate::error::Result;
use crate::pipeline::Hop;
use crate::track::{MAX_SOURCES, Source};

const PATIENCE: Duration = Duration::from_secs(1);

/// ODAS always sends four entries, and a source stays in its own.
type Slots = [Option<Source>; MAX_SOURCES];

/// It connects in the background, and drops what cannot be sent.
pub(crate) struct OdasSender {
    slots: Slots,
    queue: Sender<Slots>,
    /// Disconnects when the thread has ended.
    ended: Receiver<()>,
}

impl OdasSender {
    /// `address` is `HOST:PORT`.
    pub fn start(address: String, mode: Mode) -> Self {
        // Live tracks are worthless when they are late, whereas a replay runs far ahead of its reader.
        let ((queue, waiting), (running, ended)) =
            (bounded(if mode == Mode::Live { 32 } else { 16_384 }), bounded(0));
        std::thread::spawn(move || {
            let _running: Sender<()> = running;
            send_all(&address, &waiting);
        });
        Self { slots: Slots::default(), queue, ended }
    }

    fn send(&mut self, sources: &[Source]) {
        self.slots = self
            .slots
            .map(|slot| sources.iter().find(|source| slot.is_some_and(|old| old.id == source.id)).copied());
        for source in sources {
            if !self.slots.contains(&Some(*source))
                && let Some(free) = self.slots.iter_mut().find(|slot| slot.is_none())
            {
                *free = Some(*source);
            }
        }
        let _dropped = self.queue.try_send(self.slots);
    }
}

impl Sink for OdasSender {
    fn take(&mut self, hop: &Hop, _: &mut Outbox) -> Result<()> {
        if hop.has_estimate() {
            self.send(hop.sources());
        }
        Ok(())
    }

    /// Gives the last tracks a moment to leave.
    fn finish(self: Box<Self>, _: &Hop, _: &mut Outbox) -> Result<()> {
        drop(self.queue);
        let _ = self.ended.recv_timeout(PATIENCE);
        Ok(())
    }
}

fn send_all(address: &str, waiting: &Receiver<Slots>) {
    let (mut stream, mut stamp) = (None, 0);
    for slots in waiting {
        stream = stream.or_else(|| connect(address));
        let sent = stream
            .as_mut()
            .is_some_and(|stream| stream.write_all(message(stamp + 1, &slots).as_bytes()).is_ok());
        if sent {
            stamp += 1;
        } else {
            stream = None;
            std::thread::sleep(PATIENCE / 2);
            waiting.try_iter().for_each(drop);
        }
    }
}

fn connect(address: &str) -> Option<TcpStream> {
    let stream = address
        .to_socket_addrs()
        .ok()?
        .find_map(|address| TcpStream::connect_timeout(&address, PATIENCE).ok())?;
    stream.set_nodelay(true).and_then(|()| stream.set_write_timeout(Some(5 * PATIENCE))).ok().map(|()| stream)
}

/// The viewer splits the stream on the bytes `}\n{`, so the layout is part of the format.
fn message(stamp: u64, slots: &Slots) -> String {
    let entries = slots.map(|slot| {
        let (id, tag, [x, y, z], activity) =
            slot.map_or((0, "", [0.0; 3], 0.0), |source| (source.id, "dynamic", source.toward().to_array(), source.activity));
        format!(r#"        {{ "id": {id}, "tag": "{tag}", "x": {x:.3}, "y": {y:.3}, "z": {z:.3}, "activity": {activity:.3} }}"#)
    });
    format!("{{\n    \"timeStamp\": {stamp},\n    \"src\": [\n{}\n    ]\n}}\n", entries.join(",\n"))
}
