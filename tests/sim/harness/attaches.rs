//! The frames by which a client asks for each kind of link.

use freshmq::codec::amqp::{Attach, Role, SenderSettleMode, Source, Symbols, Target, TargetKind};

pub fn sender(address: Option<&str>) -> Attach<'_> {
    let target = Target {
        address,
        ..Target::default()
    };
    Attach {
        role: Role::Sender,
        source: Some(Source::default()),
        target: Some(TargetKind::Node(target)),
        initial_delivery_count: Some(0),
        ..Attach::default()
    }
}

pub fn coordinator() -> Attach<'static> {
    Attach {
        target: Some(TargetKind::Coordinator(Default::default())),
        ..sender(None)
    }
}

/// Creates a temporary destination, which lasts as long as the link. JMS does it this way.
pub fn creator(capability: &str) -> Attach<'_> {
    let target = Target {
        dynamic: true,
        capabilities: Symbols::One(capability),
        ..Target::default()
    };
    Attach {
        target: Some(TargetKind::Node(target)),
        ..sender(None)
    }
}

pub fn receiver(address: &str, sender_settle_mode: SenderSettleMode) -> Attach<'_> {
    let source = Source {
        address: Some(address),
        ..Source::default()
    };
    Attach {
        role: Role::Receiver,
        sender_settle_mode,
        source: Some(source),
        target: Some(TargetKind::Node(Target::default())),
        ..Attach::default()
    }
}
