//! What can go wrong.

use std::sync::Arc;
use std::{error, fmt, io};

use super::Message;
use crate::engine::Refusal;
use crate::runtime::Failure;
use crate::shard::{Ended, Refusals};

/// Why a broker did not start, why a handle cannot be opened or has ended, or why a call failed.
///
/// Decide by its [`kind`](Self::kind). Its text names the whole cause and any remedy, is for people,
/// and may change. Its [`source`](error::Error::source) is the [`io::Error`] that kept a broker from
/// starting, or the `Error` for which messages were [refused](ErrorKind::Refused).
///
/// ```
/// use freshmq::{Broker, ErrorKind};
///
/// let broker = Broker::builder().shards(1).start()?;
/// let error = broker.publisher("PRICES.*").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Invalid);
/// assert!(error.to_string().contains("wildcard"));
/// # Ok::<(), freshmq::Error>(())
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    /// `None` where the kind says it all, so that a full ring allocates nothing.
    detail: Option<Arc<Detail>>,
}

struct Detail {
    text: String,
    source: Option<Source>,
}

enum Source {
    System(io::Error),
    Refusals { count: u64, last: Error },
}

/// The kinds of [`Error`] that a program can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
// In a `Result` it lies over a word of a `Delivery`. Were it a byte, that word would be stored in
// pieces and loaded whole, which stalls the core for every message received.
#[repr(usize)]
pub enum ErrorKind {
    /// A setting, a config file, a name, a selector or a combination of options is wrong.
    Invalid,
    /// The system refused a listener, a thread or the I/O driver, or the store or a certificate
    /// cannot be read.
    Start,
    /// A limit of the broker was reached, or a policy has closed a slow consumer.
    Limit,
    /// The destination, subscription or deferred message does not exist and cannot be created, or
    /// has been deleted.
    NotFound,
    /// Another broker has the data directory. Or the subscription has a consumer, or its name is
    /// that of another kind of subscription.
    InUse,
    /// There is no room for the message now. There will be as soon as the shards catch up.
    Full,
    /// Messages that were published earlier did not enter their destination, and are gone. Each is
    /// [counted](Error::refused) once, and the publisher can go on.
    Refused,
    /// The delivery's consumer has ended, so the message has gone back and may come again.
    Closed,
    /// The delivery's lock ran out first, so the message has gone back and may come again.
    LockLost,
    /// A browser has been given every message that was waiting.
    EndOfBrowse,
    /// The broker has been shut down.
    Shutdown,
    /// The broker has stopped by itself, since its store has failed or one of its threads has
    /// panicked. It confirms nothing more.
    Failed,
    /// The handle's function or waker panicked on its shard, and is not called again.
    Panicked,
    /// The call would have waited on a shard's own thread, where that could never end.
    OnShard,
}

impl Error {
    /// What went wrong.
    #[inline]
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// How many messages were [refused](ErrorKind::Refused) since the last such error, or 0 for an
    /// error of another kind. The `source` is about the last of them.
    pub fn refused(&self) -> u64 {
        match self.origin() {
            Some(Source::Refusals { count, .. }) => *count,
            Some(Source::System(_)) | None => 0,
        }
    }

    /// For a kind that needs no text.
    #[inline]
    pub(super) fn of(kind: ErrorKind) -> Self {
        Self { kind, detail: None }
    }

    pub(super) fn new(kind: ErrorKind, text: impl ToString) -> Self {
        Self::detailed(kind, text.to_string(), None)
    }

    pub(super) fn invalid(text: impl ToString) -> Self {
        Self::new(ErrorKind::Invalid, text)
    }

    pub(super) fn of_system(kind: ErrorKind, text: String, cause: io::Error) -> Self {
        Self::detailed(kind, text, Some(Source::System(cause)))
    }

    #[cold]
    fn detailed(kind: ErrorKind, text: String, source: Option<Source>) -> Self {
        let detail = Some(Arc::new(Detail { text, source }));
        Self { kind, detail }
    }

    pub(super) fn of_refusal(refusal: Refusal) -> Self {
        use ErrorKind::{InUse, Invalid, Limit, NotFound};
        use Refusal::*;
        let kind = match refusal {
            LockLost => ErrorKind::LockLost,
            NotDeferred(_) | NotScheduled(_) | NoEntity => NotFound,
            NotDeclared | NoTemporary | NoSubscription | Deleted => NotFound,
            ClientIdInUse | SubscriptionInUse | SharingDiffers => InUse,
            Reconnected | Dismissed | TemporaryInUse => InUse,
            Forwarded | TopicNotQueue | QueueNotTopic | NothingRetained => Invalid,
            OptionMisplaced(_) | OptionForbidden(_) | OptionBeyondLimit(_) => Invalid,
            QueueWildcard | Reserved | NamedOnTemporary => Invalid,
            BadSend | LateOutcome | Repetitive => Invalid,
            // A handle has no login, and every right.
            WrongLogin | NoLogin | Revoked | SecondKey | Denied(_) => Invalid,
            LoginsMax | ConnectionsMax(..) | AnswerBytesMax(_) | Paged => Limit,
            TopicsMax(_) | QueuesMax(_) | MatchesMax(_) | KeysMax(_) | KeyBytesMax(_) => Limit,
            Full(_) | TooMany(_) | BrokerFull(_) | SlowSubscriber | Slow(_) | Disk => Limit,
            TooManyHeld | Unfinished(_) | Unread(_) | TransactionBytesMax(_) => Limit,
        };
        Self::new(kind, refusal)
    }

