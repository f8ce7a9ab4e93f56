//! What can go wrong.

use super::Message;
use crate::shard::Ended;

/// Why a broker did not start, or why a handle cannot be opened or has ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, a config file or a name is wrong. The text says which, and the remedy.
    #[error("{0}")]
    Invalid(String),
    /// The system refused a listener, a thread or the I/O driver.
    #[error("{0}")]
    Start(String),
    /// A limit of the broker was reached. The text names the setting.
    #[error("{0}")]
    Limit(String),
    /// The broker has been shut down.
    #[error("the broker has been shut down")]
    Shutdown,
    /// The handle's function or waker panicked on its shard, and is not called again.
    #[error("the program's own code panicked on a shard")]
    Panicked,
    /// The call would have waited on a shard's own thread, where that could never end.
    #[error("this call waits for a shard, so it cannot be made on a shard's thread")]
    OnShard,
}

impl From<Option<&Ended>> for Error {
    fn from(ended: Option<&Ended>) -> Self {
        match ended {
            Some(Ended::Refused(refusal)) => Self::Limit(refusal.to_string()),
            Some(Ended::Panicked) => Self::Panicked,
            Some(Ended::Finished) | None => Self::Shutdown,
        }
    }
}

/// A message that was not published, handed back.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// There is no room now. There will be as soon as the shards catch up.
    #[error("the publisher's ring is full")]
    Full(Message),
    /// Trying again will not help.
    #[error("{1}")]
    Failed(Message, Error),
}

impl PublishError {
    /// The message, unchanged.
    pub fn into_message(self) -> Message {
        match self {
            Self::Full(message) | Self::Failed(message, _) => message,
        }
    }
}
