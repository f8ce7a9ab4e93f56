//! A local transaction over what one link of a [`Remote`] sends. If the connection ends before the
//! commit, the broker rolls it back.

use anyhow::{Context, Result, anyhow, ensure};

use crate::cli::remote::Remote;
use crate::codec::amqp::{Control, Declare, DeliveryState, Discharge};
use crate::protocol::amqp::client::{Event, Link, PeerError};

/// AMQP allows 32 (4.5.4), but Artemis uses 36. This many still fit into the smallest frame.
const ID_BYTES_MAX: usize = 256;

pub struct Transaction {
    coordinator: Link,
    id: Vec<u8>,
}

impl Transaction {
    pub fn begin(remote: &mut Remote, sender: Link) -> Result<Self> {
        let coordinator = remote.coordinator()?;
        let declare = Control::Declare(Declare::default());
        let id = ask(remote, coordinator, declare, |state| match state {
            DeliveryState::Declared(declared) => Some(declared.id.to_vec()),
            _ => None,
        })
        .context("cannot begin a transaction")?;
        ensure!(
            id.len() <= ID_BYTES_MAX,
            "the broker gave a transaction id of over {ID_BYTES_MAX} bytes"
        );
        remote.client.enlist(sender, &id);
        Ok(Self { coordinator, id })
    }

    pub fn commit(self, remote: &mut Remote) -> Result<()> {
        let discharge = Control::Discharge(Discharge {
            id: &self.id,
            fail: false,
        });
        ask(remote, self.coordinator, discharge, |state| {
            matches!(state, DeliveryState::Accepted).then_some(())
        })
    }
}

/// Sends `request`, and returns what `read` finds in its outcome.
fn ask<T>(
    remote: &mut Remote,
    coordinator: Link,
    request: Control<'_>,
    read: impl Fn(&DeliveryState<'_>) -> Option<T>,
) -> Result<T> {
    let mut message = Vec::new();
    request.write(&mut message);
    remote.await_credit(coordinator)?;
    remote.client.send(coordinator, &message)?;
    let mut answer = None;
    remote.await_answer("transaction's request", |event| {
        answer = Some(match event {
            Event::Settled { link, state, .. } if link == coordinator => match state {
                Some(DeliveryState::Rejected(rejected)) => {
                    Err(PeerError::from(rejected.error).into())
                }
                _ => (state.and_then(&read)).context("the broker answered with something else"),
            },
            Event::Detached { error, .. } => Err(anyhow!(
                "the broker closed the link: {}",
                error.cloned().unwrap_or_default()
            )),
            _ => return false,
        });
        true
    })?;
    answer.expect("an event was the answer")
}
