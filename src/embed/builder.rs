//! A broker's settings, from code or from a config file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Broker, Error, ErrorKind, TopicPolicy, address};
use crate::config::{self, Config, ConfigError, Loaded, Note, Policies};
use crate::message::{Kind, Name, Pattern};

/// Settings for a [`Broker`]. A method that is named after a key of the config file sets that key.
/// Mistakes are reported by [`start`](Self::start).
///
/// ```
/// use freshmq::{Broker, TopicPolicy};
///
/// let broker = Broker::builder()
///     .shards(1)
///     .listen("127.0.0.1:0")
///     .topic("PRICES.>", TopicPolicy::new().key("TICKER").pending_limit(5))
///     .start()?;
/// assert_ne!(broker.listen_addresses()[0].port(), 0);
/// # Ok::<(), freshmq::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    config: Config,
    mistake: Option<Error>,
    notes: Vec<String>,
}

/// The driver that waits for sockets, for [`Builder::io`].
// Apart from the config's, whose traits are those of the command's dependencies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Io {
    /// io_uring if there is a listener and no [`spin`](Builder::spin), and both the build and the
    /// kernel allow it. Otherwise epoll.
    #[default]
    Auto,
    /// io_uring, or the broker does not start. It needs the feature `uring`.
    Uring,
    /// epoll.
    Epoll,
}

