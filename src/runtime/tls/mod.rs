//! TLS, by rustls. A handshake costs as much as thousands of messages, so none runs on a shard: a
//! listener has a thread for its own, and a link's is on the thread that dials. A shard gets a
//! finished [`Session`], and only seals and opens its records.

mod causes;
mod handshakes;
mod pem;
mod session;
mod settings;
#[cfg(test)]
mod tests;

use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

#[cfg(feature = "cli")]
pub use causes::Failure;
pub use handshakes::run as serve;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};
pub use session::Session;
pub use settings::{authorities, provider, server_config};

use super::TlsError;
use crate::config::ClientTls;

pub type Server = Arc<rustls::ServerConfig>;

/// The side that dials.
#[derive(Clone, Debug)]
pub struct Connector {
    config: Arc<ClientConfig>,
    server_name: Option<String>,
}

impl Connector {
    pub fn new(settings: &ClientTls) -> Result<Self, TlsError> {
        Ok(Self {
            config: settings::client_config(settings)?,
            server_name: settings.server_name.clone(),
        })
    }

    /// Blocks until the server has proved to be `host`. The stream itself must not block.
    pub fn shake_hands(
        &self,
        mut stream: &TcpStream,
        host: &str,
        patience: Duration,
    ) -> io::Result<Box<Session>> {
        let deadline = Instant::now() + patience;
        let name = (self.server_name.as_deref().unwrap_or(host)).trim_matches(['[', ']']);
        let name = ServerName::try_from(name.to_owned())
            .map_err(|_| io::Error::other(format!("no certificate can be for {name:?}")))?;
        let client = ClientConnection::new(self.config.clone(), name).map_err(io::Error::other)?;
        let mut session = Session::new(client.into());
        while !session.shake_hands(&mut stream)? {
            let left = deadline.saturating_duration_since(Instant::now());
            let mut interest = PollFlags::IN;
            interest.set(PollFlags::OUT, session.has_unsent());
            let timeout = Timespec::try_from(left).ok();
            match poll(&mut [PollFd::new(stream, interest)], timeout.as_ref()) {
                Ok(ready) if ready == 0 || left.is_zero() => {
                    let text = format!("the TLS handshake has not ended within {patience:?}");
                    return Err(io::Error::new(io::ErrorKind::TimedOut, text));
                }
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(session)
    }
}
