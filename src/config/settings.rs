//! Settings that hold for the whole broker, with their defaults.

use std::path::PathBuf;
use std::time::Duration;

use super::{
    Access, Admin, Forward, Handling, Link, Listener, Policies, QueuePolicy, TopicPolicy,
    VirtualTopic, WhenFull,
};
use crate::message::{Kind, Name, Pattern};

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Each is `HOST:PORT`, resolved when the broker starts. If there is none, `freshmq serve`
    /// uses `SERVE_ADDRESS` and an embedded broker does not listen.
    pub listen: Vec<String>,
    /// `None` runs a shard on each of the CPUs.
    pub shards: Option<usize>,
    /// Never empty. `None` is every CPU that the process may use.
    pub cpus: Option<Vec<usize>>,
    pub io: Io,
    /// How long a shard that has run out of work keeps polling before it parks.
    pub spin: Duration,
    /// Without one, nothing is durable and nothing pages.
    pub data: Option<PathBuf>,
    /// Whether the file asks for no data directory, so that `serve` does not supply its default.
    pub is_volatile: bool,
    pub limits: Limits,
    pub topics: Policies<TopicPolicy>,
    pub queues: Policies<QueuePolicy>,
    /// Destinations that exist from the start, and are never deleted.
    pub declared: Vec<(Kind, Name)>,
    pub forwards: Vec<Forward>,
    /// The first that fits a queue's name feeds it.
    pub virtual_topics: Vec<VirtualTopic>,
    pub links: Vec<Link>,
    /// Only those that set something.
    pub listeners: Vec<Listener>,
    pub access: Access,
    pub admin: Admin,
    pub metrics_destinations_max: usize,
    /// What other brokers know this one by. No file sets it: the runtime does.
    pub identity: u64,
    /// What advisories call this broker.
    pub name: String,
    /// Where Artemis's notifications are published.
    pub notification_topic: Name,
}

impl Config {
    pub const SHARDS_MAX: usize = 256;
    pub const SPIN_MAX: Duration = Duration::from_secs(1);
    pub const SERVE_ADDRESS: &str = "127.0.0.1:5672";
    pub const SERVE_DATA: &str = "freshmq-data";
    /// Ends each note that says why `serve` falls back on that.
    pub const DATA_ADVICE: &str = "pass `--data` to choose the place";

    /// What `serve` uses, unless a flag says otherwise.
    pub fn data_to_serve(&self) -> Option<PathBuf> {
        (self.data.clone()).or_else(|| (!self.is_volatile).then(|| Self::SERVE_DATA.into()))
    }

    /// The settings of each of `listen`.
    pub fn listener_settings(&self) -> Vec<Option<Listener>> {
        let mut rest = self.listeners.clone();
        let take = |address: &String| {
            let place = rest.iter().position(|own| own.address == *address)?;
            Some(rest.remove(place))
        };
        self.listen.iter().map(take).collect()
    }

    /// A warning for each listener's settings that are for an address that `listen` has lost.
    pub fn idle_listeners(&self) -> impl Iterator<Item = String> {
        let idle = (self.listeners.iter()).filter(|own| !self.listen.contains(&own.address));
        idle.map(|Listener { address, tls, .. }| {
            let even = tls.as_ref().map_or("", |_| ", TLS included,");
            format!("what is set for {address}{even} has no effect, since nothing listens there")
        })
    }

    pub fn handlings(&self) -> impl Iterator<Item = &Handling> {
        let queues = self.queues.all().map(|policy| &policy.handling);
        let topics = self.topics.all().map(|policy| &policy.handling);
        queues.chain(topics)
    }

    pub fn blocks_anywhere(&self) -> bool {
        (self.handlings()).any(|handling| handling.when_full == WhenFull::Block)
    }

    pub fn handling(&self, kind: Kind, name: &Pattern) -> &Handling {
        match kind {
            Kind::Queue => self.queue_handling(name),
            Kind::Topic => &self.topics.lookup(name).handling,
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: Vec::new(),
            shards: None,
            cpus: None,
            io: Io::Auto,
            spin: Duration::ZERO,
            data: None,
            is_volatile: false,
            limits: Limits::default(),
            topics: Policies::default(),
            queues: Policies::default(),
            declared: Vec::new(),
            forwards: Vec::new(),
            virtual_topics: Vec::new(),
            links: Vec::new(),
            listeners: Vec::new(),
            access: Access::default(),
            admin: Admin::default(),
            metrics_destinations_max: 1000,
            identity: 0,
            name: "freshmq".to_owned(),
            notification_topic: Name::new("activemq.notifications").expect("it is a name"),
        }
    }
}

/// The driver that waits for sockets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Io {
    /// io_uring if there is a listener, no spinning, and the kernel allows it, else epoll
    Auto,
    /// glommio on io_uring, or refuse to start
    Uring,
    /// epoll
    Epoll,
}

/// What one client may ask of the broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest frame accepted: from 512 bytes to 16 MiB.
    pub frame_bytes_max: u32,
    /// The largest encoded message accepted: at most 1 GiB.
    pub message_bytes_max: usize,
    /// Topics whose home is any one shard.
    pub topics_max: usize,
    /// Queues, and durable and shared subscriptions, whose home is any one shard.
    pub queues_max: usize,
    /// The messages that one transaction may send.
    pub transaction_bytes_max: usize,
    /// Memory for all messages together. `None` is for the runtime to work out, and else no limit.
    pub memory_bytes_max: Option<usize>,
    /// The same for the buffers of one shard's connections, in each direction.
    pub buffer_bytes_max: Option<usize>,
    /// How full the data directory's file system may be, in percent.
    pub disk_usage_max: u8,
    pub disk_bytes_max: Option<usize>,
    /// Pairs of a wildcard subscription and a topic that it matches, at any one home.
    pub matches_max: usize,
    /// Of clients and incoming links: in all, of any one user, and from any one IP address.
    pub connections_max: Option<usize>,
    pub connections_per_user_max: Option<usize>,
    pub connections_per_address_max: Option<usize>,
    /// Producers and consumers on one connection.
    pub handles_max: usize,
    /// Deliveries that one subscriber may leave unsettled before it is sent no more.
    pub unsettled_max: usize,
    /// The time from connecting to a finished login.
    pub login_timeout: Duration,
    /// Silence after which a connection is closed. Zero never closes one.
    pub idle_timeout: Duration,
    /// How long a link may be down before what waits only for it is given up.
    pub link_absence_max: Duration,
    pub lock_duration_max: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            frame_bytes_max: 128 << 10,
            message_bytes_max: 16 << 20,
            topics_max: 500_000,
            queues_max: 100_000,
            transaction_bytes_max: 256 << 20,
            memory_bytes_max: None,
            buffer_bytes_max: None,
            disk_usage_max: 98,
            disk_bytes_max: None,
            matches_max: 1_000_000,
            connections_max: None,
            connections_per_user_max: None,
            connections_per_address_max: None,
            handles_max: 10_000,
            unsettled_max: 100_000,
            login_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(60),
            link_absence_max: Duration::from_hours(24),
            lock_duration_max: Duration::from_mins(5),
        }
    }
}
