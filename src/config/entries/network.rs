//! Gathers a file's listeners and links.

use url::Url;

use super::Entries;
use crate::config::{EntryOrigins, Link, Listener, Origin, Verdict};

impl Entries {
    pub fn has_listener(&self) -> bool {
        !self.config.listen.is_empty()
    }

    pub fn add_listener(&mut self, at: &Origin, address: &str) {
        let Some(address) = self.listen_address(at, address) else {
            return;
        };
        // Port 0 asks for any free port, so two such listeners do not clash.
        if !address.ends_with(":0") && self.config.listen.contains(&address) {
            let text = format!("`{address}` is listed twice; remove one or change its port");
            return self.note(at, Verdict::Refused, text);
        }
        self.config.listen.push(address);
        self.origins.broker.entry("listen").or_insert(at.clone());
    }

    /// Listens at its address too, unless the broker already does.
    pub fn set_listener(&mut self, mut listener: Listener, origins: EntryOrigins) {
        let at = origins.of("address").clone();
        let Some(address) = self.listen_address(&at, &listener.address) else {
            return;
        };
        // Those at port 0 are told apart by their order, so none of them can be left out.
        let is_any_port = address.ends_with(":0");
        if let Some(first) = (self.origins.listeners.get(&address)).filter(|_| !is_any_port) {
            let first = first.of("address").seen_from(&at);
            let text = format!("`{address}` already has settings, on {first}; merge the two");
            return self.note(&at, Verdict::Refused, text);
        }
        let listed = self.config.listen.iter().filter(|own| **own == address);
        let set = (self.config.listeners.iter()).filter(|own| own.address == address);
        if listed.count() == set.count() {
            self.add_listener(&at, &address);
        }
        self.origins.listeners.insert(address.clone(), origins);
        listener.address = address.clone();
        listener.protocols.sort();
        listener.protocols.dedup();
        if is_any_port || listener != Listener::at(address) {
            self.config.listeners.push(listener);
        }
    }

    /// For the formats in which an address may be written only once.
    pub fn add_set_listener(&mut self, listener: Listener, origins: EntryOrigins) {
        let notes = self.notes.len();
        self.add_listener(origins.of("address"), &listener.address);
        if self.notes.len() == notes {
            self.set_listener(listener, origins);
        }
    }

    fn listen_address(&mut self, at: &Origin, written: &str) -> Option<String> {
        listen_address(written).map_or_else(|text| self.refuse(at, text), Some)
    }

    pub fn add_link(&mut self, link: Link, origins: EntryOrigins) {
        if let Some((key, text)) = self.mistake_in(&link, origins.of("name")) {
            return self.note(origins.of(key), Verdict::Refused, text);
        }
        if link.on_demand.is_empty() && link.send.is_empty() && link.receive.is_empty() {
            let text = format!(
                "the link `{}` has no destinations, so it carries nothing",
                link.name
            );
            self.note(origins.of("on-demand"), Verdict::Adjusted, text);
        }
        self.origins.links.insert(link.name.clone(), origins);
        self.config.links.push(link);
    }

    /// With the key that it is about.
    fn mistake_in(&self, link: &Link, at: &Origin) -> Option<(&'static str, String)> {
        let name = &link.name;
        if name.len() > Link::NAME_BYTES_MAX || name.contains(char::is_control) {
            let max = Link::NAME_BYTES_MAX;
            let text = format!("a link's name has at most {max} bytes, and no control character");
            return Some(("name", text));
        }
        if let Some(first) = self.origins.links.get(name) {
            let first = first.of("name").seen_from(at);
            let text = format!("there is already a link `{name}`, on {first}; rename one of them");
            return Some(("name", text));
        }
        let lists = [&link.on_demand, &link.send, &link.receive, &link.exclude];
        if lists.iter().any(|list| list.len() > Link::PATTERNS_MAX) {
            let max = Link::PATTERNS_MAX;
            let text = format!("the link `{name}` lists over {max} destinations; use wildcards");
            return Some(("name", text));
        }
        // SASL PLAIN parts its fields with NUL.
        let login = link.login.as_ref()?;
        (login.user.is_empty() || login.user.contains('\0') || login.password.contains('\0')).then(
            || {
                let text =
                    "a login needs a user that is not empty, and cannot have a NUL character";
                ("user", text.to_owned())
            },
        )
    }
}

/// `HOST:PORT` to listen on, in its usual spelling.
pub fn listen_address(written: &str) -> Result<String, String> {
    host_and_port(written).ok_or_else(|| {
        format!(
            "cannot listen on `{written}`; write HOST:PORT with a port up to 65535, \
             such as 127.0.0.1:5672, 0.0.0.0:5672 or [::1]:5672"
        )
    })
}

/// `HOST:PORT` of another broker, in its usual spelling.
pub fn peer_address(written: &str) -> Option<String> {
    host_and_port(written).filter(|address| !address.ends_with(":0"))
}

/// A web page's origin as browsers spell it, or `*`.
pub fn web_origin(written: &str) -> Option<String> {
    if matches!(written, "*" | "null") {
        return Some(written.to_owned());
    }
    let url = Url::parse(written).ok()?;
    let is_bare = matches!(url.path(), "" | "/") && !written.contains(['@', '?', '#', '*']);
    let port = url
        .port()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    let host = url.host_str().unwrap_or_default();
    is_bare.then(|| format!("{}://{host}{port}", url.scheme()))
}

/// The option `allowedOrigins` of a connector or acceptor, or why it is wrong.
pub fn web_origins(list: &str) -> Result<Vec<String>, String> {
    let wrong = |written| {
        format!(
            "`allowedOrigins` cannot have \"{written}\"; \
             write `*`, or origins such as https://example.com:8443 with commas between"
        )
    };
    let each = list.split(',').map(str::trim).filter(|own| !own.is_empty());
    (each.map(|written| web_origin(written).ok_or_else(|| wrong(written)))).collect()
}

fn host_and_port(written: &str) -> Option<String> {
    let url = Url::parse(&format!("amqp://{written}")).ok()?;
    let is_bare = url.path().is_empty() && !written.contains(['@', '?', '#']);
    let (host, port) = url.host_str().zip(url.port()).filter(|_| is_bare)?;
    Some(format!("{host}:{port}"))
}
