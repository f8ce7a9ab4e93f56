//! A value of the type system (1.6), decoded one level deep.

use super::{DecodeError, Descriptor, Reader};

/// One AMQP value, borrowed from its encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    Ubyte(u8),
    Ushort(u16),
    Uint(u32),
    Ulong(u64),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Decimal32([u8; 4]),
    Decimal64([u8; 8]),
    Decimal128([u8; 16]),
    Char(char),
    /// Milliseconds since the Unix epoch.
    Timestamp(i64),
    Uuid([u8; 16]),
    Binary(&'a [u8]),
    String(&'a str),
    Symbol(&'a str),
    List(List<'a>),
    Map(Map<'a>),
    Array(Array<'a>),
    Described(Described<'a>),
}

impl<'a> Value<'a> {
    /// The text of a string or a symbol. Clients mix the two up, so readers take either.
    #[inline]
    pub fn as_text(&self) -> Option<&'a str> {
        match *self {
            Self::String(text) | Self::Symbol(text) => Some(text),
            _ => None,
        }
    }

    /// The standard's name for this value's type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Ubyte(_) => "ubyte",
            Self::Ushort(_) => "ushort",
            Self::Uint(_) => "uint",
            Self::Ulong(_) => "ulong",
            Self::Byte(_) => "byte",
            Self::Short(_) => "short",
            Self::Int(_) => "int",
            Self::Long(_) => "long",
            Self::Float(_) => "float",
            Self::Double(_) => "double",
            Self::Decimal32(_) => "decimal32",
            Self::Decimal64(_) => "decimal64",
            Self::Decimal128(_) => "decimal128",
            Self::Char(_) => "char",
            Self::Timestamp(_) => "timestamp",
            Self::Uuid(_) => "uuid",
            Self::Binary(_) => "binary",
            Self::String(_) => "string",
            Self::Symbol(_) => "symbol",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Array(_) => "array",
            Self::Described(_) => "described",
        }
    }

    /// The error for finding this value in `field`, which wants another type.
    #[cold]
    pub(super) fn misplaced(&self, field: &'static str) -> DecodeError {
        match self {
            Self::Null => DecodeError::Missing { field },
            _ => DecodeError::WrongType {
                field,
                found: self.type_name(),
            },
        }
    }
}

/// An encoded list, and an iterator over its elements that ends after the first error.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct List<'a> {
    pub(super) count: u32,
    pub(super) elements: Reader<'a>,
}

impl<'a> List<'a> {
    /// The next field of a composite. Those left off the end are null (1.4).
    #[inline]
    pub(super) fn next_field(&mut self) -> Result<Value<'a>, DecodeError> {
        self.next().unwrap_or(Ok(Value::Null))
    }
}

impl<'a> Iterator for List<'a> {
    type Item = Result<Value<'a>, DecodeError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.count = self.count.checked_sub(1)?;
        Some(self.elements.value().inspect_err(|_| self.count = 0))
    }
}

/// An encoded map, and an iterator over its entries that ends after the first error.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Map<'a>(pub(super) List<'a>);

impl<'a> Iterator for Map<'a> {
    type Item = Result<(Value<'a>, Value<'a>), DecodeError>;

    fn next(&mut self) -> Option<Self::Item> {
        let key = self.0.next()?;
        Some(key.and_then(|key| Ok((key, self.0.next_field()?))))
    }
}

/// An encoded array, and an iterator over its elements that ends after the first error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Array<'a> {
    pub(super) count: u32,
    /// The descriptor, if any, and the format code that all elements share.
    pub(super) constructor: &'a [u8],
    pub(super) elements: Reader<'a>,
}

impl<'a> Array<'a> {
    fn element(&mut self) -> Result<Value<'a>, DecodeError> {
        match Reader::new(self.constructor).constructor()? {
            (None, code) => self.elements.value_of(code),
            (Some(descriptor), code) => self
                .elements
                .described(descriptor, code)
                .map(Value::Described),
        }
    }
}

impl<'a> Iterator for Array<'a> {
    type Item = Result<Value<'a>, DecodeError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.count = self.count.checked_sub(1)?;
        Some(self.element().inspect_err(|_| self.count = 0))
    }
}

/// A descriptor and the still encoded value that it describes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Described<'a> {
    pub descriptor: Descriptor<'a>,
    // Kept apart, because in an array the code is not next to the value's bytes.
    pub(super) code: u8,
    pub(super) encoded: &'a [u8],
}

impl<'a> Described<'a> {
    #[inline]
    pub fn value(&self) -> Result<Value<'a>, DecodeError> {
        Reader::new(self.encoded).value_of(self.code)
    }
}
