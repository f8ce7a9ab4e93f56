//! Parses the XML, and records which of its parts are read so that the rest can be reported.

use std::collections::{HashMap, HashSet};

use roxmltree::{Document, Error, Node, NodeId};

use super::{name, placeholder};
use crate::config::ConfigError;
use crate::config::entries::Entries;
use crate::config::source::Source;
use crate::config::spelling::nearest;

const DEPTH_MAX: usize = 64;

pub(super) fn parse<'a>(source: &Source<'a>) -> Result<Document<'a>, ConfigError> {
    let document = Document::parse(source.text).map_err(|error| syntax_error(source, &error))?;
    match document
        .descendants()
        .find(|node| node.ancestors().nth(DEPTH_MAX).is_some())
    {
        Some(deep) => Err(source.mistake(
            deep.range().start,
            format!("elements are nested more than {DEPTH_MAX} deep; no setting lies so far in"),
        )),
        None => Ok(document),
    }
}

fn syntax_error(source: &Source, error: &Error) -> ConfigError {
    let offset = match error {
        Error::DtdDetected => source.text.find("<!DOCTYPE").unwrap_or(0),
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => source.text.trim_end().len(),
        _ => source.row_start(error.pos().row as usize),
    };
    // The parser's own position does not count blank lines at the top of the file.
    let cause = error
        .to_string()
        .replace(&format!(" at {}", error.pos()), "");
    let text = match error {
        Error::DtdDetected => {
            "a DOCTYPE is not read, because its entities can expand without bound; remove it".into()
        }
        Error::UnknownNamespace(prefix, _) => format!(
            "the prefix `{prefix}:` is not declared; remove it, or add `xmlns:{prefix}=\"…\"` \
             from the original file to the first element"
        ),
        Error::MalformedEntityReference(_) | Error::UnknownEntityReference(..) => {
            format!("this is not valid XML: {cause}; write `&` as `&amp;`")
        }
        Error::UnknownToken(_) => {
            "this is not valid XML: everything must be inside one element, such as <policyEntries>"
                .into()
        }
        _ => format!("this is not valid XML: {cause}"),
    };
    source.mistake(offset, text)
}

pub(super) struct Reader<'a> {
    pub entries: Entries<'a>,
    source: &'a Source<'a>,
    entered: HashSet<NodeId>,
    dismissed: HashSet<NodeId>,
    /// The attributes that were looked for on each element, found or not.
    asked: HashMap<NodeId, Vec<&'static str>>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        Self {
            entries: Entries::new(source),
            source,
            entered: HashSet::new(),
            dismissed: HashSet::new(),
            asked: HashMap::new(),
        }
    }

    pub fn enter(&mut self, element: Node) {
        self.entered.insert(element.id());
    }

    pub fn has_entered(&self, element: Node) -> bool {
        self.entered.contains(&element.id())
    }

    pub fn asked(&self, element: Node) -> &[&'static str] {
        self.asked.get(&element.id()).map_or(&[], Vec::as_slice)
    }

    /// Accounts for a whole subtree with one note.
    pub fn dismiss(&mut self, element: Node, text: impl Into<String>) {
        self.entered.remove(&element.id());
        self.dismissed.insert(element.id());
        self.note(element, text);
    }

    pub fn has_dismissed(&self, element: Node) -> bool {
        self.dismissed.contains(&element.id())
    }

    /// An attribute as written, placeholders and all.
    pub fn raw<'n>(&mut self, element: Node<'n, '_>, attribute: &'static str) -> Option<&'n str> {
        self.asked.entry(element.id()).or_default().push(attribute);
        element.attribute(attribute).map(str::trim)
    }

    pub fn value(
        &mut self,
        element: Node,
        attribute: &'static str,
    ) -> Result<Option<String>, ConfigError> {
        let raw = self.raw(element, attribute);
        raw.map(|raw| self.resolve(element, attribute, raw))
            .transpose()
    }

    pub fn resolve(
        &self,
        element: Node,
        attribute: &str,
        raw: &str,
    ) -> Result<String, ConfigError> {
        placeholder::resolve(raw, &|variable| std::env::var(variable).ok())
            .map_err(|cause| self.bad_value(element, attribute, cause.to_string()))
    }

    pub fn note(&mut self, node: Node, text: impl Into<String>) {
        self.entries.note(node.range().start, text);
    }

    pub fn mistake(&self, node: Node, text: impl Into<String>) -> ConfigError {
        self.source.mistake(node.range().start, text)
    }

    pub fn bad_value(&self, element: Node, attribute: &str, text: String) -> ConfigError {
        self.source
            .mistake(attribute_offset(element, attribute), text)
    }

    pub fn missing(&self, element: Node, attribute: &str, example: &str) -> ConfigError {
        let remedy = match slip_for(element, attribute) {
            Some(slip) => format!("write that instead of `{slip}`"),
            None => format!("write, for example, {attribute}=\"{example}\""),
        };
        self.mistake(
            element,
            format!("<{}> needs `{attribute}`; {remedy}", name(element)),
        )
    }

    pub fn contradiction(&self, first: Node, second: Node) -> ConfigError {
        let line = self.source.line(first.range().start);
        let (first_name, second_name) = (name(first), name(second));
        let text =
            format!("<{second_name}> contradicts <{first_name}> on line {line}; keep only one");
        self.mistake(second, text)
    }

    /// Enters the child that has one of `names`. They are alternatives, so a second is refused.
    pub fn only_child<'n, 'input>(
        &mut self,
        parent: Node<'n, 'input>,
        names: &[&str],
    ) -> Result<Option<Node<'n, 'input>>, ConfigError> {
        let mut found = parent
            .children()
            .filter(|&child| names.contains(&name(child)));
        let Some(first) = found.next() else {
            return Ok(None);
        };
        if let Some(second) = found.next() {
            return Err(self.contradiction(first, second));
        }
        self.enter(first);
        Ok(Some(first))
    }

    /// For an element of which its parent may hold only one.
    pub fn refuse_second(&self, element: Node) -> Result<(), ConfigError> {
        match element
            .prev_siblings()
            .skip(1)
            .find(|&other| name(other) == name(element))
        {
            Some(first) => Err(self.contradiction(first, element)),
            None => Ok(()),
        }
    }
}

/// A start tag often spans lines, so an attribute has a line of its own.
pub(super) fn attribute_offset(element: Node, attribute: &str) -> usize {
    let range = element.attribute_node(attribute).map(|found| found.range());
    range.unwrap_or(element.range()).start
}

/// The element's attribute that looks like a misspelling of `meant`.
pub(super) fn slip_for<'input>(element: Node<'_, 'input>, meant: &str) -> Option<&'input str> {
    let mut written = element.attributes().map(|written| written.name());
    written.find(|&own| own != meant && nearest(own, [meant]).is_some())
}
