//! Other people's text, made fit for a terminal, a log or a label.

use std::borrow::Cow;

/// Writes as JSON escapes whatever could drive a terminal, break a line or reorder one. So JSON
/// stays JSON, which itself leaves all but the first 32 of them bare.
pub fn without_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let mut safe = String::new();
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' => safe.extend(character.escape_default()),
            _ if is_control(character) => safe += &format!("\\u{:04x}", u32::from(character)),
            _ => safe.push(character),
        }
    }
    safe.into()
}

/// With Unicode's separators of lines and paragraphs, and its overrides of direction.
fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