    #[cold]
    fn of_refusals((count, reason): (u64, Refusal)) -> Self {
        let last = Self::of_refusal(reason);
        let text = format!("{count} of the messages published earlier went nowhere: {last}");
        let source = Source::Refusals { count, last };
        Self::detailed(ErrorKind::Refused, text, Some(source))
    }

    /// Reports the refusals that have not been reported yet.
    #[inline]
    pub(super) fn check(refusals: &Refusals) -> Result<(), Self> {
        match refusals.is_empty() {
            true => Ok(()),
            false => refusals.take().map(Self::of_refusals).map_or(Ok(()), Err),
        }
    }

    pub(super) fn of_failure(failure: &Failure) -> Option<Self> {
        let text = format!("the broker has stopped, since {}", failure.get()?);
        Some(Self::new(ErrorKind::Failed, text))
    }

    /// Why a shard has closed a ring. Without an `ended`, the whole broker has stopped.
    #[cold]
    pub(super) fn of_end(ended: Option<&Ended>, failure: &Failure) -> Self {
        match ended.copied() {
            Some(Ended::Refused(refusal)) => Self::of_refusal(refusal),
            Some(Ended::Unreported(count, reason)) => Self::of_refusals((count, reason)),
            Some(Ended::Stale) => Self::of(ErrorKind::Closed),
            Some(Ended::Panicked) => Self::of(ErrorKind::Panicked),
            Some(Ended::Finished) | None => {
                Self::of_failure(failure).unwrap_or(Self::of(ErrorKind::Shutdown))
            }
        }
    }

    fn origin(&self) -> Option<&Source> {
        self.detail.as_ref()?.source.as_ref()
    }

    fn text(&self) -> &str {
        (self.detail.as_ref()).map_or(self.kind.text(), |detail| &detail.text)
    }
}

impl ErrorKind {
    fn text(self) -> &'static str {
        match self {
            Self::Invalid => "a setting or an argument is wrong",
            Self::Start => "the broker cannot start",
            Self::Limit => "a limit was reached",
            Self::NotFound => "it does not exist",
            Self::InUse => "it is in use",
            Self::Full => "there is no room for the message now; try again",
            Self::Refused => "messages that were published earlier went nowhere",
            Self::Closed => "the delivery's consumer has ended, so the message has gone back",
            Self::LockLost => "the delivery's lock has run out, so the message has gone back",
            Self::EndOfBrowse => "the browse has reached the end of the queue",
            Self::Shutdown => "the broker has been shut down",
            Self::Failed => "the broker has stopped",
            Self::Panicked => "the program's own code panicked on a shard",
            Self::OnShard => {
                "this call waits for a shard, so it cannot be made on a shard's thread"
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.kind)
            .field("text", &self.text())
            .finish()
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(match self.origin()? {
            Source::System(cause) => cause,
            Source::Refusals { last, .. } => last,
        })
    }
}

/// An [`Error`], with the message that it kept from being published. `?` turns it into the error
/// alone.
///
/// Trying again helps only after [`Full`](ErrorKind::Full), and after
/// [`Refused`](ErrorKind::Refused), which is about earlier messages.
///
/// ```
/// use freshmq::{ErrorKind, Message};
/// # let broker = freshmq::Broker::builder().shards(1).start()?;
///
/// let mut publisher = broker.publisher("PRICES")?;
/// match publisher.try_publish(Message::text("1.0842")) {
///     Err(error) if error.kind() == ErrorKind::Full => publisher.publish(error.into_message())?,
///     result => result?,
/// }
/// # Ok::<(), freshmq::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PublishError {
    message: Message,
    error: Error,
}

impl PublishError {
    #[inline]
    pub(super) fn new(message: Message, error: Error) -> Self {
        Self { message, error }
    }

    #[inline]
    pub(super) fn full(message: Message) -> Self {
        Self::new(message, Error::of(ErrorKind::Full))
    }

    /// The kind of its [`error`](Self::error).
    #[inline]
    pub fn kind(&self) -> ErrorKind {
        self.error.kind
    }

    /// Why the message was not published.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The message, unchanged.
    #[inline]
    pub fn into_message(self) -> Message {
        self.message
    }
}

impl From<PublishError> for Error {
    fn from(failure: PublishError) -> Self {
        failure.error
    }
}

impl fmt::Display for PublishError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.error.text())
    }
}

impl error::Error for PublishError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        self.error.source()
    }
}
