//! The load's connections on one thread, and one turn of work on them.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

use super::body::{Bodies, Found};
use super::connection::Connection;
use super::ledger::Ledger;
use super::pace::Schedule;
use super::{Arguments, Part, Wire};
use crate::cli::broker_url::BrokerUrl;

const PUBLISHER: Token = Token(usize::MAX);
const READ_BYTES: usize = 256 << 10;
/// The publisher queues no more than this for its socket.
const UNSENT_BYTES_MAX: usize = 256 << 10;
const STALLED_RECEIVE_BUFFER_BYTES: usize = 16 << 10;
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(100);

pub struct Load<'a, W> {
    arguments: &'a Arguments,
    url: BrokerUrl,
    origin: Instant,
    poll: Poll,
    events: Events,
    buffer: Vec<u8>,
    keep_alive_due: Duration,
    publisher: Publisher<W>,
    pub subscribers: Vec<Subscriber<W>>,
    pub stalled: Vec<Connection<W>>,
    /// With a schedule, every turn publishes what is due.
    pub schedule: Option<Schedule>,
}

pub struct Subscriber<W> {
    pub connection: Connection<W>,
    pub ledger: Ledger,
    pub probed: bool,
}

struct Publisher<W> {
    connection: Connection<W>,
    bodies: Bodies,
    keys: Vec<String>,
    next_key: usize,
    published: u64,
}

impl<'a, W: Wire> Load<'a, W> {
    /// Starts with the publisher's connection alone.
    pub fn new(arguments: &'a Arguments) -> Result<Self> {
        let url = W::url(arguments.url.as_deref().unwrap_or(W::DEFAULT_URL))?;
        let poll = Poll::new()?;
        let wire = W::new(&url, arguments, Part::Publisher, Duration::ZERO)?;
        let publisher = Publisher {
            connection: connect(&poll, &url, wire, PUBLISHER, None)?,
            bodies: Bodies::new(arguments.body_bytes),
            keys: (0..arguments.keys)
                .map(|key| format!("K{key:03}"))
                .collect(),
            next_key: 0,
            published: 0,
        };
        Ok(Self {
            arguments,
            url,
            origin: Instant::now(),
            poll,
            events: Events::with_capacity(1024),
            buffer: vec![0; READ_BYTES + arguments.body_bytes],
            keep_alive_due: Duration::ZERO,
            publisher,
            subscribers: Vec::new(),
            stalled: Vec::new(),
            schedule: None,
        })
    }

    #[inline]
    pub fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    /// Numbered messages queued so far.
    pub fn published(&self) -> u64 {
        self.publisher.published
    }

    /// Deliveries so far, to all subscribers.
    pub fn delivered(&self) -> u64 {
        self.subscribers
            .iter()
            .map(|subscriber| subscriber.ledger.received())
            .sum()
    }

    /// How far the slowest subscriber has got.
    pub fn slowest(&self) -> u64 {
        self.subscribers
            .iter()
            .map(|subscriber| subscriber.ledger.reached())
            .min()
            .unwrap_or(0)
    }

    pub fn is_ready(&self) -> bool {
        self.publisher.connection.wire.is_ready()
            && self
                .subscribers
                .iter()
                .all(|subscriber| subscriber.connection.wire.is_ready())
    }

    pub fn add_subscriber(&mut self, part: Part) -> Result<()> {
        let wire = W::new(&self.url, self.arguments, part, self.now())?;
        let receive_buffer_bytes = (part == Part::Stalled).then_some(STALLED_RECEIVE_BUFFER_BYTES);
        let connection = connect(
            &self.poll,
            &self.url,
            wire,
            Token(self.subscribers.len()),
            receive_buffer_bytes,
        )?;
        self.subscribers.push(Subscriber {
            connection,
            ledger: Ledger::default(),
            probed: false,
        });
        Ok(())
    }

    /// Stops reading from every subscriber added so far.
    pub fn stall_subscribers(&mut self) -> Result<()> {
        for Subscriber { mut connection, .. } in self.subscribers.drain(..) {
            self.poll.registry().deregister(&mut connection.stream)?;
            self.stalled.push(connection);
        }
        Ok(())
    }

    /// Publishes a message that is not counted, unless flow control forbids it for now.
    pub fn publish_uncounted(&mut self, body: &[u8]) -> Result<bool> {
        let now = self.now();
        let Publisher {
            connection, keys, ..
        } = &mut self.publisher;
        let key = keys.first().map(String::as_str);
        let queued = connection.wire.poll_transmit().len() < UNSENT_BYTES_MAX
            && connection.wire.publish(key, body)?;
        connection.write(now).context("the publisher")?;
        Ok(queued)
    }

    /// Publishes numbered messages until there are `limit`, or flow control forbids more.
    pub fn publish_up_to(&mut self, limit: u64) -> Result<()> {
        self.publisher.publish_up_to(limit, self.origin, None)
    }

