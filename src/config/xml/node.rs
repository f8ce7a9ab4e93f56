//! The elements and attributes of a config and of the files that it includes.

use std::cell::{Cell, RefCell};
use std::fmt;

use super::placeholder::Placeholders;
use crate::config::spelling::nearest;
use crate::config::{Format, Note, Origin, ValueOrigins, Verdict};

/// An element or an attribute. Its name has no namespace prefix.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) tree: &'a Tree,
    pub(super) index: usize,
}

pub(super) struct Tree {
    /// In document order, an element's attributes before its children.
    pub parts: Vec<Part>,
    pub format: Format,
    pub placeholders: Placeholders,
    pub notes: RefCell<Vec<Note>>,
}

pub(super) struct Part {
    pub origin: Origin,
    /// The name that it is read by, if it is misspelt.
    pub real_name: Cell<Option<&'static str>>,
    pub is_attribute: bool,
    /// An attribute's value, or the text directly inside an element. Trimmed.
    pub text: String,
    pub parent: Option<usize>,
    /// Attributes and child elements.
    pub inner: Vec<usize>,
    pub state: Cell<State>,
    pub is_text_read: Cell<bool>,
    /// Whether a reader has needed its placeholders filled in.
    pub is_resolved: Cell<bool>,
    /// The TOML keys that it gives a value to.
    pub keys: RefCell<Vec<&'static str>>,
    /// What the report says if it is applied and sets no key.
    pub meaning: Cell<Option<&'static str>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    Unread,
    /// It is reported as applied.
    Taken,
    Noted,
    /// Its note stands for everything inside it too.
    Dismissed,
}

impl Tree {
    pub fn new(format: Format, placeholders: Placeholders) -> Self {
        Self {
            parts: Vec::new(),
            format,
            placeholders,
            notes: RefCell::default(),
        }
    }

    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    pub fn node(&self, index: usize) -> Node<'_> {
        Node { tree: self, index }
    }

    pub fn push(
        &mut self,
        parent: Option<usize>,
        origin: Origin,
        is_attribute: bool,
        text: &str,
    ) -> usize {
        let index = self.parts.len();
        self.parts.push(Part {
            origin,
            real_name: Cell::new(None),
            meaning: Cell::new(None),
            is_attribute,
            text: text.trim().to_owned(),
            parent,
            inner: Vec::new(),
            state: Cell::new(State::Unread),
            is_text_read: Cell::new(false),
            is_resolved: Cell::new(false),
            keys: RefCell::default(),
        });
        if let Some(parent) = parent {
            self.parts[parent].inner.push(index);
        }
        index
    }
}

impl<'a> Node<'a> {
    pub(super) fn part(self) -> &'a Part {
        &self.tree.parts[self.index]
    }

    pub fn name(self) -> &'a str {
        self.part().real_name.get().unwrap_or(&self.origin().name)
    }

    pub fn origin(self) -> &'a Origin {
        &self.part().origin
    }

    pub fn is_attribute(self) -> bool {
        self.part().is_attribute
    }

    pub fn parent(self) -> Option<Self> {
        Some(self.tree.node(self.part().parent?))
    }

    /// Attributes and child elements. None is taken by this, nor by the next two.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        (self.part().inner.iter()).map(move |&index| self.tree.node(index))
    }

    pub fn attributes(self) -> impl Iterator<Item = Self> {
        self.parts().take_while(|part| part.is_attribute())
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.parts().filter(|part| !part.is_attribute())
    }

    /// Takes each child of this name.
    pub fn children_named(self, name: &str) -> impl Iterator<Item = Self> {
        let named = self.children().filter(move |child| child.name() == name);
        named.map(Self::take)
    }

    /// Takes the attribute.
    pub fn attribute(self, name: &str) -> Option<Self> {
        let found = self.attributes().find(|own| own.name() == name);
        found.map(Self::take)
    }

    /// Takes the child, and refuses a second.
    pub fn child(self, name: &str) -> Option<Self> {
        self.one_of(&[name])
    }

    /// Takes the child that has one of `names`. They are alternatives, so a second is refused.
    pub fn one_of(self, names: &[&str]) -> Option<Self> {
        Self::only(self.children().filter(|own| names.contains(&own.name())))
    }

    /// Takes the first, and refuses the others as contradicting it.
    pub fn only(alternatives: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut alternatives = alternatives.into_iter();
        let first = alternatives.next()?.take();
        for other in alternatives {
            let place = first.origin().seen_from(other.origin());
            let text = format!("{other} contradicts {first} on {place}; keep only one");
            other.dismiss(Verdict::Refused, text);
        }
        Some(first)
    }

    /// As `attribute`, but refuses an element that lacks it.
    pub fn required(self, name: &str, example: &str) -> Option<Self> {
        let found = self.attribute(name);
        if found.is_none() {
            let remedy = match self.slip_for(name) {
                Some(slip) => format!("write that instead of {slip}"),
                None => format!("write, for example, {name}=\"{example}\""),
            };
            self.dismiss(Verdict::Refused, format!("{self} needs `{name}`; {remedy}"));
        }
        found
    }

    /// The attribute that looks like a misspelling of `meant`.
    pub fn slip_for(self, meant: &str) -> Option<Self> {
        let is_slip = |own: &Self| own.name() != meant && nearest(own.name(), [meant]).is_some();
        self.attributes().find(is_slip)
    }

    /// Has a known misspelling read by its real name, and says so.
    pub fn respell(self, real: &'static str) {
        let mut siblings = self.parent().into_iter().flat_map(Self::attributes);
        if self.is_attribute() && siblings.any(|own| own.name() == real) {
            let text = format!("{self} is another spelling of `{real}`; keep only that");
            return self.dismiss(Verdict::Refused, text);
        }
        self.part().real_name.set(Some(real));
        // It stays unread, so that it still gets the verdict on its real name.
        let note = self
            .origin()
            .note(Verdict::Adjusted, format!("{self} is read as `{real}`"));
        self.tree.notes.borrow_mut().push(note);
    }

    /// Has it reported as applied, unless it gets a note. Its parts must be taken one by one.
    pub fn take(self) -> Self {
        self.raise(State::Taken);
        self
    }

    /// Takes it as the origin of the setting that has this TOML key.
    pub fn sets(self, origins: &mut ValueOrigins, key: &'static str) -> Self {
        origins.insert(key, self.origin().clone());
        let mut keys = self.part().keys.borrow_mut();
        if !keys.contains(&key) {
            keys.push(key);
        }
        self.take()
    }

    /// Gives the verdict on this node, but not on its parts.
    pub fn note(self, verdict: Verdict, text: impl AsRef<str>) {
        self.raise(State::Noted);
        let note = self.origin().note(verdict, text);
        self.tree.notes.borrow_mut().push(note);
    }

    /// Gives one verdict on this node and on everything inside it.
    pub fn dismiss(self, verdict: Verdict, text: impl AsRef<str>) {
        self.note(verdict, text);
        self.raise(State::Dismissed);
    }

    pub fn refuse<T>(self, text: impl AsRef<str>) -> Option<T> {
        self.note(Verdict::Refused, text);
        None
    }

    pub(super) fn raise(self, state: State) {
        let own = &self.part().state;
        own.set(own.get().max(state));
    }
}

/// As written: `<element>`, or an attribute in backticks.
impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_attribute() {
            write!(f, "`{}`", self.origin().name)
        } else {
            write!(f, "<{}>", self.origin().name)
        }
    }
}
