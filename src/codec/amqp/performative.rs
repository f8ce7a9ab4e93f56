//! The bodies of AMQP frames (2.7). Transfer, the hot one, has its own module.

use super::composite::{Field, choice, composite, descriptor_of};
use super::{
    DecodeError, DeliveryState, Error, Fields, Reader, Source, Symbols, TargetKind, Transfer,
    Value, descriptor,
};

#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "boxing would allocate on decode")]
pub enum Performative<'a> {
    Open(Open<'a>),
    Begin(Begin<'a>),
    Attach(Attach<'a>),
    Flow(Flow<'a>),
    Transfer(Transfer<'a>),
    Disposition(Disposition<'a>),
    Detach(Detach<'a>),
    End(End<'a>),
    Close(Close<'a>),
}

impl<'a> Performative<'a> {
    /// Decodes the body of a frame that is not empty, and returns the payload after it too.
    /// On a hot path, try [`Transfer::decode_usual`] first.
    pub fn decode(body: &'a [u8]) -> Result<(Self, &'a [u8]), DecodeError> {
        let field = "the frame's body";
        let mut reader = Reader::new(body);
        let value = reader.value()?;
        let performative = match descriptor_of(value, field)? {
            Some(descriptor::OPEN) => Self::Open(Field::from_value(value, field)?),
            Some(descriptor::BEGIN) => Self::Begin(Field::from_value(value, field)?),
            Some(descriptor::ATTACH) => Self::Attach(Field::from_value(value, field)?),
            Some(descriptor::FLOW) => Self::Flow(Field::from_value(value, field)?),
            Some(descriptor::TRANSFER) => Self::Transfer(Field::from_value(value, field)?),
            Some(descriptor::DISPOSITION) => Self::Disposition(Field::from_value(value, field)?),
            Some(descriptor::DETACH) => Self::Detach(Field::from_value(value, field)?),
            Some(descriptor::END) => Self::End(Field::from_value(value, field)?),
            Some(descriptor::CLOSE) => Self::Close(Field::from_value(value, field)?),
            _ => return Err(DecodeError::WrongDescriptor { field }),
        };
        Ok((performative, reader.rest()))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Open(_) => "open",
            Self::Begin(_) => "begin",
            Self::Attach(_) => "attach",
            Self::Flow(_) => "flow",
            Self::Transfer(_) => "transfer",
            Self::Disposition(_) => "disposition",
            Self::Detach(_) => "detach",
            Self::End(_) => "end",
            Self::Close(_) => "close",
        }
    }
}

composite! {
    /// Opens a connection (2.7.1).
    Open<'a> = OPEN, "open" {
        container_id: &'a str,
        hostname: Option<&'a str>,
        frame_bytes_max: u32 = u32::MAX,
        channel_max: u16 = u16::MAX,
        /// Zero, like `None`, means that the sender never times out.
        idle_timeout_ms: Option<u32>,
        outgoing_locales: Symbols<'a>,
        incoming_locales: Symbols<'a>,
        offered_capabilities: Symbols<'a>,
        desired_capabilities: Symbols<'a>,
        properties: Fields<'a>,
    }
}

composite! {
    /// Begins a session (2.7.2).
    Begin<'a> = BEGIN, "begin" {
        remote_channel: Option<u16>,
        next_outgoing_id: u32,
        incoming_window: u32,
        outgoing_window: u32,
        handle_max: u32 = u32::MAX,
        offered_capabilities: Symbols<'a>,
        desired_capabilities: Symbols<'a>,
        properties: Fields<'a>,
    }
}

composite! {
    /// Attaches a link (2.7.3).
    Attach<'a> = ATTACH, "attach" {
        name: &'a str,
        handle: u32,
        role: Role,
        sender_settle_mode: SenderSettleMode = SenderSettleMode::Mixed,
        receiver_settle_mode: ReceiverSettleMode = ReceiverSettleMode::First,
        source: Option<Source<'a>>,
        target: Option<TargetKind<'a>>,
        unsettled: Value<'a>,
        incomplete_unsettled: bool = false,
        initial_delivery_count: Option<u32>,
        /// Zero, like `None`, means no limit.
        message_bytes_max: Option<u64>,
        offered_capabilities: Symbols<'a>,
        desired_capabilities: Symbols<'a>,
        properties: Fields<'a>,
    }
}

composite! {
    /// Updates a session's windows, and a link's credit if it has a handle (2.7.4).
    Flow<'a> = FLOW, "flow" {
        next_incoming_id: Option<u32>,
        incoming_window: u32,
        next_outgoing_id: u32,
        outgoing_window: u32,
        handle: Option<u32>,
        delivery_count: Option<u32>,
        link_credit: Option<u32>,
        available: Option<u32>,
        drain: bool = false,
        echo: bool = false,
        properties: Fields<'a>,
    }
}

composite! {
    /// Reports the state of a range of deliveries, which may span links and wrap (2.7.6).
    Disposition<'a> = DISPOSITION, "disposition" {
        role: Role,
        first: u32,
        last: Option<u32>,
        settled: bool = false,
        state: Option<DeliveryState<'a>>,
        batchable: bool = false,
    }
}

composite! {
    /// Detaches a link (2.7.7).
    Detach<'a> = DETACH, "detach" {
        handle: u32,
        closed: bool = false,
        error: Option<Error<'a>>,
    }
}

composite! {
    /// Ends a session (2.7.8).
    End<'a> = END, "end" {
        error: Option<Error<'a>>,
    }
}

composite! {
    /// Closes a connection (2.7.9).
    Close<'a> = CLOSE, "close" {
        error: Option<Error<'a>>,
    }
}

choice! {
    /// Which end of a link wrote a frame (2.8.1).
    Role: bool {
        Sender = false,
        Receiver = true,
    }
}

choice! {
    /// Whether a link's transfers are settled when sent (2.8.2).
    SenderSettleMode: u8 {
        Mixed = 2,
        Unsettled = 0,
        Settled = 1,
    }
}

choice! {
    /// Whether the receiver settles at once, or only after the sender has (2.8.3).
    ReceiverSettleMode: u8 {
        First = 0,
        Second = 1,
    }
}
