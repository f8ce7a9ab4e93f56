//! Tells systemd how `serve` stands. Without a `NOTIFY_SOCKET` nothing is sent.

use sd_notify::NotifyState::{self, Ready, Reloading, Status, Stopping};
use tracing::warn;

pub const SERVING: &str = "serving";
/// A standby is ready too. It may wait for months, and its start must neither time out nor hold
/// up the machine's.
pub const STANDING_BY: &str = "standing by";

pub fn ready(status: &str) {
    notify(&[Ready, Status(status)]);
}

/// Says that a reload is under way until `reload` has returned.
pub fn reloading(reload: impl FnOnce()) {
    let states: Vec<_> = [Reloading]
        .into_iter()
        .chain(NotifyState::monotonic_usec_now())
        .collect();
    notify(&states);
    reload();
    notify(&[Ready]);
}

pub fn stopping() {
    notify(&[Stopping, Status("stopping")]);
}

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        warn!("cannot reach the service manager at NOTIFY_SOCKET: {error}");
    }
}
