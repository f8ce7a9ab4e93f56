//! Keys for conflation: values compared by type and content, whatever their encoding.

use super::{Value, code};

/// A simple value as a type tag and canonical bytes. Two keys are equal exactly when both their
/// tags and their bytes are. Floating-point numbers compare by their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key<'a> {
    tag: u8,
    content: Content<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content<'a> {
    Fixed { padded: [u8; 16], width: u8 },
    Borrowed(&'a [u8]),
}

impl<'a> Key<'a> {
    /// `None` for null, which is no key, and for a value that is not simple (3.2.5).
    #[inline]
    pub fn new(value: Value<'a>) -> Option<Self> {
        let borrowed = |tag, bytes| Self {
            tag,
            content: Content::Borrowed(bytes),
        };
        Some(match value {
            Value::String(text) => borrowed(code::STRING32, text.as_bytes()),
            Value::Symbol(text) => borrowed(code::SYMBOL32, text.as_bytes()),
            Value::Binary(bytes) => borrowed(code::BINARY32, bytes),
            Value::Bool(flag) => Self::fixed(code::BOOLEAN, [flag.into()]),
            Value::Ubyte(n) => Self::fixed(code::UBYTE, [n]),
            Value::Ushort(n) => Self::fixed(code::USHORT, n.to_be_bytes()),
            Value::Uint(n) => Self::fixed(code::UINT, n.to_be_bytes()),
            Value::Ulong(n) => Self::fixed(code::ULONG, n.to_be_bytes()),
            Value::Byte(n) => Self::fixed(code::BYTE, n.to_be_bytes()),
            Value::Short(n) => Self::fixed(code::SHORT, n.to_be_bytes()),
            Value::Int(n) => Self::fixed(code::INT, n.to_be_bytes()),
            Value::Long(n) => Self::fixed(code::LONG, n.to_be_bytes()),
            Value::Float(n) => Self::fixed(code::FLOAT, n.to_be_bytes()),
            Value::Double(n) => Self::fixed(code::DOUBLE, n.to_be_bytes()),
            Value::Decimal32(bytes) => Self::fixed(code::DECIMAL32, bytes),
            Value::Decimal64(bytes) => Self::fixed(code::DECIMAL64, bytes),
            Value::Decimal128(bytes) => Self::fixed(code::DECIMAL128, bytes),
            Value::Char(point) => Self::fixed(code::CHAR, u32::from(point).to_be_bytes()),
            Value::Timestamp(ms) => Self::fixed(code::TIMESTAMP, ms.to_be_bytes()),
            Value::Uuid(bytes) => Self::fixed(code::UUID, bytes),
            Value::Null
            | Value::List(_)
            | Value::Map(_)
            | Value::Array(_)
            | Value::Described(_) => return None,
        })
    }

    /// The format code of the type's widest encoding.
    #[inline]
    pub fn tag(&self) -> u8 {
        self.tag
    }

    /// The value in that encoding, without a size.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.content {
            Content::Fixed { padded, width } => &padded[..usize::from(*width)],
            Content::Borrowed(bytes) => bytes,
        }
    }

    fn fixed<const N: usize>(tag: u8, bytes: [u8; N]) -> Self {
        let mut padded = [0; 16];
        padded[..N].copy_from_slice(&bytes);
        Self {
            tag,
            content: Content::Fixed {
                padded,
                width: N as u8,
            },
        }
    }
}
