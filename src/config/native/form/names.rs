//! Names, patterns, addresses and selectors.

use std::sync::Arc;

use super::{Form, quoted};
use crate::config::entries::{AddressError, template};
use crate::config::native::value::Value;
use crate::config::{ForwardTarget, Note, Template};
use crate::message::{Kind, LINK_PREFIX, Name, Pattern};
use crate::selector::Selector;

/// With its kind only if it would otherwise be read as something else.
pub fn entry_pattern(kind: Kind, name: &str) -> String {
    if name.starts_with(char::is_whitespace) || Kind::split(name).0.is_some() {
        quoted(&format!("{kind}://{name}"))
    } else {
        quoted(name)
    }
}

fn address(value: Value) -> Result<Template, Note> {
    template(value.text()?).map_err(|cause| value.wrong(cause))
}

pub struct AddressOrFalse;

impl Form for AddressOrFalse {
    type Typed = Option<Template>;
    const HINT: &'static str = " without quotes";

    fn read(&self, value: Value) -> Result<Self::Typed, Note> {
        match (value.parsed.as_bool(), value.parsed.as_str().map(str::trim)) {
            (Some(false), _) => Ok(None),
            // In quotes these would quietly name a queue.
            (_, None | Some("" | "false" | "true")) => Err(self.refuse(value)),
            _ => address(value).map(Some),
        }
    }

    fn write(&self, address: &Self::Typed) -> Option<String> {
        Some(match address.as_ref().map(Template::parts) {
            None => false.to_string(),
            Some((Kind::Queue, name)) if !matches!(name, "false" | "true") => {
                entry_pattern(Kind::Queue, name)
            }
            Some((kind, name)) => quoted(&format!("{kind}://{name}")),
        })
    }

    fn wanted(&self) -> String {
        "an address such as \"DLQ.{name}\", or false".to_owned()
    }
}

pub struct Target;

impl Form for Target {
    type Typed = ForwardTarget;

    fn read(&self, value: Value) -> Result<ForwardTarget, Note> {
        Ok(ForwardTarget {
            address: address(value)?,
            is_kind_stated: Kind::split(value.text()?).0.is_some(),
        })
    }

    fn write(&self, target: &ForwardTarget) -> Option<String> {
        let (kind, name) = target.address.parts();
        Some(with_kind(target.is_kind_stated.then_some(kind), name))
    }

    fn wanted(&self) -> String {
        "an address".to_owned()
    }
}

/// A pattern for queues, for topics or for both.
pub struct Sources;

impl Form for Sources {
    type Typed = (Option<Kind>, Pattern);

    fn read(&self, value: Value) -> Result<Self::Typed, Note> {
        let (kind, text) = Kind::split(value.text()?);
        let pattern = Pattern::new(text).map_err(|cause| value.wrong(cause))?;
        Ok((kind, pattern))
    }

    fn write(&self, (kind, pattern): &Self::Typed) -> Option<String> {
        Some(with_kind(*kind, pattern.as_str()))
    }

    fn wanted(&self) -> String {
        "a pattern".to_owned()
    }
}

fn with_kind(kind: Option<Kind>, name: &str) -> String {
    kind.map_or_else(|| quoted(name), |kind| quoted(&format!("{kind}://{name}")))
}

pub struct Topics;

impl Form for Topics {
    type Typed = Pattern;
    const HINT: &'static str = "; remove `queue://`";

    fn read(&self, value: Value) -> Result<Pattern, Note> {
        match Sources.read(value)? {
            (Some(Kind::Queue), _) => Err(self.refuse(value)),
            (_, pattern) => Ok(pattern),
        }
    }

    fn write(&self, pattern: &Pattern) -> Option<String> {
        Some(entry_pattern(Kind::Topic, pattern.as_str()))
    }

    fn wanted(&self) -> String {
        "a pattern of topics".to_owned()
    }
}

pub struct Topic;

impl Form for Topic {
    type Typed = Name;
    const HINT: &'static str = " that is not temporary";

    fn read(&self, value: Value) -> Result<Name, Note> {
        let name = Topics.read(value)?.exact();
        if name
            .as_ref()
            .is_some_and(|own| own.as_str().starts_with(LINK_PREFIX))
        {
            return Err(value.wrong(AddressError::Reserved));
        }
        (name.filter(|name| !name.is_temporary())).ok_or_else(|| self.refuse(value))
    }

    fn write(&self, name: &Name) -> Option<String> {
        Topics.write(name)
    }

    fn wanted(&self) -> String {
        "the name of one topic".to_owned()
    }
}

/// A part of a name, in which only `*` is a wildcard.
pub struct Words;

impl Form for Words {
    type Typed = Pattern;

    fn read(&self, value: Value) -> Result<Pattern, Note> {
        let text = value.text()?.trim_matches('.');
        let has_rest = text.split('.').any(|word| matches!(word, ">" | "#"));
        (Pattern::new(text).ok().filter(|_| !has_rest)).ok_or_else(|| self.refuse(value))
    }

    fn write(&self, words: &Pattern) -> Option<String> {
        Some(quoted(words.as_str()))
    }

    fn wanted(&self) -> String {
        "words of a pattern, without `>` or `#`".to_owned()
    }
}

pub struct Condition;

impl Form for Condition {
    type Typed = Arc<Selector>;

    fn read(&self, value: Value) -> Result<Self::Typed, Note> {
        let selector = Selector::parse(value.text()?).map(Arc::new);
        selector.map_err(|cause| value.mistake(format!("is wrong: {cause}")))
    }

    fn write(&self, selector: &Self::Typed) -> Option<String> {
        Some(quoted(selector.as_str()))
    }

    fn wanted(&self) -> String {
        "a selector".to_owned()
    }
}
