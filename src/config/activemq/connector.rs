//! Turns a `transportConnector` into a listener, or says why it is not one.

use roxmltree::Node;

use super::document::{Reader, attribute_offset};
use crate::config::ConfigError;

pub(super) fn read(reader: &mut Reader, connector: Node) -> Result<(), ConfigError> {
    let Some(raw) = reader.raw(connector, "uri") else {
        return Err(reader.missing(connector, "uri", "amqp://0.0.0.0:5672"));
    };
    // Placeholders are resolved only as far as needed: those in options, or in the address of a
    // protocol that is not served, need no value.
    let scheme_is_written = raw
        .split_once(':')
        .is_some_and(|(scheme, _)| !scheme.contains('{'));
    let uri = if scheme_is_written {
        raw.to_owned()
    } else {
        reader.resolve(connector, "uri", raw)?
    };
    let Some((scheme, rest)) = uri.split_once(':') else {
        let text = format!("`{uri}` names no protocol; write it like amqp://0.0.0.0:5672");
        return Err(reader.bad_value(connector, "uri", text));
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
        return Err(reader.bad_value(connector, "uri", text));
    }
    let protocol = scheme.strip_suffix("+nio").unwrap_or(&scheme);
    if !matches!(protocol, "amqp" | "auto") {
        let text = format!("the `{scheme}` connector is not served; freshmq speaks AMQP 1.0 only");
        reader.dismiss(connector, text);
        return Ok(());
    }

    let (address, options) = rest.split_once('?').unwrap_or((rest, ""));
    let address = reader.resolve(connector, "uri", address.trim_matches('/'))?;
    let offset = attribute_offset(connector, "uri");
    reader.entries.add_listener(offset, &address)?;
    if protocol == "auto" {
        let text = format!("the `{scheme}` connector serves AMQP 1.0 only");
        reader.entries.note(offset, text);
    }
    if !options.is_empty() {
        let names: Vec<_> = url::form_urlencoded::parse(options.as_bytes())
            .map(|(name, _)| name)
            .collect();
        let text = format!(
            "the connector's options have no effect: {}",
            names.join(", ")
        );
        reader.entries.note(offset, text);
    }
    Ok(())
}
