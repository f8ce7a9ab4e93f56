//! Why a selector is refused, and where.

use std::fmt;

use super::expression::Type;
use super::like::STRETCH_CHARS_MAX;
use super::{DEPTH_MAX, TEXT_BYTES_MAX};

/// The error goes into a frame and a log, so it quotes little of the client's text.
const EXCERPT_CHARS_MAX: usize = 20;

/// A text that is not a selector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SelectorError {
    cause: Cause,
    place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Whole,
    /// The first character is number 1.
    Character {
        number: usize,
        excerpt: Box<str>,
    },
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("the selector has {bytes} bytes, and the limit is {TEXT_BYTES_MAX}")]
    TooLong { bytes: usize },
    #[error("parentheses, NOTs and signs are nested more than {DEPTH_MAX} deep")]
    TooDeep,
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("expected {wanted} but found {found}")]
    WrongType { wanted: Type, found: Type },
    #[error("a quote is never closed")]
    OpenQuote,
    #[error("a number is malformed")]
    MalformedNumber,
    #[error("a number is out of range")]
    NumberOutOfRange,
    #[error("NULL is not a value; write IS NULL or IS NOT NULL")]
    NullAsValue,
    #[error("!= is not an operator; write <>")]
    BangEquals,
    #[error("between two % the pattern has a _ and more than {STRETCH_CHARS_MAX} characters")]
    StretchTooLong,
}

/// An error that does not know the text yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fault {
    cause: Cause,
    offset: usize,
}

impl Cause {
    pub(super) fn at(self, offset: usize) -> Fault {
        Fault {
            cause: self,
            offset,
        }
    }
}

impl Fault {
    pub(super) fn locate(self, text: &str) -> SelectorError {
        let place = match text.split_at(self.offset) {
            (_, "") => Place::End,
            (before, rest) => Place::Character {
                number: before.chars().count() + 1,
                excerpt: rest.chars().take(EXCERPT_CHARS_MAX).collect(),
            },
        };
        SelectorError {
            cause: self.cause,
            place,
        }
    }
}

impl SelectorError {
    pub(super) fn whole(cause: Cause) -> Self {
        Self {
            cause,
            place: Place::Whole,
        }
    }
}

impl fmt::Display for SelectorError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Whole => {}
            Place::Character { number, excerpt } => {
                write!(out, "at character {number} of the selector ({excerpt:?}): ")?;
            }
            Place::End => out.write_str("at the end of the selector: ")?,
        }
        self.cause.fmt(out)
    }
}

impl std::error::Error for SelectorError {}
