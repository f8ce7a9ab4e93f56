//! A broker's settings, from code or from a config file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Broker, Error, Policy, address};
use crate::config::{self, Config, Io, Policies};
use crate::message::{Kind, LINK_PREFIX, Name, Pattern};

/// Settings for a [`Broker`]. Mistakes are reported by [`start`](Self::start).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    config: Config,
    mistake: Option<Error>,
    notes: Vec<String>,
}

impl Builder {
    /// Starts from a TOML file, an `activemq.xml` or a `broker.xml`, as `freshmq serve` reads them.
    /// The file can set everything, limits and links to other brokers included. It has listeners
    /// only if it names some.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let loaded = config::load(path.as_ref(), &config::Defines::default());
        let loaded = loaded.map_err(|error| Error::Invalid(error.to_string()))?;
        Ok(Self {
            notes: loaded.warnings().map(ToString::to_string).collect(),
            config: loaded.config,
            mistake: None,
        })
    }

    /// What in the file or in [`policies`](Self::policies) has no effect, each as
    /// `file:line: text`. They are also logged at start.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// How many shards to run. The default is one for each CPU.
    pub fn shards(mut self, count: usize) -> Self {
        self.config.shards = Some(count);
        self
    }

    /// The CPUs to pin the shards to, in order. The default is all that the process may use.
    pub fn cpus(mut self, cpus: impl IntoIterator<Item = usize>) -> Self {
        self.config.cpus = Some(cpus.into_iter().collect());
        self
    }

    /// How long a shard that has run out of work keeps polling before it sleeps. The default is
    /// zero, and with [`Duration::MAX`] it never sleeps.
    pub fn spin(mut self, time: Duration) -> Self {
        self.config.spin = time;
        self
    }

    /// How shards wait for sockets.
    pub fn io(mut self, io: Io) -> Self {
        self.config.io = io;
        self
    }

    /// Keeps persistent messages, durable subscriptions and pages in this directory, which is created
    /// and locked. Without one, everything is in memory. If the disk fails, the broker shuts down.
    pub fn data(mut self, directory: impl Into<PathBuf>) -> Self {
        self.config.data = Some(directory.into());
        self
    }

    /// Also serves AMQP, OpenWire and STOMP clients on `HOST:PORT`. Port 0 takes any free port.
    /// Beyond loopback it needs users, or [`allow_anonymous`](Self::allow_anonymous).
    pub fn listen(mut self, address: impl Into<String>) -> Self {
        self.config.listen.push(address.into());
        self
    }

    /// Also serves the admin API, the metrics and the console on `HOST:PORT`, from a thread of
    /// its own. Port 0 takes any free port. Beyond loopback it needs users, from a file.
    #[cfg(feature = "admin")]
    pub fn admin(mut self, address: impl Into<String>) -> Self {
        self.config.admin.address = config::AdminAddress::At(address.into());
        self
    }

    /// Clients must log in as one of the users that `freshmq user add` keeps in this file, which is
    /// read now. The program's own handles need no login, and have every right.
    pub fn users_file(mut self, path: impl AsRef<Path>) -> Self {
        if let Err(error) = self.config.access.use_users_file(path.as_ref()) {
            self.fail(error);
        }
        self
    }

    /// Lets in clients that give no user, also from other machines.
    pub fn allow_anonymous(mut self) -> Self {
        self.config.access.allows_anonymous = true;
        self
    }

    /// Drops the listeners named so far, such as a file's. Links that this broker makes stay.
    pub fn without_listeners(mut self) -> Self {
        self.config.listen.clear();
        self
    }

    /// Sets the policy of the topics that match a name or pattern, in place of any entry that has
    /// the same pattern. Where several match a topic, the narrowest applies. A topic that is named
    /// exactly exists from the start.
    pub fn topic(mut self, pattern: impl Into<String>, policy: Policy) -> Self {
        let written = pattern.into();
        match address::route(&written, Pattern::new) {
            Ok(route) if route.name.as_str().starts_with(LINK_PREFIX) => {
                self.fail(format!(
                    "names that start `{LINK_PREFIX}` are the broker's own"
                ));
            }
            Ok(route) if route.kind == Some(Kind::Topic) => {
                let declared = route.name.exact().filter(|name| !name.is_temporary());
                let (config, entry) = (&mut self.config, (route.name, Arc::new(policy.0)));
                replace(&mut config.topics, &mut config.declared, Kind::Topic, entry);
                (config.declared).extend(declared.map(|name| (Kind::Topic, name)));
            }
            Ok(_) => self.fail(format!("{written:?} is a queue; use `policies` for those")),
            Err(error) => self.fail(error),
        }
        self
    }

    /// Adds `[[queue]]` and `[[topic]]` entries, written and checked as in a config file. They have
    /// every setting: redelivery, dead letters, expiry, limits and lifecycle. Each takes the place
    /// of any earlier entry that has the same pattern. A `[[forward]]` or `[[virtual-topic]]` is
    /// added after the earlier ones.
    ///
    /// ```
    /// let broker = freshmq::Broker::builder()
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
        match config::parse_policies(Path::new("policies"), toml, self.config.limits) {
            Ok(loaded) => {
                (self.notes).extend(loaded.warnings().map(ToString::to_string));
                let (own, new) = (&mut self.config, loaded.config);
                for entry in new.queues.entries {
                    replace(&mut own.queues, &mut own.declared, Kind::Queue, entry);
                }
                for entry in new.topics.entries {
                    replace(&mut own.topics, &mut own.declared, Kind::Topic, entry);
                }
                own.declared.extend(new.declared);
                own.forwards.extend(new.forwards);
                own.virtual_topics.extend(new.virtual_topics);
            }
            Err(error) => self.fail(error),
        }
        self
    }

    fn fail(&mut self, mistake: impl ToString) {
        (self.mistake).get_or_insert_with(|| Error::Invalid(mistake.to_string()));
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
            return Err(Error::Invalid(text));
        }
        self.notes.iter().for_each(|note| tracing::warn!("{note}"));
        (self
            .config
            .idle_listeners()
            .chain(self.config.access.idle_users()))
        .for_each(|warning| tracing::warn!("{warning}"));
        Broker::start(self.config)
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
