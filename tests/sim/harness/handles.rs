//! The rings of an embedding program's handles.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use freshmq::engine::{Route, Selection};
use freshmq::message::{Kind, Name, Pattern};
use freshmq::ring::{Doorbell, Inbox, Sender, channel};
use freshmq::shard::{Delivered, Flow, Item, Origin, Request, Status, Target};

use super::{PUBLISHERS, SUBSCRIBERS, Sim};

impl Sim {
    /// An embedding program's subscriber: its ring, and what it drops in order to leave.
    pub fn embedded_subscriber(
        &mut self,
        topic: &str,
        credit: usize,
    ) -> (Inbox<Delivered>, Inbox<()>) {
        let core = &mut self.cores[SUBSCRIBERS];
        let (ring, far) = Inbox::new(credit, core.doorbell.ringer());
        let (handle, answers) = Inbox::new(1, core.doorbell.ringer());
        let (name, kind) = (Pattern::new(topic).unwrap(), Some(Kind::Topic));
        let (route, filter) = (Route { name, kind }, Default::default());
        let flow = Flow::Out(
            Selection { route, filter },
            Default::default(),
            Target::Ring(far),
        );
        let ended = Arc::default();
        let status = Status { answers, ended };
        core.shard.open(Request { flow, status });
        core.awake.0.store(true, Relaxed);
        self.run();
        (ring, handle)
    }

    /// An embedding program's publisher: its ring, and what it drops in order to leave.
    pub fn embedded_publisher(
        &mut self,
        queue: &str,
        capacity: usize,
    ) -> (Sender<Item>, Inbox<()>) {
        let core = &mut self.cores[PUBLISHERS];
        let (ring, far) = channel(
            capacity,
            Doorbell::default().ringer(),
            core.doorbell.ringer(),
        );
        let (handle, answers) = Inbox::new(1, core.doorbell.ringer());
        let route = Route {
            name: Name::new(queue).unwrap(),
            kind: Some(Kind::Queue),
        };
        let flow = Flow::In(route, Origin::Ring(far), Arc::default());
        let ended = Arc::default();
        let status = Status { answers, ended };
        core.shard.open(Request { flow, status });
        core.awake.0.store(true, Relaxed);
        self.run();
        (ring, handle)
    }
}
