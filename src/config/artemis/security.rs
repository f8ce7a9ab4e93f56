//! Refuses a file that asks for logins or permissions, since freshmq would let everyone in.

use crate::config::Verdict;
use crate::config::spelling::nearest;
use crate::config::xml::Node;

const NAMES: [&str; 3] = ["security-enabled", "security-settings", "security-setting"];
const REMEDY: &str = "freshmq checks no logins or permissions; \
    to let everyone in, write <security-enabled>false</security-enabled> in <core>";

pub fn read(root: Node, core: Option<Node>) {
    let switch = core.and_then(|core| core.child("security-enabled"));
    let is_enabled = switch.and_then(Node::flag);
    if let (Some(switch), Some(true)) = (switch, is_enabled) {
        switch.note(Verdict::Security, format!("{switch} is true, but {REMEDY}"));
    }

    let mut settings = Vec::new();
    find_settings(root, &mut settings);
    settings.retain(|own| switch.is_none_or(|switch| !std::ptr::eq(own.origin(), switch.origin())));
    for setting in &settings {
        if is_enabled == Some(false) {
            setting.dismiss(
                Verdict::NotNeeded,
                format!("{setting}: security is turned off"),
            );
        } else {
            setting.dismiss(
                Verdict::Security,
                format!("{setting} cannot be enforced: {REMEDY}"),
            );
        }
    }
    if let (Some(core), None, []) = (core, switch, &settings[..]) {
        let text =
            "Artemis asks for logins unless <security-enabled> is false; freshmq lets everyone in";
        core.note(Verdict::Adjusted, text);
    }
}

/// Misspelt and misplaced ones too: a slip must not open the broker.
fn find_settings<'a>(node: Node<'a>, found: &mut Vec<Node<'a>>) {
    for child in node.children() {
        if nearest(child.name(), NAMES).is_some() {
            found.push(child);
        } else {
            find_settings(child, found);
        }
    }
}
