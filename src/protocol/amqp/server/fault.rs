//! Why a connection, link or message is refused, as the client is told it.

use std::fmt;

use crate::codec::amqp::{DecodeError, Error, condition};
use crate::engine::Refusal;

/// Keeps any frame with an error within the 512 bytes that every peer accepts.
const DESCRIPTION_BYTES_MAX: usize = 400;

/// A client's own words are quoted with `{:?}`, so that the description is safe to log.
#[derive(Debug)]
pub struct Fault {
    condition: &'static str,
    description: String,
}

impl Fault {
    #[cold]
    pub fn new(condition: &'static str, description: impl fmt::Display) -> Self {
        let mut description = description.to_string();
        description.truncate(description.floor_char_boundary(DESCRIPTION_BYTES_MAX));
        Self {
            condition,
            description,
        }
    }

    pub fn unsupported(what: &str) -> Self {
        let description = format_args!("freshmq does not support {what}");
        Self::new(condition::NOT_IMPLEMENTED, description)
    }

    pub fn description(&self) -> &str {
        &self.description
    }

    pub fn error(&self) -> Option<Error<'_>> {
        Some(Error::new(self.condition, &self.description))
    }
}

impl From<DecodeError> for Fault {
    fn from(error: DecodeError) -> Self {
        Self::new(error.condition(), error)
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let condition = match refusal {
            Refusal::Queue => condition::NOT_IMPLEMENTED,
            Refusal::TopicsMax(_)
            | Refusal::MatchesMax(_)
            | Refusal::KeysMax(_)
            | Refusal::KeyBytesMax(_) => condition::RESOURCE_LIMIT_EXCEEDED,
        };
        Self::new(condition, refusal)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.description, self.condition)
    }
}
