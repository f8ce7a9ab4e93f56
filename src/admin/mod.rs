//! The HTTP API, on a thread of its own. It asks the shards through their desks, and does all the
//! joining, sorting and formatting itself.

mod actions;
mod caller;
mod census;
#[cfg(feature = "console")]
mod console;
mod failure;
mod growth;
mod guard;
mod health;
mod history;
mod https;
mod jobs;
mod last_values;
mod listings;
mod login;
mod messages;
mod metrics;
pub mod model;
mod routes;
mod server;

use std::sync::{Arc, PoisonError, RwLock};

use axum::http::StatusCode;
pub use caller::Caller;
pub use census::Census;
use census::Counter;
pub use failure::Failure;
use jobs::Jobs;
use login::Logins;
use model::State;
#[cfg(feature = "internals")]
pub use routes::table as routes;
pub use server::{Server, ServerError};
use tokio::sync::{Semaphore, oneshot};

use crate::config::Config;
use crate::engine::Reply;
use crate::runtime::{Desk, Order};
use crate::shard::Inquiry;

/// Requests that may be copying messages out of the shards. Others wait their turn.
const READERS_MAX: usize = 4;

/// What every request shares. No shard takes any of its locks.
pub struct Admin {
    standing: RwLock<Standing>,
    /// Whether it listens on loopback.
    is_local: bool,
    counter: Counter,
    logins: Logins,
    jobs: Jobs,
    series: Arc<metrics::Series>,
    archive: history::Archive,
}

#[derive(Clone)]
struct Standing {
    state: State,
    /// The newest.
    config: Arc<Config>,
    shards: Option<Arc<Shards>>,
}

/// Of a broker that is ready.
struct Shards {
    desks: Vec<Arc<Desk>>,
    cpus: Vec<usize>,
    /// The config that it started with, which says where each home is.
    placement: Arc<Config>,
    readers: Arc<Semaphore>,
}

impl Admin {
    fn new(config: Arc<Config>, is_local: bool) -> Self {
        Self {
            standing: RwLock::new(Standing {
                state: State::Starting,
                config,
                shards: None,
            }),
            is_local,
            counter: Counter::default(),
            logins: Logins::default(),
            jobs: Jobs::default(),
            series: Arc::default(),
            archive: history::Archive::default(),
        }
    }

    fn standing(&self) -> Standing {
        (self.standing.read().unwrap_or_else(PoisonError::into_inner)).clone()
    }

    fn change(&self, change: impl FnOnce(&mut Standing)) {
        change(
            &mut self
                .standing
                .write()
                .unwrap_or_else(PoisonError::into_inner),
        );
    }

    fn shards(&self) -> Result<Arc<Shards>, Failure> {
        let standing = self.standing();
        let cause = match standing.state {
            State::Standby => "this broker is a standby; ask the one that has the data directory",
            _ => "the broker is still starting; try again",
        };
        (standing.shards).ok_or_else(|| Failure::new(StatusCode::SERVICE_UNAVAILABLE, cause))
    }
}

impl Shards {
    /// A desk blocks while its ring is full, so this thread must not wait at one.
    async fn tell(&self, shard: usize, inquiry: Inquiry) {
        let desk = self.desks[shard].clone();
        let _ = tokio::task::spawn_blocking(move || desk.send(Order::Ask(inquiry))).await;
    }

    async fn ask<T: Send + 'static>(
        &self,
        shard: usize,
        inquiry: impl FnOnce(Reply<T>) -> Inquiry,
    ) -> Result<T, Failure> {
        let (reply, answer) = oneshot::channel();
        let inquiry = inquiry(Box::new(move |own| drop(reply.send(own))));
        self.tell(shard, inquiry).await;
        answer.await.map_err(|_| Failure::stopping())
    }

    /// `ask`, for messages. Its place is taken until the shard answers, even if nobody waits.
    async fn read<T: Send + 'static>(
        &self,
        shard: usize,
        inquiry: impl FnOnce(Reply<T>) -> Inquiry,
    ) -> Result<T, Failure> {
        let place = self.readers.clone().acquire_owned().await;
        let holding = |reply: Reply<T>| {
            inquiry(Box::new(move |own| {
                drop(place);
                reply(own)
            }))
        };
        self.ask(shard, holding).await
    }
}