    /// Waits at most `patience` for the sockets, and serves those that are ready.
    pub fn turn(&mut self, patience: Duration) -> Result<()> {
        self.publisher
            .publish_due(self.origin, &mut self.schedule)?;
        match self.poll.poll(&mut self.events, Some(patience)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }
        for event in &self.events {
            let (buffer, origin, hung_up) = (
                &mut self.buffer[..],
                self.origin,
                event.is_read_closed() || event.is_error(),
            );
            let readable = event.is_readable() || hung_up;
            if let Some(Subscriber {
                connection,
                ledger,
                probed,
            }) = self.subscribers.get_mut(event.token().0)
            {
                let (bodies, published, schedule) = (
                    &self.publisher.bodies,
                    self.publisher.published,
                    &mut self.schedule,
                );
                let name = || format!("subscriber {}", event.token().0 + 1);
                if readable {
                    let read = connection.read(
                        buffer,
                        origin,
                        hung_up,
                        #[inline(always)]
                        |body, now| match bodies.check(body) {
                            Found::Numbered(sequence) => {
                                if ledger.record(sequence, published)
                                    && let Some(schedule) = schedule
                                {
                                    schedule.arrived(sequence, now);
                                }
                            }
                            Found::Probe => *probed = true,
                            Found::Ballast => {}
                            Found::Corrupt => ledger.record_corrupt(),
                        },
                    );
                    read.with_context(name)?;
                }
                if event.is_writable() {
                    connection.handle_writable(origin).with_context(name)?;
                }
            } else {
                let connection = &mut self.publisher.connection;
                if readable {
                    connection
                        .read(buffer, origin, hung_up, |_, _| ())
                        .context("the publisher")?;
                }
                if event.is_writable() {
                    connection
                        .handle_writable(origin)
                        .context("the publisher")?;
                }
            }
            // Serving many subscribers takes long enough to make the publisher late.
            self.publisher.publish_due(origin, &mut self.schedule)?;
        }
        self.keep_alive()
    }

    fn keep_alive(&mut self) -> Result<()> {
        let now = self.now();
        if now < self.keep_alive_due {
            return Ok(());
        }
        self.keep_alive_due = now + KEEP_ALIVE_INTERVAL;
        self.publisher
            .connection
            .keep_alive(now)
            .context("the publisher")?;
        for (index, subscriber) in self.subscribers.iter_mut().enumerate() {
            subscriber
                .connection
                .keep_alive(now)
                .with_context(|| format!("subscriber {}", index + 1))?;
        }
        for connection in &mut self.stalled {
            // A broker may drop a stalled subscriber. `close` counts those.
            connection.keep_alive(now).ok();
        }
        Ok(())
    }

    /// Ends every connection, and returns how many stalled ones the broker had closed.
    pub fn close(mut self) -> usize {
        let now = self.now();
        let stalled_closed = self
            .stalled
            .iter()
            .filter(|connection| connection.is_hung_up())
            .count();
        let healthy = self
            .subscribers
            .iter_mut()
            .map(|subscriber| &mut subscriber.connection);
        for connection in healthy
            .chain(&mut self.stalled)
            .chain([&mut self.publisher.connection])
        {
            connection.wire.close();
            // The measurement is over, and dropping the socket ends the connection anyway.
            connection.write(now).ok();
        }
        stalled_closed
    }
}

impl<W: Wire> Publisher<W> {
    #[inline]
    fn publish_due(&mut self, origin: Instant, schedule: &mut Option<Schedule>) -> Result<()> {
        match schedule {
            Some(schedule) => {
                self.publish_up_to(schedule.limit(origin.elapsed()), origin, Some(schedule))
            }
            None => Ok(()),
        }
    }

    fn publish_up_to(
        &mut self,
        limit: u64,
        origin: Instant,
        mut schedule: Option<&mut Schedule>,
    ) -> Result<()> {
        while self.published < limit {
            let (now, before) = (origin.elapsed(), self.published);
            let wire = &mut self.connection.wire;
            while self.published < limit
                && wire.poll_transmit().len() < UNSENT_BYTES_MAX
                && wire.publish(
                    self.keys.get(self.next_key).map(String::as_str),
                    self.bodies.numbered(self.published),
                )?
            {
                if let Some(schedule) = &mut schedule {
                    schedule.sent(self.published, now);
                }
                self.published += 1;
                self.next_key = if self.next_key + 1 < self.keys.len() {
                    self.next_key + 1
                } else {
                    0
                };
            }
            self.connection.write(now).context("the publisher")?;
            if self.published == before {
                break;
            }
        }
        Ok(())
    }
}

fn connect<W: Wire>(
    poll: &Poll,
    url: &BrokerUrl,
    wire: W,
    token: Token,
    receive_buffer_bytes: Option<usize>,
) -> Result<Connection<W>> {
    let mut stream = TcpStream::from_std(url.connect(receive_buffer_bytes)?);
    poll.registry()
        .register(&mut stream, token, Interest::READABLE | Interest::WRITABLE)?;
    Ok(Connection::new(wire, stream))
}
