//! Holds a file to the table of names: misspellings before it is read, and what is left after.

use super::names::{self, ALIASES, Row, lists};
use crate::config::Verdict;
use crate::config::xml::Node;

pub(super) fn respell(element: Node) {
    for part in element.parts() {
        let alias = ALIASES
            .iter()
            .find(|alias| alias.written == part.name() && lists(alias.inside, element.name()));
        if let Some(alias) = alias {
            part.respell(alias.real);
        }
        respell(part);
    }
}

pub(super) fn conclude(root: Node) {
    root.judge_unread(&mut judge);
    root.explain_taken(&|part| Some(row(part, part.is_attribute())?.text));
}

fn row(part: Node, as_attribute: bool) -> Option<&'static Row> {
    let mut known = names::inside(part.parent()?.name(), as_attribute);
    known
        .find(|(name, _)| *name == part.name())
        .map(|(_, row)| row)
}

fn judge(part: Node) {
    let Some(row) = row(part, part.is_attribute()) else {
        return judge_stray(part);
    };
    let is_harmless =
        |value| (part.try_resolve(part.raw())).is_ok_and(|own| own.eq_ignore_ascii_case(value));
    let (verdict, text) = if row.verdict == Verdict::Applied {
        (
            Verdict::Adjusted,
            format!("{part} has no effect here, as in ActiveMQ"),
        )
    } else if row.harmless.is_some_and(is_harmless) {
        (
            Verdict::NotNeeded,
            format!("{part} asks for what freshmq does anyway"),
        )
    } else if let Some(class) = part.attribute("class") {
        (
            row.verdict,
            format!("{part} of `{}`: {}", class.raw(), row.text),
        )
    } else {
        (row.verdict, format!("{part}: {}", row.text))
    };
    part.dismiss(verdict, text);
}

fn judge_stray(part: Node) {
    let (name, is_attribute) = (part.name(), part.is_attribute());
    let parent = part.parent().map_or("", Node::name);
    let (verdict, text) = match (row(part, !is_attribute), names::home(name, is_attribute)) {
        (Some(row), _) if row.verdict != Verdict::Applied => {
            (row.verdict, format!("{part}: {}", row.text))
        }
        (Some(_), _) if is_attribute => (
            Verdict::Unsupported,
            format!(
                "{part} has no effect, as references to Spring beans are not followed; write <{name}> inside <{parent}>"
            ),
        ),
        (Some(_), _) => (
            Verdict::Unsupported,
            format!("{part} has no effect; write it as an attribute of <{parent}>"),
        ),
        (None, Some(home)) => (
            Verdict::Unsupported,
            format!("{part} has no effect in <{parent}>; it belongs in <{home}>"),
        ),
        (None, None) => {
            return part.dismiss_unknown(names::inside(parent, is_attribute).map(|(own, _)| own));
        }
    };
    part.dismiss(verdict, text);
}
