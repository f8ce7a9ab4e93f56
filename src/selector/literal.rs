//! Reads numbers in Java's literal syntax.

use super::error::Cause;
use super::number::Number;

/// The length of the number that `text` starts with. It takes in any letters that follow, so that
/// `12abc` is one bad number.
pub(super) fn length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_hex = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let continues = |index: usize| match bytes[index] {
        b'+' | b'-' => !is_hex && matches!(bytes[..index], [.., b'e' | b'E']),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'),
    };
    (0..bytes.len())
        .take_while(|&index| continues(index))
        .count()
}

/// The sign belongs to the literal, because the least long has no positive counterpart.
pub(super) fn parse(text: &str, is_negative: bool) -> Result<Number, Cause> {
    let text = text.to_ascii_lowercase();
    if let Some(digits) = text.strip_prefix("0x") {
        exact(digits, 16, is_negative)
    } else if let Some(digits) = text.strip_prefix("0b") {
        exact(digits, 2, is_negative)
    } else if text.contains(['.', 'e', 'f', 'd']) {
        approximate(&text).map(|number| if is_negative { number.negate() } else { number })
    } else {
        let radix = if text.starts_with('0') { 8 } else { 10 };
        exact(&text, radix, is_negative)
    }
}

fn exact(text: &str, radix: u32, is_negative: bool) -> Result<Number, Cause> {
    let digits = without_underscores(text.strip_suffix('l').unwrap_or(text), radix)?;
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(Cause::MalformedNumber);
    }
    let magnitude = u64::from_str_radix(&digits, radix).map_err(|_| Cause::NumberOutOfRange)?;
    // In the other bases a literal is a bit pattern, and may set the sign bit.
    if radix == 10 && magnitude > i64::MAX.cast_unsigned() + u64::from(is_negative) {
        return Err(Cause::NumberOutOfRange);
    }
    let value = match is_negative {
        true => magnitude.cast_signed().wrapping_neg(),
        false => magnitude.cast_signed(),
    };
    Ok(match i32::try_from(value) {
        Ok(value) if !text.ends_with('l') => Number::Int(value),
        _ => Number::Long(value),
    })
}

fn approximate(text: &str) -> Result<Number, Cause> {
    let digits = without_underscores(text.strip_suffix(['f', 'd']).unwrap_or(text), 10)?;
    let parsed = match text.ends_with('f') {
        true => digits.parse().map(Number::Float),
        false => digits.parse().map(Number::Double),
    };
    match parsed.map_err(|_| Cause::MalformedNumber)? {
        Number::Float(f32::INFINITY) | Number::Double(f64::INFINITY) => {
            Err(Cause::NumberOutOfRange)
        }
        number => Ok(number),
    }
}

/// Underscores may stand only between digits.
fn without_underscores(text: &str, radix: u32) -> Result<String, Cause> {
    let mut runs = text.split(|character: char| character != '_' && !character.is_digit(radix));
    match runs.any(|run| run.starts_with('_') || run.ends_with('_')) {
        true => Err(Cause::MalformedNumber),
        false => Ok(text.replace('_', "")),
    }
}
