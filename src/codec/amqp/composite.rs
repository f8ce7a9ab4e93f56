//! Composite types (1.4): structs that travel as described lists.

use super::{DecodeError, Described, List, Value, Writer};

/// A Rust type that stands for one AMQP value.
pub trait Field<'a>: Sized {
    /// `field` names the place where `value` was found, for the error's text.
    fn from_value(value: Value<'a>, field: &'static str) -> Result<Self, DecodeError>;
    fn write(&self, writer: &mut Writer<'_>);
}

/// Declares a composite from its descriptor and its fields in wire order. A field is mandatory
/// unless it has a default or its type can stand for null.
macro_rules! composite {
    (
        $(#[$meta:meta])*
        $name:ident $(<$life:lifetime>)? = $descriptor:ident, $label:literal {
            $($(#[$field_meta:meta])* $field:ident: $type:ty $(= $default:expr)?,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name $(<$life>)? {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl $(<$life>)? Default for $name $(<$life>)? {
            fn default() -> Self {
                Self { $($field: composite!(@default $($default)?),)* }
            }
        }

        impl<'a> $crate::codec::amqp::composite::Field<'a> for $name $(<$life>)? {
            fn from_value(
                value: $crate::codec::amqp::Value<'a>,
                field: &'static str,
            ) -> Result<Self, $crate::codec::amqp::DecodeError> {
                use $crate::codec::amqp::{composite::{Field, fields_of}, descriptor};
                let mut fields = fields_of(value, descriptor::$descriptor, field)?;
                Ok(Self {$(
                    $field: match fields.next_field()? {
                        $($crate::codec::amqp::Value::Null => $default,)?
                        value => Field::from_value(value, concat!($label, ".", stringify!($field)))?,
                    },
                )*})
            }

            fn write(&self, writer: &mut $crate::codec::amqp::Writer<'_>) {
                use $crate::codec::amqp::{composite::Field, descriptor};
                writer.composite(descriptor::$descriptor, |fields| {
                    $(Field::write(&self.$field, fields);)*
                });
            }
        }
    };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

/// Declares a restricted type whose values are a fixed choice. The first is its `Default`.
macro_rules! choice {
    (
        $(#[$meta:meta])*
        $name:ident: $source:ty { $first:ident = $first_value:literal, $($variant:ident = $value:literal,)* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name {
            #[default]
            $first,
            $($variant,)*
        }

        impl<'a> $crate::codec::amqp::composite::Field<'a> for $name {
            fn from_value(
                value: $crate::codec::amqp::Value<'a>,
                field: &'static str,
            ) -> Result<Self, $crate::codec::amqp::DecodeError> {
                let found: $source = $crate::codec::amqp::composite::Field::from_value(value, field)?;
                [($first_value, Self::$first), $(($value, Self::$variant)),*]
                    .into_iter()
                    .find_map(|(value, variant)| (found == <$source>::from(value)).then_some(variant))
                    .ok_or($crate::codec::amqp::DecodeError::Undefined { field })
            }

            fn write(&self, writer: &mut $crate::codec::amqp::Writer<'_>) {
                let value = match self {
                    Self::$first => $first_value,
                    $(Self::$variant => $value,)*
                };
                $crate::codec::amqp::composite::Field::write(&<$source>::from(value), writer);
            }
        }
    };
}

pub(super) use {choice, composite};

/// The fields of `value`, which must be a list with this descriptor.
pub(super) fn fields_of<'a>(
    value: Value<'a>,
    descriptor: u64,
    field: &'static str,
) -> Result<List<'a>, DecodeError> {
    let described = Described::from_value(value, field)?;
    if described.descriptor.code() != Some(descriptor) {
        return Err(DecodeError::WrongDescriptor { field });
    }
    match described.value()? {
        Value::List(fields) => Ok(fields),
        other => Err(other.misplaced(field)),
    }
}

/// The numeric descriptor of `value`, which must be described.
pub(super) fn descriptor_of(
    value: Value<'_>,
    field: &'static str,
) -> Result<Option<u64>, DecodeError> {
    Ok(Described::from_value(value, field)?.descriptor.code())
}

macro_rules! plain_fields {
    ($($type:ty: $variant:ident $(| $also:ident)?,)*) => {$(
        impl<'a> Field<'a> for $type {
            #[inline]
            fn from_value(value: Value<'a>, field: &'static str) -> Result<Self, DecodeError> {
                match value {
                    Value::$variant(inner) $(| Value::$also(inner))? => Ok(inner),
                    _ => Err(value.misplaced(field)),
                }
            }

            fn write(&self, writer: &mut Writer<'_>) {
                writer.value(Value::$variant(*self));
            }
        }
    )*};
}

plain_fields! {
    bool: Bool,
    u8: Ubyte,
    u16: Ushort,
    u32: Uint,
    u64: Ulong,
    // The standard's composites hold no longs, only timestamps.
    i64: Timestamp,
    &'a [u8]: Binary,
    &'a str: String | Symbol,
    Described<'a>: Described,
}

/// Text that is written as a symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Symbol<'a>(pub &'a str);

impl<'a> From<&'a str> for Symbol<'a> {
    fn from(text: &'a str) -> Self {
        Self(text)
    }
}

impl<'a> Field<'a> for Symbol<'a> {
    fn from_value(value: Value<'a>, field: &'static str) -> Result<Self, DecodeError> {
        Field::from_value(value, field).map(Self)
    }

    fn write(&self, writer: &mut Writer<'_>) {
        writer.value(Value::Symbol(self.0));
    }
}

impl<'a> Field<'a> for Value<'a> {
    fn from_value(value: Value<'a>, _: &'static str) -> Result<Self, DecodeError> {
        Ok(value)
    }

    fn write(&self, writer: &mut Writer<'_>) {
        writer.value(*self);
    }
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    #[inline]
    fn from_value(value: Value<'a>, field: &'static str) -> Result<Self, DecodeError> {
        match value {
            Value::Null => Ok(None),
            _ => T::from_value(value, field).map(Some),
        }
    }

    fn write(&self, writer: &mut Writer<'_>) {
        match self {
            Some(inner) => inner.write(writer),
            None => writer.value(Value::Null),
        }
    }
}
