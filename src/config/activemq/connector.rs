//! Turns a `transportConnector` into a listener, or says why it is not one.

use crate::config::Verdict;
use crate::config::entries::Entries;
use crate::config::xml::Node;

pub(super) fn read(connector: Node, entries: &mut Entries) -> Option<()> {
    let attribute = connector.required("uri", "amqp://0.0.0.0:5672")?;
    // Placeholders are resolved only as far as needed: those in options, or in the address of a
    // protocol that is not served, need no value.
    let uri = match attribute.raw().split_once(':') {
        Some((scheme, _)) if !scheme.contains('{') => attribute.raw().to_owned(),
        _ => attribute.text()?,
    };
    let Some((scheme, rest)) = uri.split_once(':') else {
        let text = format!("`{uri}` names no protocol; write it like amqp://0.0.0.0:5672");
        return attribute.refuse(text);
    };

    let scheme = scheme.to_ascii_lowercase();
    if scheme
        .split('+')
        .any(|layer| matches!(layer, "ssl" | "tls" | "amqps" | "https" | "wss"))
    {
        let text = format!(
            "the `{scheme}` connector asks for TLS, which freshmq does not offer; \
             remove it, and end TLS in a proxy in front of an `amqp` connector"
        );
        connector.dismiss(Verdict::Security, text);
        return None;
    }
    let protocol = scheme.strip_suffix("+nio").unwrap_or(&scheme);
    if !matches!(protocol, "amqp" | "auto") {
        let text = format!("the `{scheme}` connector is not served; freshmq speaks AMQP 1.0 only");
        connector.dismiss(Verdict::Unsupported, text);
        return None;
    }

    let (address, options) = rest.split_once('?').unwrap_or((rest, ""));
    let address = attribute.resolve(address.trim_matches('/'))?;
    entries.add_listener(attribute.origin(), &address);
    if protocol == "auto" {
        let text = format!("the `{scheme}` connector serves AMQP 1.0 only");
        attribute.note(Verdict::Adjusted, text);
    }
    if !options.is_empty() {
        let names: Vec<_> = url::form_urlencoded::parse(options.as_bytes())
            .map(|(name, _)| name)
            .collect();
        let text = format!(
            "the connector's options have no effect: {}",
            names.join(", ")
        );
        attribute.note(Verdict::Unsupported, text);
    }
    Some(())
}
