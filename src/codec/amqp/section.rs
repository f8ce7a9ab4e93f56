//! Finds the sections of a message (3.2) without decoding more than routing needs.

use std::ops::Range;

use super::composite::Field;
use super::{DecodeError, Fields, Header, List, Properties, Reader, Value, code, descriptor};

/// Places in the properties list (3.2.4).
pub(super) const ABSOLUTE_EXPIRY_INDEX: u32 = 8;
const GROUP_ID_INDEX: u32 = 10;

/// Where a message's parts are. The range of a part that is absent is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sections {
    /// The defaults if the message has no header.
    pub header: Header,
    /// Milliseconds since the Unix epoch. Zero, which some clients send for "never", is `None`.
    pub absolute_expiry_ms: Option<i64>,
    pub has_group: bool,
    /// From here on the message is forwarded unchanged. The header and the delivery annotations,
    /// which are for one hop, lie before it.
    pub forwarded_start: usize,
    /// The map alone, as [`find_property`] takes it.
    pub message_annotations: Range<usize>,
    /// The whole section.
    pub properties: Range<usize>,
    /// The map alone, as [`find_property`] takes it.
    pub application_properties: Range<usize>,
    /// All the body's sections, as [`bodies`](super::bodies) takes them.
    pub body: Range<usize>,
}

impl Sections {
    /// Decodes the properties of the `message` that was scanned.
    pub fn decode_properties<'a>(&self, message: &'a [u8]) -> Result<Properties<'a>, DecodeError> {
        decode_or_default(&message[self.properties.clone()], "the properties section")
    }

    /// Decodes the application properties of the `message` that was scanned.
    pub fn decode_application_properties<'a>(
        &self,
        message: &'a [u8],
    ) -> Result<Fields<'a>, DecodeError> {
        decode_or_default(
            &message[self.application_properties.clone()],
            "the application-properties section",
        )
    }
}

fn decode_or_default<'a, T: Field<'a> + Default>(
    encoded: &'a [u8],
    field: &'static str,
) -> Result<T, DecodeError> {
    if encoded.is_empty() {
        return Ok(T::default());
    }
    T::from_value(Reader::new(encoded).value()?, field)
}

/// Checks the order and types of a message's sections and every length in them, so that a lie
/// reaches no receiver's decoder, and says where they are.
///
/// The standard requires a body, but real clients send messages without one, so that is allowed.
#[inline(always)]
pub fn scan(message: &[u8]) -> Result<Sections, DecodeError> {
    let mut sections = Sections::default();
    scan_into(message, &mut sections)?;
    Ok(sections)
}

/// The same, into default `sections`. Moving them just after they are written stalls the core.
#[inline(always)]
pub fn scan_into(message: &[u8], sections: &mut Sections) -> Result<(), DecodeError> {
    let mut reader = Reader::new(message);
    let offset = |reader: &Reader<'_>| message.len() - reader.rest().len();
    let mut previous = 0;
    while !reader.rest().is_empty() {
        let start = offset(&reader);
        let (section, code) = section_head(&mut reader)?;
        let value_start = offset(&reader) - 1;
        if !may_follow(previous, section) {
            return Err(DecodeError::SectionOrder {
                section: name(section),
            });
        }
        if !may_hold(section, code) {
            return Err(reader.value_of(code)?.misplaced(name(section)));
        }
        match section {
            descriptor::HEADER => sections.header = header(reader.list(code)?)?,
            descriptor::PROPERTIES => properties(reader.list(code)?, sections)?,
            _ => reader.check_of(code, 0)?,
        }
        let end = offset(&reader);
        match section {
            descriptor::HEADER | descriptor::DELIVERY_ANNOTATIONS => sections.forwarded_start = end,
            descriptor::MESSAGE_ANNOTATIONS => sections.message_annotations = value_start..end,
            descriptor::PROPERTIES => sections.properties = start..end,
            descriptor::APPLICATION_PROPERTIES => {
                sections.application_properties = value_start..end
            }
            descriptor::FOOTER => {}
            _ if section == previous => sections.body.end = end,
            _ => sections.body = start..end,
        }
        previous = section;
    }
    Ok(())
}

/// Looks `name` up in an encoded map with string or symbol keys. A map that is empty, absent or
/// malformed has no properties.
#[inline]
pub fn find_property<'a>(map: &'a [u8], name: &str) -> Option<Value<'a>> {
    find_properties(map, &[name]).map(|(_, value)| value)
}

