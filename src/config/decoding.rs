//! Turns the bytes of a file that a user has saved into text.

#[derive(Debug, thiserror::Error)]
#[error("this is not {encoding} text; save the file as UTF-8")]
pub struct NotText {
    /// Of the first byte that is wrong. Counts from 1.
    pub line: usize,
    encoding: &'static str,
}

/// They are UTF-8, unless a byte-order mark says otherwise.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text.into_owned());
    }
    let sound = text.split(char::REPLACEMENT_CHARACTER).next();
    Err(NotText {
        line: 1 + sound.unwrap_or_default().matches('\n').count(),
        encoding: encoding.name(),
    })
}
