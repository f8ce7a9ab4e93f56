//! Watches what the broker sends for its answers to a receiver that settles second. fe2o3-amqp
//! acts on those and does not report them.

use std::collections::BTreeSet;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use fe2o3_amqp_types::definitions::Role;
use fe2o3_amqp_types::performatives::Disposition;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// A disposition's descriptor, in the short form that freshmq writes.
const DISPOSITION: [u8; 3] = [0x00, 0x53, 0x15];

/// The ids of the deliveries that the broker has settled as their sender, for a single session.
pub type Settlements = Arc<Mutex<BTreeSet<u32>>>;

#[derive(Debug)]
pub struct Tap {
    stream: TcpStream,
    unparsed: Vec<u8>,
    settlements: Settlements,
}

impl Tap {
    pub fn new(stream: TcpStream) -> (Self, Settlements) {
        let settlements = Settlements::default();
        let tap = Self {
            stream,
            unparsed: Vec::new(),
            settlements: settlements.clone(),
        };
        (tap, settlements)
    }

    fn parse(&mut self) {
        let mut rest = &self.unparsed[..];
        while let Some(start) = rest.first_chunk() {
            let bytes = match start {
                b"AMQP" => 8,
                size => u32::from_be_bytes(*size) as usize,
            };
            let Some((frame, after)) = rest.split_at_checked(bytes) else {
                break;
            };
            if frame[8..].starts_with(&DISPOSITION) {
                let found: Disposition = serde_amqp::from_slice(&frame[8..]).unwrap();
                if found.settled && found.role == Role::Sender {
                    let ids = found.first..=found.last.unwrap_or(found.first);
                    self.settlements.lock().unwrap().extend(ids);
                }
            }
            rest = after;
        }
        self.unparsed = rest.to_vec();
    }
}

impl AsyncRead for Tap {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.unparsed.extend_from_slice(&buffer.filled()[before..]);
        self.parse();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Tap {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
