//! The text of a config file, and the line of each of its parts.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::{ConfigError, Origin, Verdict, decode};

const FILE_BYTES_MAX: usize = 4 << 20;

pub(super) fn read_file(path: &Path) -> Result<String, ConfigError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| ConfigError::Unreadable {
            file: path.to_owned(),
            cause,
        })?;
    if bytes.len() > FILE_BYTES_MAX {
        return Err(ConfigError::TooLarge {
            file: path.to_owned(),
            bytes_max: FILE_BYTES_MAX,
        });
    }
    decode(&bytes).map_err(|cause| {
        let at = Origin::line_of(path, cause.line);
        ConfigError::Mistake(at.note(Verdict::Refused, cause.to_string()))
    })
}

pub(super) struct Source<'a> {
    pub file: Arc<Path>,
    /// Starts at the first character that is not blank, because XML allows nothing before its
    /// declaration. Offsets count from there.
    pub text: &'a str,
    first_line: usize,
    line_ends: Vec<usize>,
}

impl<'a> Source<'a> {
    pub fn new(file: &Path, whole: &'a str) -> Self {
        let text = whole.trim_start();
        Self {
            file: file.into(),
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

    pub fn origin(&self, offset: usize, name: &str) -> Origin {
        Origin {
            file: self.file.clone(),
            line: self.line(offset),
            name: name.to_owned(),
        }
    }

    pub fn mistake(&self, offset: usize, text: impl AsRef<str>) -> ConfigError {
        ConfigError::Mistake(self.origin(offset, "").note(Verdict::Refused, text))
    }
}
