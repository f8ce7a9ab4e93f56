//! Parses one file, and copies it into the tree.

use roxmltree::{Document, Error};

use super::include::Includes;
use super::node::Tree;
use crate::config::source::Source;
use crate::config::{ConfigError, Verdict};

/// Counted through includes.
const DEPTH_MAX: usize = 64;
/// Its attributes say how to validate the file, and are not settings.
const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

pub(super) fn parse<'a>(source: &Source<'a>) -> Result<Document<'a>, ConfigError> {
    Document::parse(source.text).map_err(|error| syntax_error(source, &error))
}

pub(super) fn build(
    tree: Tree,
    source: &Source,
    root: roxmltree::Node,
) -> Result<Tree, ConfigError> {
    let mut builder = Builder {
        tree,
        includes: Includes::new(source),
        depth: 0,
    };
    builder.add(source, root, None)?;
    Ok(builder.tree)
}

pub(super) struct Builder {
    pub tree: Tree,
    pub includes: Includes,
    depth: usize,
}

impl Builder {
    pub fn add(
        &mut self,
        source: &Source,
        element: roxmltree::Node,
        parent: Option<usize>,
    ) -> Result<(), ConfigError> {
        if self.depth == DEPTH_MAX {
            let text = format!(
                "elements are nested more than {DEPTH_MAX} deep; no setting lies so far in"
            );
            return Err(source.mistake(element.range().start, text));
        }
        self.depth += 1;
        let added = match parent {
            Some(parent) if self.is_include(element) => self.include(source, element, parent),
            _ => {
                let index = self.push(source, element, parent);
                self.add_children(source, element, index)
            }
        };
        self.depth -= 1;
        added
    }

    pub fn add_children(
        &mut self,
        source: &Source,
        element: roxmltree::Node,
        parent: usize,
    ) -> Result<(), ConfigError> {
        let mut children = element.children().filter(roxmltree::Node::is_element);
        children.try_for_each(|child| self.add(source, child, Some(parent)))
    }

    /// Adds the element with its text and attributes.
    fn push(&mut self, source: &Source, element: roxmltree::Node, parent: Option<usize>) -> usize {
        let origin = source.origin(element.range().start, element.tag_name().name());
        let texts = element.children().filter(roxmltree::Node::is_text);
        let text: String = texts.filter_map(|text| text.text()).collect();
        let index = self.tree.push(parent, origin, false, &text);
        for attribute in element.attributes() {
            let origin = source.origin(attribute.range().start, attribute.name());
            if attribute.namespace() == Some(SCHEMA_INSTANCE) {
                let text = format!("`{}`: no schema is fetched", attribute.name());
                (self.tree.notes.get_mut()).push(origin.note(Verdict::NotNeeded, text));
            } else {
                self.tree.push(Some(index), origin, true, attribute.value());
            }
        }
        index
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
            // The parser would repeat the name, which may be part of a password.
            "this is not valid XML: an entity is malformed or unknown; write `&` as `&amp;`".into()
        }
        Error::UnknownToken(_) => {
            "this is not valid XML: everything must be inside one element, such as <policyEntries>"
                .into()
        }
        _ => format!("this is not valid XML: {cause}"),
    };
    source.mistake(offset, text)
}
