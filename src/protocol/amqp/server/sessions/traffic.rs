//! The frames that are about messages: transfers and dispositions.

use bytes::Bytes;

use super::{Sessions, link_id, session};
use crate::codec::amqp::{DeliveryState, Disposition, Role, Transfer, condition, write_frame};
use crate::engine::{Engine, Outcome, TransactionId};
use crate::protocol::amqp::server::consumer::outcome;
use crate::protocol::amqp::server::coordinator::Transactions;
use crate::protocol::amqp::server::fault::{Failure, Fault};
use crate::protocol::amqp::server::link::End;

/// How many messages of the largest size may be arriving at once, on different links.
const UNFINISHED_MESSAGES_MAX: usize = 4;

impl Sessions {
    pub(super) fn disposition(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        channel: u16,
        disposition: &Disposition<'_>,
    ) -> Result<(), Fault> {
        let session = session(&mut self.sessions, channel)?;
        let (stated, transaction) = match disposition.state {
            Some(DeliveryState::Transactional(state)) => match Transactions::id_of(state.id) {
                id if self.party.transactions.is_open(id) => {
                    (state.decode_outcome()?.and_then(outcome), Some(id))
                }
                // It can no longer commit, so this is what its rollback would have done.
                _ => (Some(Outcome::Failed), None),
            },
            state => (state.and_then(outcome), None),
        };
        if disposition.role == Role::Sender || (stated.is_none() && !disposition.settled) {
            return Ok(());
        }
        let (first, last) = (disposition.first, disposition.last);
        let mut settles_any = false;
        (session.deliveries).settle(first, last.unwrap_or(first), |id, tokens| {
            let End::Consumer(consumer) = &self.links[id].end else {
                // The peer has not yet heard that the link is closed.
                if let Some(transaction) = transaction {
                    engine.note_late_outcome(transaction);
                }
                return 0;
            };
            let outcome = stated.as_ref().unwrap_or(&consumer.default_outcome);
            let count = engine.settle(consumer.id, tokens, outcome, transaction);
            settles_any |= count > 0;
            count
        });
        if !disposition.settled {
            let answer = Disposition {
                role: Role::Sender,
                settled: true,
                state: (disposition.state).filter(|state| *state == DeliveryState::Accepted),
                ..*disposition
            };
            // Waiting answers are bounded by deliveries, since only news has to wait.
            match settles_any {
                true => (self.receipts).answer(engine, self.party.client, out, channel, &answer),
                false => write_frame(out, channel, &answer),
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn transfer(
        &mut self,
        engine: &mut Engine,
        out: &mut Vec<u8>,
        channel: u16,
        transfer: &Transfer<'_>,
        payload: Bytes,
    ) -> Result<(), Fault> {
        if transfer.more {
            self.limit_unfinished(engine, payload.len())?;
        }
        let session = session(&mut self.sessions, channel)?;
        if session.window.received() {
            write_frame(out, channel, &session.window.flow());
        }
        let id = link_id(session, transfer.handle)?;
        let link = &mut self.links[id];
        let transaction = match transfer.state {
            Some(_) => transaction_of(transfer)?,
            None => None,
        };
        let open = &mut self.party.transactions;
        let result = match &mut link.end {
            End::Producer(producer) => producer.transfer(
                engine,
                (open, transaction),
                (session, out),
                transfer,
                payload,
            ),
            End::Coordinator(coordinator) => {
                coordinator.transfer(engine, open, (session, out), transfer, &payload)
            }
            End::Detached => {
                transaction.inspect(|&id| open.spoil(engine, id));
                Ok(())
            }
            End::Consumer(_) => {
                let text = "a transfer came on a link that was attached to receive";
                return Err(Fault::new(condition::NOT_ALLOWED, text));
            }
        };
        match result {
            Ok(()) => {}
            Err(Failure::Link(fault)) => {
                if let End::Producer(producer) = &link.end {
                    producer.transaction().inspect(|&id| open.spoil(engine, id));
                }
                link.fail(engine, &mut self.party, session, out, &fault);
            }
            Err(Failure::Connection(fault)) => return Err(fault),
        }
        Ok(())
    }

    fn limit_unfinished(&mut self, engine: &Engine, more_bytes: usize) -> Result<(), Fault> {
        let bytes_max = UNFINISHED_MESSAGES_MAX * engine.limits().message_bytes_max;
        if self.unfinished_bytes > bytes_max {
            let each = self.links.values().map(|link| match &link.end {
                End::Producer(producer) => producer.unfinished_bytes(),
                End::Consumer(_) | End::Coordinator(_) | End::Detached => 0,
            });
            self.unfinished_bytes = each.sum();
        }
        if self.unfinished_bytes > bytes_max {
            let text = format_args!("unfinished messages take more than {bytes_max} bytes");
            return Err(Fault::new(condition::RESOURCE_LIMIT_EXCEEDED, text));
        }
        self.unfinished_bytes += more_bytes;
        Ok(())
    }
}

#[inline(never)]
fn transaction_of(transfer: &Transfer<'_>) -> Result<Option<TransactionId>, Fault> {
    Ok(match transfer.delivery_state()? {
        Some(DeliveryState::Transactional(state)) => Some(Transactions::id_of(state.id)),
        _ => None,
    })
}
