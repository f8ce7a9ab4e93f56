//! The text of a config file, and remarks that point at its lines.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why the broker cannot start on a file.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{}: cannot read the config file: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{}: the file is over {bytes_max} bytes, too large to be a config", file.display())]
    TooLarge { file: PathBuf, bytes_max: usize },
    #[error("{0}")]
    Mistake(Note),
}

/// Something that the operator should know about one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub file: PathBuf,
    /// Counts from 1.
    pub line: usize,
    pub text: String,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file.display(), self.line, self.text)
    }
}

pub(super) struct Source<'a> {
    pub file: &'a Path,
    /// Starts at the first character that is not blank, because XML allows nothing before its
    /// declaration. Offsets count from there.
    pub text: &'a str,
    first_line: usize,
    line_ends: Vec<usize>,
}

impl<'a> Source<'a> {
    pub fn new(file: &'a Path, whole: &'a str) -> Self {
        let text = whole.trim_start();
        Self {
            file,
            text,
            first_line: 1 + whole[..whole.len() - text.len()].matches('\n').count(),
            line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        }
    }

    pub fn line(&self, offset: usize) -> usize {
        self.first_line + self.line_ends.partition_point(|&end| end < offset)
    }

    /// The offset of a row of `text`, counting rows from 1.
    pub fn row_start(&self, row: usize) -> usize {
        let previous = self
            .line_ends
            .iter()
            .take(row.saturating_sub(1))
            .next_back();
        previous.map_or(0, |end| end + 1)
    }

    pub fn note(&self, offset: usize, text: impl Into<String>) -> Note {
        Note {
            file: self.file.to_owned(),
            line: self.line(offset),
            text: text.into(),
        }
    }

    pub fn mistake(&self, offset: usize, text: impl Into<String>) -> ConfigError {
        ConfigError::Mistake(self.note(offset, text))
    }
}