/// The same for the first entry that has any of these names, with that name's place.
#[inline]
pub fn find_properties<'a>(map: &'a [u8], names: &[&str]) -> Option<(usize, Value<'a>)> {
    let (&code @ (code::MAP8 | code::MAP32), rest) = map.split_first()? else {
        return None;
    };
    let List {
        count,
        mut elements,
    } = Reader::new(rest).map(code).ok()?.0;
    for _ in 0..count / 2 {
        match elements.byte().ok()? {
            code @ (code::STRING8 | code::STRING32 | code::SYMBOL8 | code::SYMBOL32) => {
                let key = elements.content(code).ok()?;
                if let Some(place) = names.iter().position(|name| name.as_bytes() == key) {
                    return Some((place, elements.value().ok()?));
                }
            }
            code => elements.skip_of(code).ok()?,
        }
        elements.skip().ok()?;
    }
    None
}

/// Reads a section's descriptor and the format code of its value.
#[inline(always)]
pub(super) fn section_head(reader: &mut Reader<'_>) -> Result<(u64, u8), DecodeError> {
    let field = "a message section";
    let (section, code) = match *reader.rest() {
        [
            code::DESCRIBED,
            code::SMALL_ULONG,
            section,
            code,
            ref rest @ ..,
        ] => {
            *reader = Reader::new(rest);
            (Some(section.into()), code)
        }
        _ => match reader.constructor()? {
            (Some(descriptor), code) => (descriptor.code(), code),
            (None, code) => {
                let found = reader.value_of(code)?.type_name();
                return Err(DecodeError::WrongType { field, found });
            }
        },
    };
    match section {
        Some(section @ descriptor::HEADER..=descriptor::FOOTER) => Ok((section, code)),
        _ => Err(DecodeError::WrongDescriptor { field }),
    }
}

/// Descriptors rise in the order that sections must have. A body is of one kind only.
#[inline(always)]
fn may_follow(previous: u64, section: u64) -> bool {
    match previous {
        descriptor::DATA | descriptor::AMQP_SEQUENCE => {
            section == previous || section == descriptor::FOOTER
        }
        _ => section > previous,
    }
}

/// Proton-J writes null for an empty map or body, so null passes for those.
#[inline(always)]
fn may_hold(section: u64, code: u8) -> bool {
    let is_list = matches!(code, code::LIST0 | code::LIST8 | code::LIST32);
    match section {
        descriptor::DATA => matches!(code, code::BINARY8 | code::BINARY32 | code::NULL),
        descriptor::AMQP_VALUE => true,
        descriptor::HEADER | descriptor::PROPERTIES => is_list,
        descriptor::AMQP_SEQUENCE => is_list || code == code::NULL,
        _ => matches!(code, code::MAP8 | code::MAP32 | code::NULL),
    }
}

fn name(section: u64) -> &'static str {
    match section {
        descriptor::HEADER => "header",
        descriptor::DELIVERY_ANNOTATIONS => "delivery-annotations",
        descriptor::MESSAGE_ANNOTATIONS => "message-annotations",
        descriptor::PROPERTIES => "properties",
        descriptor::APPLICATION_PROPERTIES => "application-properties",
        descriptor::DATA => "data",
        descriptor::AMQP_SEQUENCE => "amqp-sequence",
        descriptor::AMQP_VALUE => "amqp-value",
        _ => "footer",
    }
}

fn header(mut fields: List<'_>) -> Result<Header, DecodeError> {
    let mut header = Header::default();
    if let Some(durable) = next(&mut fields, "header.durable")? {
        header.durable = durable;
    }
    if let Some(priority) = next(&mut fields, "header.priority")? {
        header.priority = priority;
    }
    header.ttl_ms = next(&mut fields, "header.ttl_ms")?;
    if let Some(first_acquirer) = next(&mut fields, "header.first_acquirer")? {
        header.first_acquirer = first_acquirer;
    }
    if let Some(delivery_count) = next(&mut fields, "header.delivery_count")? {
        header.delivery_count = delivery_count;
    }
    Ok(header)
}

fn properties(mut fields: List<'_>, sections: &mut Sections) -> Result<(), DecodeError> {
    for index in 0..fields.count {
        let code = fields.elements.byte()?;
        if index == ABSOLUTE_EXPIRY_INDEX {
            let value = fields.elements.value_of(code)?;
            let expiry_ms: Option<i64> = Field::from_value(value, "properties.absolute_expiry_ms")?;
            sections.absolute_expiry_ms = expiry_ms.filter(|&ms| ms != 0);
        } else {
            sections.has_group |= index == GROUP_ID_INDEX && code != code::NULL;
            fields.elements.check_of(code, 1)?;
        }
    }
    Ok(())
}

#[inline(always)]
fn next<'a, T: Field<'a>>(
    fields: &mut List<'a>,
    field: &'static str,
) -> Result<Option<T>, DecodeError> {
    Field::from_value(fields.next_field()?, field)
}
