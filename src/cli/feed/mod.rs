//! A recorded feed: a CSV file with a header row, checked whole before any of it is sent.

mod pace;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord};

pub use self::pace::{Pace, Schedule, Speed, Unit};
use super::text_file;

const DELIMITERS: [u8; 4] = *b",;\t|";

#[derive(Debug)]
pub struct Feed {
    /// The file's name, for messages.
    name: String,
    text: String,
    delimiter: u8,
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub struct Row {
    /// One for each column, exactly as written.
    pub values: StringRecord,
    span: Range<usize>,
}

impl Feed {
    /// Without a `delimiter`, takes the one that the header uses.
    pub fn read(path: &Path, delimiter: Option<u8>) -> Result<Self> {
        let text = text_file::read(path)?;
        let mut feed = Self {
            name: path.display().to_string(),
            text,
            delimiter: b',',
            columns: Vec::new(),
            rows: Vec::new(),
        };
        feed.delimiter = delimiter.map_or_else(|| feed.find_delimiter(), Ok)?;

        let mut rows = split(&feed.text, feed.delimiter).collect::<Result<Vec<_>, _>>()?;
        ensure!(
            rows.len() >= 2,
            "{} has nothing to send; it needs a header that names the columns, then rows",
            feed.name
        );
        drop_empty_last_columns(&mut rows);
        let header = rows.remove(0);
        feed.columns = header
            .values
            .iter()
            .map(|name| name.trim().to_owned())
            .collect();
        feed.check_header(&header)?;
        rows.iter()
            .try_for_each(|row| feed.check_row(row, &header))?;
        feed.rows = rows;
        Ok(feed)
    }

    /// The row as the file has it, without its line ending.
    pub fn text_of(&self, row: &Row) -> &str {
        &self.text[row.span.clone()]
    }

    /// Each row's value in `column`, without spaces around it.
    pub fn keys(&self, column: &str) -> Result<Vec<&str>> {
        let index = (self.column(column))
            .map_err(|error| anyhow!("{error}; name the keys' column with --key-column"))?;
        let keys = self.rows.iter().map(|row| match row.values[index].trim() {
            "" => bail!(
                "{}: the key in {column:?} is empty; fill it in or remove the row",
                self.place(row.span.start)
            ),
            key => Ok(key),
        });
        keys.collect()
    }

    fn column(&self, wanted: &str) -> Result<usize> {
        let columns = || self.columns.iter();
        let found = (columns().position(|column| column == wanted))
            .or_else(|| columns().position(|column| column.eq_ignore_ascii_case(wanted)));
        found.with_context(|| {
            let (name, columns) = (&self.name, self.columns.join(", "));
            format!("{name} has no column {wanted:?}; it has {columns}")
        })
    }

    /// Points at the first value with spaces around it. As a key, it differs from the bare value.
    pub fn padding_note(&self) -> Option<String> {
        self.rows.iter().find_map(|row| {
            let value = row.values.iter().find(|value| value.trim() != *value)?;
            let place = self.place(row.span.start);
            Some(format!(
                "{place}: {value:?} has spaces around it; values are sent as written"
            ))
        })
    }

    /// `file:line`. Only a message needs the line, so it is counted here and not for each row.
    fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.name, self.line(offset))
    }

    fn line(&self, offset: usize) -> usize {
        let before = &self.text[..offset];
        1 + before
            .matches('\n')
            .count()
            .max(before.matches('\r').count())
    }

    fn find_delimiter(&self) -> Result<u8> {
        // The first line that has any, so that a title cannot pass for a header of one column.
        let Some(first) = self
            .text
            .bytes()
            .position(|byte| DELIMITERS.contains(&byte))
        else {
            return Ok(b',');
        };
        let start = self.text[..first]
            .rfind(['\n', '\r'])
            .map_or(0, |end| end + 1);
        let line = self.text[start..]
            .split(['\n', '\r'])
            .next()
            .unwrap_or_default();
        let unquoted: String = line.split('"').step_by(2).collect();
        let mut used = DELIMITERS
            .into_iter()
            .filter(|byte| unquoted.as_bytes().contains(byte));
        match (used.next(), used.next()) {
            (Some(one), Some(other)) => bail!(
                "{}: both {:?} and {:?} could separate the columns; choose one with --delimiter",
                self.place(start),
                char::from(one),
                char::from(other)
            ),
            (only, _) => Ok(only.unwrap_or(b',')),
        }
    }

    fn check_header(&self, header: &Row) -> Result<()> {
        for (index, name) in self.columns.iter().enumerate() {
            let cause = if name.is_empty() {
                format!(
                    "column {} has no name; name or remove it, and remove any title above the header",
                    index + 1
                )
            } else if name.parse::<f64>().is_ok_and(f64::is_finite) {
                format!("{name:?} is a number, not a column's name; add a header as the first row")
            } else if self.columns[..index].contains(name) {
                format!("two columns are named {name:?}; rename one")
            } else if name.contains(char::is_control) {
                format!("the column name {name:?} has a control character; remove it")
            } else {
                continue;
            };
            bail!("{}: {cause}", self.place(header.span.start));
        }
        Ok(())
    }

    fn check_row(&self, row: &Row, header: &Row) -> Result<()> {
        let (text, found, wanted) = (self.text_of(row), row.values.len(), self.columns.len());
        let cause = if text.contains(['\n', '\r']) && text.matches('"').count() % 2 == 1 {
            "a quote is opened and never closed".to_owned()
        } else if found != wanted {
            let remedy = if found > wanted {
                "quote a value that holds the delimiter, and remove any title above the header"
            } else {
                "complete the row or remove it"
            };
            let line = self.line(header.span.start);
            format!(
                "the columns do not add up: the header on line {line} has {wanted}, but this row has {found}; {remedy}"
            )
        } else if row.values == header.values {
            "the header is repeated here; remove it".to_owned()
        } else {
            return Ok(());
        };
        bail!("{}: {cause}", self.place(row.span.start))
    }
}

/// Reads the value of `--delimiter`.
pub fn delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => bail!("give one ASCII character that is not a quote, or `tab`"),
    }
}

/// Some programs end every line with a delimiter.
fn drop_empty_last_columns(rows: &mut [Row]) {
    for index in (1..rows[0].values.len()).rev() {
        let ends_empty = |row: &Row| row.values.len() == index + 1 && row.values[index].is_empty();
        if !rows.iter().all(ends_empty) {
            break;
        }
        rows.iter_mut().for_each(|row| row.values.truncate(index));
    }
}

/// The rows that are not blank. A spreadsheet saves a blank row as bare delimiters.
fn split(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<Row>> {
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut values = StringRecord::new();
    std::iter::from_fn(move || {
        loop {
            let start = reader.position().byte() as usize;
            match reader.read_record(&mut values) {
                Ok(false) => return None,
                Ok(true) if values.as_slice().trim().is_empty() => {}
                Ok(true) => {
                    let end = reader.position().byte() as usize;
                    let written = text[start..end].trim_start_matches(['\n', '\r']);
                    let start = end - written.len();
                    let span = start..start + written.trim_end_matches(['\n', '\r']).len();
                    return Some(Ok(Row {
                        values: values.clone(),
                        span,
                    }));
                }
                Err(error) => return Some(Err(error)),
            }
        }
    })
}
