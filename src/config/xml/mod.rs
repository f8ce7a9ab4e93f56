//! What `activemq.xml` and `broker.xml` have in common.
//!
//! A dialect walks a tree of [`Node`]s, which remembers the parts that were taken and collects
//! notes. A bad value refuses the file by a note and reads as absent, so that reading goes on.

mod include;
pub mod jaas;
pub mod links;
mod node;
pub mod overlap;
mod parse;
mod placeholder;
pub mod properties;
#[cfg(test)]
mod tests;
pub mod tls;
mod value;
mod verdicts;

pub use self::node::Node;
use self::node::Tree;
use self::placeholder::Placeholders;
pub use self::placeholder::{PlaceholderError, Rank};
use super::entries::Entries;
use super::source::Source;
use super::{ConfigError, Defines, Format, Loaded, activemq, artemis};

pub(super) fn read(source: &Source, defines: &Defines) -> Result<Loaded, ConfigError> {
    let document = parse::parse(source)?;
    let root = document.root_element();
    let refuse = |text: String| Err(source.mistake(root.range().start, text));
    let (format, read): (_, fn(Node, &mut Entries)) = match root.tag_name().name() {
        name if activemq::ROOTS.contains(&name) => (Format::ActiveMq, activemq::read),
        name if artemis::ROOTS.contains(&name) => (Format::Artemis, artemis::read),
        name => {
            return refuse(format!(
                "a config cannot start with <{name}>; start with one of <{}>",
                [activemq::ROOTS, artemis::ROOTS].concat().join(">, <")
            ));
        }
    };
    let placeholders = Placeholders::new(defines, format, &source.file);
    let tree = parse::build(Tree::new(format, placeholders), source, root)?;
    let mut entries = Entries::default();
    read(tree.root().take(), &mut entries);
    let refusals = std::mem::take(&mut entries.notes);
    entries.notes = tree.into_notes(refusals);
    Ok(entries.finish(format))
}
