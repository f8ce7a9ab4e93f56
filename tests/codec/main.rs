//! Each codec against an independent one and against damaged input, and messages between them.

mod damage;
mod forms;
mod frames;
mod messages;
mod openwire;
#[path = "../support/size.rs"]
mod size;
mod stomp;
mod values;

use freshmq::codec::amqp::{Value, Writer};

fn encoded(value: Value<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    Writer::new(&mut out).value(value);
    out
}
