//! The types that a property can have.

use crate::codec::amqp;

/// A property's value. As a key it is compared with its type: `Int(1)` is not `Long(1)`.
///
/// The names are AMQP's. JMS clients know those up to `String`.
///
/// ```
/// use freshmq::{Message, Value};
///
/// let order = Message::default().with_property("size", 100).with_property("side", "buy");
/// assert_eq!(order.property("size"), Some(Value::Int(100)));
/// assert_eq!(order.property("side").and_then(Value::as_str), Some("buy"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is its Rust type")]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    String(&'a str),
    Ubyte(u8),
    Ushort(u16),
    Uint(u32),
    Ulong(u64),
    Char(char),
    Binary(&'a [u8]),
    Symbol(&'a str),
    /// Milliseconds since the Unix epoch.
    Timestamp(i64),
    Uuid([u8; 16]),
}

macro_rules! conversions {
    (from $($type:ty: $from:ident),*; also $($other:ident),*) => {
        conversions!(@amqp $($from,)* $($other),*);
        $(impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Self::$from(value)
            }
        })*
    };
    (@amqp $($name:ident),*) => {
        impl<'a> Value<'a> {
            pub(super) fn to_amqp(self) -> amqp::Value<'a> {
                match self {
                    Self::Null => amqp::Value::Null,
                    $(Self::$name(value) => amqp::Value::$name(value),)*
                }
            }

            /// `None` for a decimal or a collection.
            pub(super) fn from_amqp(value: amqp::Value<'a>) -> Option<Self> {
                match value {
                    amqp::Value::Null => Some(Self::Null),
                    $(amqp::Value::$name(value) => Some(Self::$name(value)),)*
                    _ => None,
                }
            }
        }
    };
}

conversions! {
    from bool: Bool, i8: Byte, i16: Short, i32: Int, i64: Long, f32: Float, f64: Double,
        &'a str: String, u8: Ubyte, u16: Ushort, u32: Uint, u64: Ulong, char: Char,
        &'a [u8]: Binary;
    also Symbol, Timestamp, Uuid
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::String(text)
    }
}

impl<'a> Value<'a> {
    /// The text of a string or a symbol.
    pub fn as_str(self) -> Option<&'a str> {
        self.to_amqp().as_text()
    }
}
