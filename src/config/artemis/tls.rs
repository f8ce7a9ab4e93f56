//! Reads the TLS options of an acceptor's or a link's URL.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::spelling::nearest;
use crate::config::xml::tls::{self, Stores, WISHES, Wishes};
use crate::config::xml::{Node, properties};
use crate::config::{ClientTls, ServerTls, Verdict};

/// Those that take effect, with spaces between.
pub const APPLIED: &str = "keyStorePath keyStoreType trustStorePath crlPath needClientAuth wantClientAuth enabledProtocols";
pub const NOT_NEEDED: &str = "keyStorePassword keyStoreProvider keyStoreAlias trustStorePassword trustStoreType trustStoreProvider sslProvider sslContext";
pub const UNSUPPORTED: &str =
    "enabledCipherSuites trustAll sniHost sslAutoReload verifyHost trustManagerFactoryPlugin";

pub fn is_option(name: &str) -> bool {
    let lists = [APPLIED, NOT_NEEDED, UNSUPPORTED];
    lists
        .iter()
        .flat_map(|own| own.split(' '))
        .any(|own| own == name)
}

/// A URL that has `sslEnabled`. No password of it is resolved or shown.
pub struct Url<'a, 'u> {
    pub node: Node<'a>,
    pub options: &'u [(&'u str, &'u str)],
}

impl Url<'_, '_> {
    pub fn server(&self) -> Option<Arc<ServerTls>> {
        let mut wishes = Wishes::default();
        for &(name, value) in self.options {
            match nearest(name, WISHES) {
                _ if WISHES.contains(&name) => drop(wishes.read(self.node, name, value)),
                _ if is_option(name) => self.judge(name, value),
                Some(meant) => {
                    let text = format!("the option `{name}` is not known; did you mean `{meant}`?");
                    self.node.note(Verdict::Security, text);
                }
                None => {}
            }
        }
        (self.stores()?).server(self.node, &wishes, ["`keyStorePath`", "`trustStorePath`"])
    }

    pub fn client(&self) -> Option<ClientTls> {
        let mut tls = self.stores()?.client(self.node);
        for &(name, value) in self.options.iter().filter(|(name, _)| is_option(name)) {
            match name {
                "verifyHost" => {
                    tls::note_verification(self.node, name, !value.eq_ignore_ascii_case("false"))
                }
                "sniHost" => {
                    tls.server_name = Some(value.to_owned());
                    (self.node).note(Verdict::Applied, "`sniHost` sets `tls-server-name`");
                }
                "crlPath" => {}
                _ => self.judge(name, value),
            }
        }
        Some(tls)
    }

    fn judge(&self, name: &str, value: &str) {
        let is_off = value.eq_ignore_ascii_case("false");
        let (verdict, text) = match name {
            "keyStorePath" => (Verdict::Applied, "sets `tls-certificate`"),
            "trustStorePath" => (Verdict::Applied, "names the CAs that are trusted"),
            "crlPath" => (Verdict::Applied, "sets `tls-crl`"),
            "keyStorePassword" | "trustStorePassword" | "keyStoreAlias" => (
                Verdict::NotNeeded,
                "has no use; a PEM file has no password, and one key",
            ),
            "keyStoreType" if value.eq_ignore_ascii_case("PEMCFG") => (
                Verdict::Applied,
                "says that `keyStorePath` names the PEM files",
            ),
            "keyStoreType" | "trustStoreType" | "keyStoreProvider" | "trustStoreProvider" => {
                (Verdict::NotNeeded, "has no use; a store must be PEM")
            }
            "sslProvider" | "sslContext" => (Verdict::NotNeeded, "concerns Java's TLS"),
            "sslAutoReload" | "trustAll" if is_off => {
                (Verdict::NotNeeded, "asks for what freshmq does anyway")
            }
            "sslAutoReload" => (
                Verdict::Unsupported,
                "has no effect; SIGHUP reloads certificates",
            ),
            "trustAll" => (
                Verdict::Unsupported,
                "has no effect; every certificate is verified",
            ),
            "sniHost" => (
                Verdict::Unsupported,
                "has no effect; a client may ask for any name",
            ),
            "trustManagerFactoryPlugin" => (
                Verdict::Security,
                "has Java code decide whom to trust; replace it with `trustStorePath`",
            ),
            _ => (
                Verdict::Unsupported,
                "has no effect; the link has freshmq's own defaults",
            ),
        };
        self.node.note(verdict, format!("`{name}` {text}"));
    }

    fn option(&self, name: &str) -> Option<&str> {
        Some(self.options.iter().rfind(|(own, _)| *own == name)?.1)
    }

    fn stores(&self) -> Option<Stores> {
        let path = |name| match self.option(name) {
            Some(written) => tls::path(self.node, name, written).map(Some),
            None => Some(None),
        };
        let mut stores = Stores {
            certificate: path("keyStorePath")?,
            key: None,
            trusted: path("trustStorePath")?,
            crl: path("crlPath")?,
        };
        let kind = self
            .node
            .resolve(self.option("keyStoreType").unwrap_or_default())?;
        if let Some(list) = stores
            .certificate
            .take_if(|_| kind.eq_ignore_ascii_case("PEMCFG"))
        {
            let [certificate, key] = self.sources(&list)?;
            (stores.certificate, stores.key) = (Some(certificate), Some(key));
        }
        Some(stores.or_properties(self.node))
    }

    /// A store of the type PEMCFG is a properties file that names the certificate and the key.
    fn sources(&self, list: &Path) -> Option<[PathBuf; 2]> {
        let refuse = |cause| format!("cannot use the PEMCFG store {}: {cause}", list.display());
        let read = || {
            // Opening a pipe would wait for ever.
            let pairs = list.is_file().then(|| properties::read(list));
            let mut pairs =
                (pairs.ok_or("there is no such file")?).map_err(|own| own.to_string())?;
            let sources = pairs.remove("source.cert").zip(pairs.remove("source.key"));
            sources.ok_or("it needs `source.cert` and `source.key`".to_owned())
        };
        let ((_, certificate), (_, key)) =
            read().map_or_else(|cause| self.node.refuse(refuse(cause)), Some)?;
        let path = |name, written| tls::path(self.node, name, written);
        Some([
            path("source.cert", &certificate)?,
            path("source.key", &key)?,
        ])
    }
}
