//! Reads a Java properties file.

use std::collections::BTreeMap;
use std::path::Path;

use java_properties::{LineContent, PropertiesIter};

use crate::config::source::read_file;
use crate::config::{ConfigError, Origin, Verdict};

pub type Properties = BTreeMap<String, (Origin, String)>;

/// Of two with the same key the last holds, as in Java.
pub fn read(path: &Path) -> Result<Properties, ConfigError> {
    let (text, mut pairs) = (read_file(path)?, Properties::new());
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        let line = line.map_err(|error| {
            let at = Origin::line_of(path, error.line_number().unwrap_or(1));
            let text = "this line has a malformed `\\u`; write a backslash as `\\\\`";
            ConfigError::Mistake(at.note(Verdict::Refused, text))
        })?;
        let at = Origin::line_of(path, line.line_number());
        if let LineContent::KVPair(key, value) = line.consume_content() {
            pairs.insert(key, (at, value));
        }
    }
    Ok(pairs)
}
