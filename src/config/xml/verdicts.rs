//! Gives a verdict to each part that has none yet, so that nothing is ignored silently.

use std::collections::HashSet;

use super::node::{Node, State, Tree};
use super::placeholder::PlaceholderError;
use crate::config::spelling::nearest;
use crate::config::{Note, Verdict};

impl<'a> Node<'a> {
    /// Shows `judge` each part from here down that was neither taken nor noted. Unless it then
    /// dismisses the part, or leaves it unread, it is shown those inside too.
    pub fn judge_unread(self, judge: &mut impl FnMut(Self)) {
        if self.part().state.get() == State::Unread {
            judge(self);
        }
        if matches!(self.part().state.get(), State::Taken | State::Noted) {
            self.parts().for_each(|part| part.judge_unread(judge));
        }
    }

    /// Lets the report say what each part from here down means, and not just that it is read.
    pub fn explain_taken(self, meaning: &impl Fn(Self) -> Option<&'static str>) {
        match self.part().state.get() {
            State::Taken => self.part().meaning.set(meaning(self)),
            State::Noted => {}
            State::Unread | State::Dismissed => return,
        }
        self.parts().for_each(|part| part.explain_taken(meaning));
    }

    /// Dismisses a name that the dialect does not have, suggesting the nearest of `known`.
    pub fn dismiss_unknown<'k>(self, known: impl IntoIterator<Item = &'k str>) {
        let place = self.parent().map(|parent| format!(" in {parent}"));
        let advice = match nearest(self.name(), known) {
            Some(meant) if self.is_attribute() => format!("; did you mean `{meant}`?"),
            Some(meant) => format!("; did you mean <{meant}>?"),
            None => String::new(),
        };
        let place = place.unwrap_or_default();
        let text = format!("{self} is not known{place}, and has no effect{advice}");
        self.dismiss(Verdict::Unsupported, text);
    }

    /// `refused` has the places of notes that were made outside the tree.
    fn conclude(self, refused: &HashSet<(&std::path::Path, usize)>) {
        let part = self.part();
        match part.state.get() {
            State::Dismissed => return self.note_unset_placeholders(),
            State::Unread => return self.dismiss_unknown([]),
            State::Taken if !refused.contains(&(&part.origin.file, part.origin.line)) => {
                let keys = part.keys.borrow().join("`, `");
                let text = match (&*keys, part.meaning.get()) {
                    ("", None) => format!("{self} is read"),
                    ("", Some(meaning)) => format!("{self}: {meaning}"),
                    (keys, _) => format!("{self} sets `{keys}`"),
                };
                self.note(Verdict::Applied, text);
            }
            State::Taken | State::Noted => {}
        }
        if !part.is_attribute && !part.is_text_read.get() && !part.text.is_empty() {
            let text = format!("the text inside {self} has no effect");
            self.note(Verdict::Unsupported, text);
        }
        self.parts().for_each(|part| part.conclude(refused));
    }

    fn note_unset_placeholders(self) {
        let part = self.part();
        if !part.is_resolved.get()
            && let Err(PlaceholderError::Unset { name }) = self.try_resolve(&part.text)
        {
            let text = format!("`${{{name}}}` has no value, and {self} needs none here");
            self.note(Verdict::NotNeeded, text);
        }
        self.parts().for_each(Self::note_unset_placeholders);
    }
}

impl Tree {
    /// The tree's notes and `others`, with one for every part.
    pub fn into_notes(self, others: Vec<Note>) -> Vec<Note> {
        let refused = others.iter().filter(|note| note.verdict.stops_start_up());
        let refused = refused.map(|note| (&*note.file, note.line)).collect();
        let earlier = self.notes.take();
        self.root().conclude(&refused);
        [self.notes.into_inner(), earlier, others].concat()
    }
}
