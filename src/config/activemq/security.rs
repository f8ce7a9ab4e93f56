//! Refuses a file that restricts access. Starting without the restriction would let everyone in.

use roxmltree::Node;

use super::document::Reader;
use super::name;
use crate::config::ConfigError;

const REMEDY: &str = "freshmq cannot enforce that and will not start without it; \
                      remove it only if everyone who can reach the port may use every destination";

pub(super) fn refuse_access_control(reader: &Reader, root: Node) -> Result<(), ConfigError> {
    for element in root.descendants() {
        let own = name(element);
        if mentions(own, &["authentication", "authorization", "shiro"]) {
            return Err(reader.mistake(element, format!("<{own}> restricts access; {REMEDY}")));
        }
        // A plugin written as a Spring bean, or referred to by id, shows its purpose only by name.
        let is_plugin = element.parent_element().map(name) == Some("plugins");
        for attribute in element.attributes() {
            let (key, value) = (attribute.name(), attribute.value());
            let names_plugin =
                key == "plugins" || is_plugin && matches!(key, "class" | "bean" | "local");
            if key == "messageAuthorizationPolicy"
                || names_plugin && mentions(value, &["auth", "security", "jaas", "ldap", "shiro"])
            {
                let text = format!("{key}=\"{value}\" appears to restrict access; {REMEDY}");
                return Err(reader.bad_value(element, key, text));
            }
        }
    }
    Ok(())
}

fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    words.iter().any(|word| text.contains(word))
}