impl Builder {
    /// Starts from a TOML file, an `activemq.xml` or a `broker.xml`, as `freshmq serve` reads them.
    /// The file can set everything, limits, TLS and links to other brokers included. The broker has
    /// listeners, an admin API or a data directory only if the file or the builder names them.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("freshmq.toml");
    /// # std::fs::write(&path, "shards = 1\nlisten = '127.0.0.1:0'").unwrap();
    /// let broker = freshmq::Builder::from_file(path)?.without_listeners().start()?;
    /// assert!(broker.listen_addresses().is_empty());
    /// # Ok::<(), freshmq::Error>(())
    /// ```
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let loaded = config::load(path.as_ref(), &config::Defines::default());
        let loaded = loaded.map_err(config_error)?;
        Ok(Self {
            notes: loaded.warnings().map(Note::to_string).collect(),
            config: loaded.config,
            mistake: None,
        })
    }

    /// A line for each setting so far that has no effect, or another than its writer may expect.
    /// They are also logged at start.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// How many shards to run, from 1 to 256. The default is one for each CPU.
    pub fn shards(mut self, count: usize) -> Self {
        self.config.shards = Some(count);
        self
    }

    /// The CPUs to pin the shards to, in order. The default is all that the process may use. Keep
    /// the program's own busy threads off them.
    pub fn cpus(mut self, cpus: impl IntoIterator<Item = usize>) -> Self {
        self.config.cpus = Some(cpus.into_iter().collect());
        self
    }

    /// How long a shard that has run out of work keeps polling before it sleeps. The default is
    /// zero, and [`start`](Builder::start) refuses more than a second.
    pub fn spin(mut self, time: Duration) -> Self {
        self.config.spin = time;
        self
    }

    /// How shards wait for sockets. The default is [`Io::Auto`].
    pub fn io(mut self, io: Io) -> Self {
        self.config.io = match io {
            Io::Auto => config::Io::Auto,
            Io::Uring => config::Io::Uring,
            Io::Epoll => config::Io::Epoll,
        };
        self
    }

    /// Keeps persistent messages, durable subscriptions and pages in this directory, which is created
    /// and locked. Without one, everything is in memory. If the disk fails, the broker shuts down.
    pub fn data(mut self, directory: impl Into<PathBuf>) -> Self {
        self.config.data = Some(directory.into());
        self
    }

    /// Serves AMQP, OpenWire and STOMP clients on `HOST:PORT`, beside any address named earlier.
    /// Port 0 takes any free port. Beyond loopback it needs [users](Self::users_file), or
    /// [`allow_anonymous`](Self::allow_anonymous).
    pub fn listen(mut self, address: impl Into<String>) -> Self {
        self.config.listen.push(address.into());
        self
    }

    /// Serves the admin API, the metrics and the console on `HOST:PORT`, from a thread of its own.
    /// Port 0 takes any free port. Beyond loopback it needs [users](Self::users_file).
    ///
    /// It comes with the feature `admin`.
    #[cfg(feature = "admin")]
    pub fn admin(mut self, address: impl Into<String>) -> Self {
        self.config.admin.address = config::AdminAddress::At(address.into());
        self
    }

    /// Clients must log in as one of the users that `freshmq user add` keeps in this file, which is
    /// read now. The program's own handles need no login, and have every right.
    pub fn users_file(mut self, path: impl AsRef<Path>) -> Self {
        match self.config.access.use_users_file(path.as_ref()) {
            Ok(()) => self,
            Err(error) => self.fail(config_error(error)),
        }
    }

    /// Whether clients that give no user are let in, where there are users or beyond loopback.
    pub fn allow_anonymous(mut self, allows: bool) -> Self {
        self.config.access.allows_anonymous = allows;
        self
    }

    /// Drops the listeners named so far, such as a file's. Links that this broker makes stay.
    pub fn without_listeners(mut self) -> Self {
        self.config.listen.clear();
        self
    }

    /// Adds a `[[topic]]` entry for the topics that match a name or pattern, in place of any that has
    /// the same pattern. Where several match a topic, the narrowest applies. A topic that is named
    /// exactly exists from the start.
    pub fn topic(mut self, pattern: impl Into<String>, policy: TopicPolicy) -> Self {
        let pattern = pattern.into();
        // The program has not seen the entry's lines.
        let remark = |note: &Note| format!("the policy of {pattern:?}: {}", note.text);
        if let (Kind::Queue, _) = address::split(&pattern) {
            let text = format!("{pattern:?} is a queue; use `policies` for those");
            return self.fail(Error::invalid(text));
        }
        match self.parse(&policy.into_entry(&pattern)) {
            Ok(loaded) => {
                self.notes.extend(loaded.warnings().map(remark));
                self.add_entries(loaded.config)
            }
            Err(ConfigError::Refused(notes)) => {
                let lines: Vec<_> = notes.iter().map(remark).collect();
                self.fail(Error::invalid(lines.join("\n")))
            }
            Err(error) => self.fail(config_error(error)),
        }
    }

    /// Adds `[[queue]]` and `[[topic]]` entries, written and checked as in a config file. They have
    /// every setting: redelivery, dead letters, expiry, limits and lifecycle. Each takes the place
    /// of any earlier entry that has the same pattern. A `[[forward]]` or `[[virtual-topic]]` is
    /// added after the earlier ones.
    ///
    /// ```
    /// let broker = freshmq::Broker::builder()
    ///     .shards(1)
    ///     .policies(
    ///         "[[queue]]
    ///          match = 'ORDERS'
    ///          attempts-max = 3
    ///          redelivery-delay = '1s'",
    ///     )
    ///     .start()?;
    /// assert_eq!(broker.counters()?.queues["ORDERS"].entered, 0);
    /// # Ok::<(), freshmq::Error>(())
    /// ```
    pub fn policies(mut self, toml: &str) -> Self {
        match self.parse(toml) {
            Ok(loaded) => {
                self.notes.extend(loaded.warnings().map(Note::to_string));
                self.add_entries(loaded.config)
            }
            Err(error) => self.fail(config_error(error)),
        }
    }

    /// Returns once every shard runs and every listener accepts.
    pub fn start(self) -> Result<Broker, Error> {
        if let Some(mistake) = self.mistake {
            return Err(mistake);
        }
        let shards = (self.config.shards).or(self.config.cpus.as_ref().map(Vec::len));
        let no_cpus = self.config.cpus.as_ref().is_some_and(Vec::is_empty);
        if no_cpus || shards.is_some_and(|count| !(1..=Config::SHARDS_MAX).contains(&count)) {
            let text = format!(
                "a broker needs a CPU, and 1 to {} shards",
                Config::SHARDS_MAX
            );
            return Err(Error::invalid(text));
        }
        if self.config.spin > Config::SPIN_MAX {
            let text = format!("a shard may spin for at most {:?}", Config::SPIN_MAX);
            return Err(Error::invalid(text));
        }
        let idle = (self.config.idle_listeners()).chain(self.config.access.idle_users());
        for note in self.notes.into_iter().chain(idle) {
            tracing::warn!("{note}");
        }
        Broker::start(self.config)
    }

    fn parse(&self, toml: &str) -> Result<Loaded, ConfigError> {
        config::parse_policies(Path::new("policies"), toml, self.config.limits)
    }

    fn add_entries(mut self, new: Config) -> Self {
        let own = &mut self.config;
        for entry in new.queues.entries {
            replace(&mut own.queues, &mut own.declared, Kind::Queue, entry);
        }
        for entry in new.topics.entries {
            replace(&mut own.topics, &mut own.declared, Kind::Topic, entry);
        }
        own.declared.extend(new.declared);
        own.forwards.extend(new.forwards);
        own.virtual_topics.extend(new.virtual_topics);
        self
    }

    fn fail(mut self, mistake: Error) -> Self {
        self.mistake.get_or_insert(mistake);
        self
    }
}

fn config_error(error: ConfigError) -> Error {
    let text = error.to_string();
    match error {
        ConfigError::Unreadable { cause, .. } => Error::of_system(ErrorKind::Invalid, text, cause),
        _ => Error::invalid(text),
    }
}

/// Whether the name is declared is then for the new entry to say.
fn replace<P>(
    policies: &mut Policies<P>,
    declared: &mut Vec<(Kind, Name)>,
    kind: Kind,
    (pattern, policy): (Pattern, Arc<P>),
) {
    let is_same = |other: &Pattern| other.covers(&pattern) && pattern.covers(other);
    declared.retain(|(other, name)| *other != kind || !is_same(name));
    policies.entries.retain(|(other, _)| !is_same(other));
    policies.entries.push((pattern, policy));
}
