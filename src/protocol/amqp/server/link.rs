//! A link's life (2.6): attached once the engine has answered, and detached by either side.

use tracing::warn;

use super::consumer::Consumer;
use super::fault::Fault;
use super::producer::Producer;
use super::route;
use super::session::Session;
use crate::codec::amqp::{
    Attach, Detach, Fields, Filters, Role, Source, Symbol, Target, TargetKind, condition,
    write_frame,
};
use crate::engine::{ClientId, Engine, LinkId, Owner};

pub struct Link {
    pub channel: u16,
    handle: u32,
    pub end: End,
    /// Present until the peer's attach has been answered.
    answers: Option<Box<Answers>>,
}

/// What the peer's end of the link is.
pub enum End {
    Producer(Producer),
    Consumer(Consumer),
    /// We have detached, and ignore the link's frames until the peer does too.
    Detached,
}

/// Both possible attach frames, written while the peer's own is at hand.
struct Answers {
    accept: Vec<u8>,
    refuse: Vec<u8>,
    address: String,
}

impl Link {
    /// A fault ends the connection. A link that cannot be served is refused, which is no fault.
    pub fn attach(
        engine: &mut Engine,
        (client, id): (ClientId, LinkId),
        session: &mut Session,
        out: &mut Vec<u8>,
        (attach, frame_bytes_max): (&Attach<'_>, u32),
    ) -> Result<Self, Fault> {
        let answers = Answers::new(engine, session.channel, attach);
        if answers.accept.len() > frame_bytes_max as usize {
            let text = "the link's name and addresses do not fit in your max-frame-size";
            return Err(Fault::new(condition::FRAME_SIZE_TOO_SMALL, text));
        }
        let mut link = Self {
            channel: session.channel,
            handle: attach.handle,
            end: End::Detached,
            answers: Some(Box::new(answers)),
        };
        let owner = Owner::Link(client, id);
        let end = match attach.role {
            Role::Sender => route::of_target(attach.target.as_ref())
                .map(|route| End::Producer(Producer::new(engine, owner, route, attach))),
            Role::Receiver => route::of_source(attach.source.as_ref())
                .map(|route| End::Consumer(Consumer::new(engine, owner, route, attach))),
        };
        match end {
            Ok(end) => link.end = end,
            Err(fault) => link.fail(engine, id, session, out, &fault),
        }
        Ok(link)
    }

    pub fn is_answered(&self) -> bool {
        self.answers.is_none()
    }

    pub fn accept(&mut self, out: &mut Vec<u8>) {
        if let Some(answers) = self.answers.take() {
            out.extend_from_slice(&answers.accept);
        }
    }

    /// Detaches from our side.
    pub fn fail(
        &mut self,
        engine: &mut Engine,
        id: LinkId,
        session: &mut Session,
        out: &mut Vec<u8>,
        fault: &Fault,
    ) {
        match (self.answers.take(), &self.end) {
            (Some(answers), _) => {
                out.extend_from_slice(&answers.refuse);
                warn!(address = answers.address, "refusing a link: {fault}");
            }
            (None, End::Consumer(consumer)) => {
                let topic = consumer.pattern.as_str();
                warn!(topic, "closing a subscriber: {fault}");
            }
            (None, _) => warn!("closing a publisher: {fault}"),
        }
        let detach = Detach {
            handle: self.handle,
            closed: true,
            error: fault.error(),
        };
        write_frame(out, self.channel, &detach);
        session.forget(id, self.handle);
        self.release(engine);
    }

    /// The peer has detached.
    pub fn detach(&mut self, engine: &mut Engine, out: &mut Vec<u8>, closed: bool) {
        if !matches!(self.end, End::Detached) {
            self.accept(out);
            let (handle, error) = (self.handle, None);
            let detach = Detach {
                handle,
                closed,
                error,
            };
            write_frame(out, self.channel, &detach);
        }
        self.release(engine);
    }

    /// Gives up what the link has in the engine.
    pub fn release(&mut self, engine: &mut Engine) {
        match std::mem::replace(&mut self.end, End::Detached) {
            End::Producer(producer) => engine.close_producer(producer.id),
            End::Consumer(consumer) => {
                let last = engine.unsubscribe(consumer.subscription);
                if last.evicted > 0 {
                    warn!(
                        topic = consumer.pattern.as_str(),
                        entered = last.entered,
                        settled = last.settled,
                        evicted = last.evicted,
                        expired = last.expired,
                        discarded = last.discarded,
                        "a slow subscriber has left",
                    );
                }
            }
            End::Detached => {}
        }
    }
}

impl Answers {
    /// An answer echoes the peer's termini. A null in place of ours is a refusal (2.6.3).
    fn new(engine: &Engine, channel: u16, attach: &Attach<'_>) -> Self {
        let common = Attach {
            name: attach.name,
            handle: attach.handle,
            sender_settle_mode: attach.sender_settle_mode,
            receiver_settle_mode: attach.receiver_settle_mode,
            source: attach.source,
            target: attach.target,
            ..Attach::default()
        };
        let (accept, refuse, address);
        if attach.role == Role::Sender {
            let target = match attach.target {
                Some(TargetKind::Node(target)) => target,
                _ => Target::default(),
            };
            address = target.address;
            refuse = Attach {
                role: Role::Receiver,
                target: None,
                ..common
            };
            accept = Attach {
                target: Some(TargetKind::Node(target)),
                message_bytes_max: Some(engine.limits().message_bytes_max as u64),
                ..refuse
            };
        } else {
            let source = Source {
                distribution_mode: Some(Symbol("copy")),
                filters: Filters(Fields::default()),
                ..attach.source.unwrap_or_default()
            };
            address = source.address;
            refuse = Attach {
                role: Role::Sender,
                source: None,
                initial_delivery_count: Some(0),
                ..common
            };
            accept = Attach {
                source: Some(source),
                ..refuse
            };
        }
        let [accept, refuse] = [accept, refuse].map(|answer| {
            let mut frame = Vec::new();
            write_frame(&mut frame, channel, &answer);
            frame
        });
        let address = address.unwrap_or_default().chars().take(256).collect();
        Self {
            accept,
            refuse,
            address,
        }
    }
}
