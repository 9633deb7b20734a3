//! Tells systemd that the run is ready, and then that it is alive. Without systemd it does nothing.

use crossbeam_channel::{Sender, bounded};
use sd_notify::{NotifyState, notify, watchdog_enabled};

/// A thread of its own sends the messages, so that a slow manager cannot hold up the audio.
pub(super) struct Service(Sender<()>);

impl Service {
    pub fn ready() -> Self {
        let (pulse, pulses) = bounded(1);
        std::thread::spawn(move || {
            let _ = notify(&[NotifyState::Ready]);
            let Some(timeout) = watchdog_enabled() else { return };
            for () in pulses {
                let _ = notify(&[NotifyState::Watchdog]);
                std::thread::sleep(timeout / 4);
            }
        });
        Self(pulse)
    }

    /// Says that the run has made a step. One that waits for its card makes them too.
    pub fn pulse(&self) {
        let _ = self.0.try_send(());
    }
}
