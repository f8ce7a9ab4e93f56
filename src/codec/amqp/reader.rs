//! Reads values from a slice (1.2).

use super::{Array, DecodeError, Described, Descriptor, List, Map, Value, code};

/// Elements such as `true` take no bytes in an array, so its size does not bound their count.
const EMPTY_ELEMENTS_MAX: usize = 1024;

/// Lists, maps and arrays inside one another. It also bounds the recursion of `check_of`.
const DEPTH_MAX: u8 = 64;

/// A position in encoded bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(encoded: &'a [u8]) -> Self {
        Self { rest: encoded }
    }

    /// What has not been read yet.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Reads the next value.
    #[inline]
    pub fn value(&mut self) -> Result<Value<'a>, DecodeError> {
        let code = self.byte()?;
        self.value_of(code)
    }

    /// Steps over the next value by its size, without looking inside.
    #[inline(always)]
    pub fn skip(&mut self) -> Result<(), DecodeError> {
        let code = self.byte()?;
        self.skip_of(code)
    }

    #[inline(always)]
    pub(super) fn skip_of(&mut self, mut code: u8) -> Result<(), DecodeError> {
        // A loop, so that a value described a million times over needs no stack.
        while code == code::DESCRIBED {
            self.descriptor()?;
            code = self.byte()?;
        }
        self.content(code).map(drop)
    }

    /// Steps over a value like `skip_of`, but checks every length and count inside it too.
    #[inline(always)]
    pub(super) fn check_of(&mut self, mut code: u8, depth: u8) -> Result<(), DecodeError> {
        while code == code::DESCRIBED {
            self.descriptor()?;
            code = self.byte()?;
        }
        if code < code::LIST8 {
            return self.content(code).map(drop);
        }
        self.check_elements(code, depth)
    }

    fn check_elements(&mut self, code: u8, depth: u8) -> Result<(), DecodeError> {
        if depth == DEPTH_MAX {
            return Err(DecodeError::TooDeep { max: DEPTH_MAX });
        }
        let (
            List {
                count,
                mut elements,
            },
            shared_code,
        ) = match code {
            code::LIST8 | code::LIST32 => (self.list(code)?, None),
            code::MAP8 | code::MAP32 => (self.map(code)?.0, None),
            code::ARRAY8 | code::ARRAY32 => {
                let Array {
                    count,
                    constructor,
                    elements,
                } = self.array(code)?;
                let (_, code) = Reader::new(constructor).constructor()?;
                // Elements that take no bytes have nothing to check, however many they are.
                let count = if code >> 4 == 0x4 { 0 } else { count };
                (List { count, elements }, Some(code))
            }
            _ => return Err(DecodeError::FormatCode(code)),
        };
        for _ in 0..count {
            let code = shared_code.map_or_else(|| elements.byte(), Ok)?;
            elements.check_of(code, depth + 1)?;
        }
        Ok(())
    }

    /// Reads a value whose format code has been read already.
    pub(super) fn value_of(&mut self, code: u8) -> Result<Value<'a>, DecodeError> {
        Ok(match code {
            code::DESCRIBED => {
                let (descriptor, code) = (self.descriptor()?, self.byte()?);
                Value::Described(self.described(descriptor, code)?)
            }
            code::NULL => Value::Null,
            code::TRUE => Value::Bool(true),
            code::FALSE => Value::Bool(false),
            code::BOOLEAN => match self.byte()? {
                bit @ (0 | 1) => Value::Bool(bit == 1),
                other => return Err(DecodeError::Boolean(other)),
            },
            code::UBYTE => Value::Ubyte(self.byte()?),
            code::USHORT => Value::Ushort(u16::from_be_bytes(self.fixed()?)),
            code::UINT0 => Value::Uint(0),
            code::SMALL_UINT => Value::Uint(self.byte()?.into()),
            code::UINT => Value::Uint(u32::from_be_bytes(self.fixed()?)),
            code::ULONG0 => Value::Ulong(0),
            code::SMALL_ULONG => Value::Ulong(self.byte()?.into()),
            code::ULONG => Value::Ulong(u64::from_be_bytes(self.fixed()?)),
            code::BYTE => Value::Byte(self.byte()?.cast_signed()),
            code::SHORT => Value::Short(i16::from_be_bytes(self.fixed()?)),
            code::SMALL_INT => Value::Int(self.byte()?.cast_signed().into()),
            code::INT => Value::Int(i32::from_be_bytes(self.fixed()?)),
            code::SMALL_LONG => Value::Long(self.byte()?.cast_signed().into()),
            code::LONG => Value::Long(i64::from_be_bytes(self.fixed()?)),
            code::FLOAT => Value::Float(f32::from_be_bytes(self.fixed()?)),
            code::DOUBLE => Value::Double(f64::from_be_bytes(self.fixed()?)),
            code::DECIMAL32 => Value::Decimal32(self.fixed()?),
            code::DECIMAL64 => Value::Decimal64(self.fixed()?),
            code::DECIMAL128 => Value::Decimal128(self.fixed()?),
            code::CHAR => {
                let point = u32::from_be_bytes(self.fixed()?);
                Value::Char(char::from_u32(point).ok_or(DecodeError::Char(point))?)
            }
            code::TIMESTAMP => Value::Timestamp(i64::from_be_bytes(self.fixed()?)),
            code::UUID => Value::Uuid(self.fixed()?),
            code::BINARY8 | code::BINARY32 => Value::Binary(self.content(code)?),
            code::STRING8 | code::STRING32 => Value::String(self.text(code)?),
            code::SYMBOL8 | code::SYMBOL32 => Value::Symbol(self.text(code)?),
            code::LIST0 | code::LIST8 | code::LIST32 => Value::List(self.list(code)?),
            code::MAP8 | code::MAP32 => Value::Map(self.map(code)?),
            code::ARRAY8 | code::ARRAY32 => Value::Array(self.array(code)?),
            _ => return Err(DecodeError::FormatCode(code)),
        })
    }

    /// Reads a format code, and the descriptor before it if there is one.
    #[inline(always)]
    pub(super) fn constructor(&mut self) -> Result<(Option<Descriptor<'a>>, u8), DecodeError> {
        match self.byte()? {
            code::DESCRIBED => Ok((Some(self.descriptor()?), self.byte()?)),
            code => Ok((None, code)),
        }
    }

    pub(super) fn described(
        &mut self,
        descriptor: Descriptor<'a>,
        code: u8,
    ) -> Result<Described<'a>, DecodeError> {
        let start = self.rest;
        self.skip_of(code)?;
        Ok(Described {
            descriptor,
            code,
            encoded: self.read_since(start),
        })
    }

    fn descriptor(&mut self) -> Result<Descriptor<'a>, DecodeError> {
        Ok(match self.byte()? {
            code::SMALL_ULONG => Descriptor::Code(self.byte()?.into()),
            code::ULONG => Descriptor::Code(u64::from_be_bytes(self.fixed()?)),
            code::ULONG0 => Descriptor::Code(0),
            code @ (code::SYMBOL8 | code::SYMBOL32) => Descriptor::Name(self.text(code)?),
            // Every other type of descriptor is reserved (1.5).
            _ => return Err(DecodeError::Descriptor),
        })
    }

    /// Reads the size and count of a list, or of a map as the list of its keys and values.
    #[inline(always)]
    pub(super) fn list(&mut self, code: u8) -> Result<List<'a>, DecodeError> {
        if code == code::LIST0 {
            return Ok(List::default());
        }
        let mut elements = Reader::new(self.content(code)?);
        let count = elements.size(code)?;
        let bytes = elements.rest.len();
        if count as usize > bytes {
            return Err(DecodeError::Count { count, bytes });
        }
        Ok(List { count, elements })
    }

    #[inline(always)]
    pub(super) fn map(&mut self, code: u8) -> Result<Map<'a>, DecodeError> {
        let list = self.list(code)?;
        if !list.count.is_multiple_of(2) {
            return Err(DecodeError::OddMap(list.count));
        }
        Ok(Map(list))
    }

    fn array(&mut self, code: u8) -> Result<Array<'a>, DecodeError> {
        let mut elements = Reader::new(self.content(code)?);
        let count = elements.size(code)?;
        // Some encoders leave the constructor out of an empty array.
        if count == 0 && elements.rest.is_empty() {
            return Ok(Array {
                count,
                constructor: &[code::NULL],
                elements,
            });
        }
        let start = elements.rest;
        let (_, element_code) = elements.constructor()?;
        let bytes = elements.rest.len();
        let count_max = if element_code >> 4 == 0x4 {
            EMPTY_ELEMENTS_MAX
        } else {
            bytes
        };
        if count as usize > count_max {
            return Err(DecodeError::Count { count, bytes });
        }
        Ok(Array {
            count,
            constructor: elements.read_since(start),
            elements,
        })
    }

    #[inline]
    fn text(&mut self, code: u8) -> Result<&'a str, DecodeError> {
        str::from_utf8(self.content(code)?).map_err(|_| DecodeError::Utf8)
    }

    /// Reads the bytes of a value that is not described, less its size if it has one.
    #[inline(always)]
    pub(super) fn content(&mut self, code: u8) -> Result<&'a [u8], DecodeError> {
        let needed = match code >> 4 {
            0xa.. => self.size(code)? as usize,
            // 0, 1, 2, 4, 8 or 16 bytes.
            class @ 0x4.. => (1 << (class - 0x4)) >> 1,
            _ => return Err(DecodeError::FormatCode(code)),
        };
        let left = self.rest.len();
        self.rest
            .split_off(..needed)
            .ok_or(DecodeError::Truncated { needed, left })
    }

    /// Reads a size or a count, in the width that `code` gives it.
    #[inline(always)]
    fn size(&mut self, code: u8) -> Result<u32, DecodeError> {
        if code & code::WIDE == 0 {
            self.byte().map(u32::from)
        } else {
            self.fixed().map(u32::from_be_bytes)
        }
    }

    #[inline(always)]
    pub(super) fn byte(&mut self) -> Result<u8, DecodeError> {
        self.fixed().map(|[byte]| byte)
    }

    #[inline(always)]
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let left = self.rest.len();
        let (bytes, rest) = self
            .rest
            .split_first_chunk()
            .ok_or(DecodeError::Truncated { needed: N, left })?;
        self.rest = rest;
        Ok(*bytes)
    }

    /// What has been read since `start` was the rest.
    fn read_since(&self, start: &'a [u8]) -> &'a [u8] {
        &start[..start.len() - self.rest.len()]
    }
}
