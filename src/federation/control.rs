//! What two freshmq brokers say to each other beside messages. Each is JSON in the body of a
//! message, on an AMQP link that each side attaches to the address `$link`.

use serde::{Deserialize, Serialize};

use crate::codec::amqp::{self, Body};
use crate::config::Threshold;
use crate::engine::{Advert, Scope};
use crate::message::{BrokerId, Kind, Pattern};

pub const ADDRESS: &str = "$link";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Control {
    /// The first, from the broker whose config has the link.
    Hello(Hello),
    /// Its answer, with the threshold that holds.
    Welcome {
        broker: BrokerId,
        threshold: Threshold,
    },
    /// The first that is not `is_partial` completes what the sender has to say for now.
    Adverts {
        adverts: Vec<Advert>,
        is_partial: bool,
    },
    /// A destination's messages need so many more milliseconds once they have arrived, and perhaps
    /// only so many a second can go on.
    Rest(Kind, Pattern, u32, Option<u32>),
    /// Its name is short because it is sent many times a second.
    #[serde(rename = "p")]
    Progress(Progress),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub broker: BrokerId,
    pub name: String,
    /// Whether it will have the same id after a restart.
    pub is_lasting: bool,
    /// From it, and to it.
    pub scopes: [Scope; 2],
    pub prefetch: u32,
    pub threshold: Option<Threshold>,
}

/// In order: the sender's steady clock in µs; its wall clock in ms; how far it finds the receiver's
/// ahead of that; the first and the last transfer that has arrived since its last report, each as
/// its number and how many µs ago; and the number below which its own will never be sent again.
#[derive(Debug, Serialize, Deserialize)]
pub struct Progress(
    pub u64,
    pub u64,
    pub Option<i64>,
    pub Option<[(u64, u64); 2]>,
    pub u64,
);

impl Control {
    pub fn encode(&self) -> Vec<u8> {
        let (json, mut encoded) = (
            serde_json::to_vec(self).expect("it has no maps"),
            Vec::new(),
        );
        let body = Some(Body::Data(&json));
        amqp::Message {
            body,
            ..amqp::Message::default()
        }
        .write(&mut encoded);
        encoded
    }

    pub fn decode(message: &[u8]) -> Result<Self, String> {
        match amqp::bodies(message).next() {
            Some(Ok(Body::Data(json))) => {
                serde_json::from_slice(json).map_err(|cause| cause.to_string())
            }
            _ => Err("it has no data".to_owned()),
        }
    }
}
