//! How a connection, a link or a send fails.

use std::fmt;
use std::time::Duration;

use crate::codec::amqp::{DecodeError, Error, condition};
use crate::protocol::amqp::join::JoinError;

/// Why the connection has ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error(transparent)]
    Join(#[from] JoinError),
    #[error("the broker broke the protocol: {0}")]
    Protocol(&'static str),
    #[error("the broker does not offer login by {wanted}, only {offered:?}; {remedy}")]
    Mechanism {
        wanted: &'static str,
        offered: Vec<String>,
        remedy: &'static str,
    },
    #[error("the broker refused the login; check the user name and password")]
    LoginRefused,
    #[error("the broker could not check the login, through a fault of its own")]
    LoginFailed,
    #[error("the broker has sent nothing for {0:.1?}")]
    Silent(Duration),
    #[error("the broker ended the session: {0}")]
    Ended(PeerError),
    #[error("the broker closed the connection: {0}")]
    Closed(PeerError),
}

impl ClientError {
    /// What to tell the peer, if it does not know already.
    pub(super) fn condition(&self) -> Option<&'static str> {
        match self {
            Self::Decode(error) => Some(error.condition()),
            Self::Join(error) => Some(error.condition()),
            Self::Protocol(_) => Some(condition::NOT_ALLOWED),
            Self::Silent(_) => Some(condition::RESOURCE_LIMIT_EXCEEDED),
            _ => None,
        }
    }
}

/// The peer's reason for a refusal, empty if it gave none. It displays without control characters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PeerError {
    pub condition: String,
    pub description: String,
}

impl From<Option<Error<'_>>> for PeerError {
    fn from(error: Option<Error<'_>>) -> Self {
        let error = error.unwrap_or_default();
        Self {
            condition: error.condition.0.to_owned(),
            description: error.description.unwrap_or_default().to_owned(),
        }
    }
}

impl fmt::Display for PeerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match (self.condition.as_str(), self.description.as_str()) {
            ("", "") => "no reason given".to_owned(),
            (condition, "") => condition.to_owned(),
            (condition, description) => format!("{description} ({condition})"),
        };
        text.chars().try_for_each(|character| match character {
            '"' | '\'' => write!(f, "{character}"),
            _ => write!(f, "{}", character.escape_debug()),
        })
    }
}

impl std::error::Error for PeerError {}

/// Why a message was not sent. The connection is unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    #[error("the broker has given no credit for another message")]
    Blocked,
    #[error("the link is not an attached sender")]
    Detached,
    #[error("a message of {got} bytes exceeds the broker's limit of {max}")]
    TooLarge { got: usize, max: u64 },
}
