//! What a client asks of a destination about particular messages, apart from sending and consuming.

use std::sync::Arc;

use slotmap::SlotMap;

use super::access::Permit;
use super::context::{Context, Waiter};
use super::{
    ConsumerId, Engine, Envelope, ErrandId, Event, Lock, LockToken, Origin, Outcome, Owner,
    QueueId, Refusal, ShardId,
};
use crate::config::Right;
use crate::message::{Amendment, Message, Name, UnixMillis};

/// One that names several messages is done for all of them, or refused.
#[derive(Debug)]
pub enum Errand {
    Renew(Vec<LockToken>),
    Settle(Vec<LockToken>, Outcome, Option<Arc<Amendment>>),
    /// Copies of the messages from a sequence number on, whatever their state.
    Peek {
        from: u64,
        count: usize,
    },
    /// Deferred messages, either locked or removed.
    Fetch {
        sequences: Vec<u64>,
        locks: bool,
    },
    Schedule(Origin, Vec<Message>),
    /// Removes scheduled messages.
    Cancel(Vec<u64>),
}

#[derive(Debug)]
pub enum Answer {
    Done,
    Renewed(UnixMillis),
    Messages(Vec<Shown>),
    Sequences(Vec<u64>),
}

#[derive(Debug)]
pub struct Shown {
    pub message: Message,
    pub destination: Name,
    pub sequence: u64,
    pub failures: u32,
    pub standing: Standing,
    pub lock: Option<Lock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Active,
    Deferred,
    Scheduled,
}

/// Who an errand is for.
#[derive(Debug)]
pub enum Addressee {
    /// Created if need be, as a Service Bus entity.
    Entity(Name, Permit),
    Queue(QueueId),
}

pub type Answered = Result<Answer, Refusal>;

struct Pending {
    owner: Owner,
    /// Whether its effect must be on disk before the owner hears of it.
    is_kept: bool,
    answer: Option<Answered>,
}

/// Those that this shard's clients have sent.
#[derive(Default)]
pub struct Errands(SlotMap<ErrandId, Pending>);

impl Errands {
    fn add(&mut self, owner: Owner, errand: &Errand) -> ErrandId {
        self.0.insert(Pending {
            owner,
            is_kept: !matches!(errand, Errand::Renew(_) | Errand::Peek { .. }),
            answer: None,
        })
    }

    pub fn answered(&mut self, cx: &mut Context, home: ShardId, id: ErrandId, answer: Answered) {
        let Some(pending) = self.0.get_mut(id) else {
            return;
        };
        if pending.is_kept && answer.is_ok() {
            let (lane, event) = (cx.kept_lane(), Event::Answered(id));
            cx.asked.touch(home);
            cx.asked.join(lane, Waiter::Owner(pending.owner, event));
        } else {
            cx.tell(pending.owner, Event::Answered(id));
        }
        pending.answer = Some(answer);
    }
}

impl Engine {
    /// Comes before a Service Bus client's producer or consumer. A refusal is told as `Closed`.
    pub fn create_entity(&mut self, owner: Owner, name: Name, right: Right) {
        let permit = self.cx.permit(owner, right, (None, &name));
        let home = self.cx.home_of(None, &name);
        (self.cx).ask(
            home,
            Envelope::CreateEntity {
                owner,
                name,
                may_be_topic: right == Right::Send,
                permit,
            },
        );
    }
}

/// Each errand is answered by `Answered`, and must be ended by `take_answer`.
impl Engine {
    pub fn ask_entity(&mut self, owner: Owner, name: Name, errand: Errand) -> ErrandId {
        let (id, home) = (
            self.errands.add(owner, &errand),
            self.cx.home_of(None, &name),
        );
        let right = match errand {
            Errand::Schedule(..) | Errand::Cancel(_) => Right::Send,
            Errand::Renew(_) | Errand::Settle(..) | Errand::Peek { .. } | Errand::Fetch { .. } => {
                Right::Consume
            }
        };
        let permit = self.cx.permit(owner, right, (None, &name));
        let errand = Box::new((Addressee::Entity(name, permit), errand));
        self.cx.ask(home, Envelope::Errand(id, errand));
        id
    }

    /// Asks the queue or named subscription that a consumer reads.
    pub fn ask_source(&mut self, owner: Owner, consumer: ConsumerId, errand: Errand) -> ErrandId {
        let (id, cx) = (self.errands.add(owner, &errand), &mut self.cx);
        match self.consumers.queue_of(consumer) {
            Some((home, queue)) => cx.ask(
                home,
                Envelope::Errand(id, Box::new((Addressee::Queue(queue), errand))),
            ),
            None => self
                .errands
                .answered(cx, cx.shard, id, Err(Refusal::Deleted)),
        }
        id
    }

    /// An owner that is leaving need not wait for the answer.
    pub fn take_answer(&mut self, id: ErrandId) -> Option<Answered> {
        self.errands.0.remove(id)?.answer
    }
}
