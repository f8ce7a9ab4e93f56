//! What becomes of each part of a config file, and why a file is refused.

use std::path::PathBuf;
use std::{fmt, io};

use super::without_controls;

/// Something that the operator should know about one line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    pub file: PathBuf,
    /// Counts from 1.
    pub line: usize,
    /// One line, with any control character escaped.
    pub text: String,
    pub verdict: Verdict,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.to_string_lossy();
        write!(
            f,
            "{}:{}: {}",
            without_controls(&file),
            self.line,
            self.text
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Applied,
    /// Applied, with a remark: a misspelling, an equivalent or a difference.
    Adjusted,
    NotNeeded,
    /// The note states the consequence.
    Unsupported,
    /// A mistake or a contradiction.
    Refused,
    /// A security setting that cannot be honoured.
    Security,
}

impl Verdict {
    pub fn stops_start_up(self) -> bool {
        matches!(self, Self::Refused | Self::Security)
    }

    /// Whether the broker starts, but may not do what the file's writer expects.
    pub fn is_warning(self) -> bool {
        matches!(self, Self::Adjusted | Self::Unsupported)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Applied => "applied",
            Self::Adjusted => "adjusted",
            Self::NotNeeded => "not needed",
            Self::Unsupported => "unsupported",
            Self::Refused => "refused",
            Self::Security => "security",
        })
    }
}

/// Why the broker cannot start on a file.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{}: cannot read the config file: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{}: the file is over {bytes_max} bytes, too large to be a config", file.display())]
    TooLarge { file: PathBuf, bytes_max: usize },
    /// Nothing after it could be read.
    #[error("{0}")]
    Mistake(Note),
    /// Every note that stops start-up.
    #[error("{}", .0.iter().map(Note::to_string).collect::<Vec<_>>().join("\n"))]
    Refused(Vec<Note>),
}
