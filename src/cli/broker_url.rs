//! Where a broker is, as a command line gives it.

use std::fmt;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::percent_decode_str;
use socket2::{Domain, Socket, Type};
use url::Url;

use super::password::{password_of, usual_user};
use super::tls_flags::TlsFlags;
use crate::config::ClientTls;
use crate::protocol::amqp::client::{Credentials, Options};
use crate::runtime::Channel;
use crate::runtime::tls::Connector;

pub const DEFAULT_URL: &str = "amqp://127.0.0.1:5672";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Each scheme with TLS, after the one without, and its usual port.
const TLS_SCHEMES: [(&str, &str, u16); 4] = [
    ("amqp", "amqps", 5671),
    ("amqp", "amqp+ssl", 5671),
    ("openwire", "ssl", 61617),
    ("stomp", "stomp+ssl", 61612),
];

/// `SCHEME://[USER:PASSWORD@]HOST[:PORT]`. Neither it nor its errors ever show the password.
///
/// It has no `FromStr` on purpose: clap repeats a value that it could not parse.
#[derive(Clone, Debug)]
pub struct BrokerUrl {
    scheme: &'static str,
    host: String,
    port: u16,
    /// With a scheme for TLS, once it has been given its flags.
    tls: Option<Connector>,
    pub credentials: Option<Credentials>,
}

impl BrokerUrl {
    pub fn amqp(text: &str) -> Result<Self> {
        Self::parse(text, "amqp", 5672)
    }

    pub fn parse(text: &str, scheme: &'static str, default_port: u16) -> Result<Self> {
        let form = || format!("the URL must have the form {scheme}://[USER:PASSWORD@]HOST[:PORT]");
        let url = Url::parse(text).with_context(form)?;
        let mut with_tls = TLS_SCHEMES.into_iter();
        let (scheme, default_port) = with_tls
            .find(|&(plain, tls, _)| (plain, tls) == (scheme, url.scheme()))
            .map_or((scheme, default_port), |(_, tls, port)| (tls, port));
        ensure!(url.scheme() == scheme, form());
        ensure!(
            matches!(url.path(), "" | "/") && url.query().is_none() && url.fragment().is_none(),
            "{}; in a password, write / ? # as %2F %3F %23",
            form()
        );
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = match decode(url.username()) {
            none if none.is_empty() => usual_user()?,
            user => user,
        };
        let credentials = match (user, url.password().map(decode)) {
            (user, _) if user.is_empty() => None,
            (user, password) => Some(Credentials {
                password: match password {
                    Some(password) => password,
                    None => password_of(&user)?.unwrap_or_default(),
                },
                user,
            }),
        };
        Ok(Self {
            scheme,
            host: url.host_str().with_context(form)?.to_owned(),
            port: url.port().unwrap_or(default_port),
            tls: None,
            credentials,
        })
    }

    pub fn with_tls(mut self, flags: &TlsFlags) -> Result<Self> {
        let settings = flags.settings();
        if self.is_tls() {
            self.tls = Some(Connector::new(&settings).context("cannot set up TLS")?);
        } else {
            ensure!(
                settings == ClientTls::default(),
                "--ca and --certificate are for TLS, and {self} is plain; use a scheme such as amqps://"
            );
        }
        Ok(self)
    }

    fn is_tls(&self) -> bool {
        TLS_SCHEMES.iter().any(|&(_, tls, _)| tls == self.scheme)
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// A client's options for this broker.
    pub fn options(&self, container_id: String) -> Options {
        Options {
            hostname: Some(self.host.clone()),
            credentials: self.credentials.clone(),
            ..Options::new(container_id)
        }
    }

    /// Connects to the first of the host's addresses that answers. The stream does not block.
    pub fn connect(&self, receive_buffer_bytes: Option<usize>) -> Result<Channel<TcpStream>> {
        assert_eq!(self.is_tls(), self.tls.is_some(), "`with_tls` comes first");
        let host = self.host.trim_matches(['[', ']']);
        let addresses = (host, self.port)
            .to_socket_addrs()
            .with_context(|| format!("cannot find the host of {self}"))?;
        let mut failure = anyhow!("the host has no address");
        for address in addresses {
            match connect_to(address, receive_buffer_bytes) {
                Ok(stream) => {
                    let shake = |tls: &Connector| tls.shake_hands(&stream, host, CONNECT_TIMEOUT);
                    let session = (self.tls.as_ref().map(shake).transpose())
                        .map_err(advise)
                        .with_context(|| format!("cannot connect to {self}"))?;
                    return Ok(Channel::new(stream, session));
                }
                Err(error) => failure = error.into(),
            }
        }
        Err(failure.context(format!("cannot connect to {self}")))
    }
}

fn advise(error: std::io::Error) -> anyhow::Error {
    match error.to_string().contains("is not from a CA") {
        true => anyhow!(
            "{error}; pass --ca with its issuer's certificate, or its own if it is self-signed"
        ),
        false => error.into(),
    }
}

fn connect_to(
    address: SocketAddr,
    receive_buffer_bytes: Option<usize>,
) -> std::io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // Before connecting, because the handshake fixes the window's scale.
    if let Some(bytes) = receive_buffer_bytes {
        socket.set_recv_buffer_size(bytes)?;
    }
    socket.connect_timeout(&address.into(), CONNECT_TIMEOUT)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_nonblocking(true)?;
    Ok(socket.into())
}

impl fmt::Display for BrokerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", self.scheme, self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_decoded_and_the_port_has_a_default() {
        let url = BrokerUrl::amqp("amqp://ann:se%2Fcret@[::1]").unwrap();
        assert_eq!(url.to_string(), "amqp://[::1]:5672");
        assert!(!format!("{url:?}").contains("cret"));
        assert_eq!(
            url.credentials,
            Some(Credentials {
                user: "ann".into(),
                password: "se/cret".into()
            })
        );
        assert_eq!(
            BrokerUrl::amqp(DEFAULT_URL).unwrap().to_string(),
            DEFAULT_URL
        );
    }

    #[test]
    fn a_bad_url_is_explained_without_its_password() {
        for text in [
            "stomp+ssl://ann:secret@host",
            "amqp://ann:secret@host:x",
            "amqp://ann:1/secret@host",
            "ann:secret@host",
            "amqp://",
        ] {
            let error = format!("{:#}", BrokerUrl::amqp(text).unwrap_err());
            assert!(
                error.contains("amqp://[USER:PASSWORD@]HOST[:PORT]") && !error.contains("secret"),
                "{error}"
            );
        }
    }
}
