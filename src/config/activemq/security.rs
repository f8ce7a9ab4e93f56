//! Refuses a file that restricts access. Starting without the restriction would let everyone in.

use crate::config::Verdict;
use crate::config::xml::Node;

const REMEDY: &str = "freshmq cannot enforce that and will not start without it; \
                      remove it only if everyone who can reach the port may use every destination";

pub(super) fn refuse_access_control(element: Node) {
    if mentions(
        element.name(),
        &["authentication", "authorization", "shiro"],
    ) {
        let text = format!("{element} restricts access; {REMEDY}");
        return element.dismiss(Verdict::Security, text);
    }
    // A plugin written as a Spring bean, or referred to by id, shows its purpose only by name.
    let is_plugin = element.parent().map(Node::name) == Some("plugins");
    for attribute in element.attributes() {
        let (key, value) = (attribute.name(), attribute.raw());
        let names_plugin =
            key == "plugins" || is_plugin && matches!(key, "class" | "bean" | "local");
        let is_activemqs = key == "class"
            && mentions(
                value,
                &[
                    "org.apache.activemq.security.",
                    "org.apache.activemq.shiro.",
                ],
            );
        if key == "messageAuthorizationPolicy"
            || is_activemqs
            || names_plugin && mentions(value, &["auth", "security", "jaas", "ldap", "shiro"])
        {
            let text = format!("{key}=\"{value}\" appears to restrict access; {REMEDY}");
            let culprit = if is_plugin || is_activemqs {
                element
            } else {
                attribute
            };
            culprit.dismiss(Verdict::Security, text);
        }
    }
    element.children().for_each(refuse_access_control);
}

fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    words.iter().any(|word| text.contains(word))
}
