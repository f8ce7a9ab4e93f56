//! Collections inside composites. Each is either still encoded, as a peer sent it, or a slice
//! that we are about to send. Decoding checks every element, so iterating cannot fail.

use super::composite::Field;
use super::{Array, DecodeError, Map, Value, Writer};

/// A "multiple" field of symbols (1.4), such as a set of capabilities.
#[derive(Clone, Copy, Debug)]
pub enum Symbols<'a> {
    Slice(&'a [&'a str]),
    One(&'a str),
    Encoded(Array<'a>),
}

impl<'a> Symbols<'a> {
    pub fn iter(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        let (slice, one, encoded) = match *self {
            Self::Slice(slice) => (slice, None, None),
            Self::One(one) => (&[][..], Some(one), None),
            Self::Encoded(array) => (&[][..], None, Some(array)),
        };
        let encoded = encoded
            .into_iter()
            .flatten()
            .filter_map(|element| element.ok()?.as_text());
        slice.iter().copied().chain(one).chain(encoded)
    }

    pub fn contains(&self, symbol: &str) -> bool {
        self.iter().any(|each| each == symbol)
    }
}

impl Default for Symbols<'_> {
    fn default() -> Self {
        Self::Slice(&[])
    }
}

impl PartialEq for Symbols<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a> Field<'a> for Symbols<'a> {
    fn from_value(value: Value<'a>, field: &'static str) -> Result<Self, DecodeError> {
        match value {
            Value::Null => Ok(Self::default()),
            Value::Array(array) => {
                for element in array {
                    <&str>::from_value(element?, field)?;
                }
                Ok(Self::Encoded(array))
            }
            _ => Field::from_value(value, field).map(Self::One),
        }
    }

    fn write(&self, writer: &mut Writer<'_>) {
        match self.iter().next() {
            Some(_) => writer.symbol_array(self.iter()),
            None => writer.value(Value::Null),
        }
    }
}

/// A map from symbols to values (2.8.13), such as a connection's properties.
#[derive(Clone, Copy, Debug)]
pub enum Fields<'a> {
    Slice(&'a [(&'a str, Value<'a>)]),
    Encoded(Map<'a>),
}

impl<'a> Fields<'a> {
    /// The entries whose key is text. Annotations may have others, which are reserved (3.2.10).
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        let (slice, encoded) = match *self {
            Self::Slice(slice) => (slice, Map::default()),
            Self::Encoded(map) => (&[][..], map),
        };
        let encoded = encoded
            .flatten()
            .filter_map(|(key, value)| Some((key.as_text()?, value)));
        slice.iter().copied().chain(encoded)
    }

    pub fn get(&self, name: &str) -> Option<Value<'a>> {
        self.iter()
            .find_map(|(key, value)| (key == name).then_some(value))
    }
}

impl Default for Fields<'_> {
    fn default() -> Self {
        Self::Slice(&[])
    }
}

impl PartialEq for Fields<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a> Field<'a> for Fields<'a> {
    fn from_value(value: Value<'a>, field: &'static str) -> Result<Self, DecodeError> {
        match value {
            Value::Null => Ok(Self::default()),
            Value::Map(map) => {
                for entry in map {
                    entry?;
                }
                Ok(Self::Encoded(map))
            }
            _ => Err(value.misplaced(field)),
        }
    }

    fn write(&self, writer: &mut Writer<'_>) {
        if self.iter().next().is_none() {
            return writer.value(Value::Null);
        }
        writer.map(|map| {
            for (name, value) in self.iter() {
                map.value(Value::Symbol(name));
                map.value(value);
            }
        });
    }
}
