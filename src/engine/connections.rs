//! What a whole connection asks of the engine, whatever its protocol: the settings, a timer, a client
//! id, and word that what it has done is in force.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::context::{Alarm, Waiter};
use super::placement::by_hash;
use super::round::Lane;
use super::{Engine, Envelope, Event, Now, Owner, Tick, Timer, TooManyHandles, forwarding};
use crate::config::{Config, Limits};
use crate::message::Name;

impl Engine {
    pub fn now(&self) -> Now {
        self.cx.now
    }

    pub fn config(&self) -> &Config {
        &self.cx.config
    }

    pub fn limits(&self) -> &Limits {
        &self.cx.config.limits
    }

    pub fn broker_name(&self) -> &str {
        &self.cx.config.name
    }

    pub fn has_store(&self) -> bool {
        self.cx.keeping.is_some()
    }

    /// For a connection that would then have `count` of `what`, such as subscriptions.
    pub fn check_handles(&self, count: usize, what: &'static str) -> Result<(), TooManyHandles> {
        let max = self.limits().handles_max;
        (count <= max)
            .then_some(())
            .ok_or(TooManyHandles { max, what })
    }

    pub fn random(&mut self) -> u64 {
        self.cx.random.u64(..)
    }

    /// Whether a rule feeds the queue from that address.
    pub fn feeds(&self, address: &Name, queue: &Name) -> bool {
        forwarding::feeds(&self.cx.config, address, queue)
    }

    /// Tells the owner `Timeout` by `deadline`, or earlier if the timer is already armed so.
    pub fn arm(&mut self, timer: &mut Timer, deadline: Tick, owner: Owner) {
        self.cx.timers.arm(timer, deadline, Alarm::Owner(owner));
    }

    pub fn cancel(&mut self, timer: &Timer) {
        self.cx.timers.cancel(timer);
    }

    /// Answered by `Synced`. A client that is told of a close only then finds it in force
    /// everywhere, on whichever shard it comes back.
    pub fn sync(&mut self, owner: Owner) {
        let lane = self.cx.kept_lane();
        self.cx
            .asked
            .join(lane, Waiter::Owner(owner, Event::Synced));
    }

    /// The same for the owner's settlements, answered by `Kept`. Returns false, and is not answered,
    /// if there is no disk to wait for.
    pub fn await_disk(&mut self, owner: Owner) -> bool {
        let keeps = self.cx.keeping.is_some();
        if keeps {
            (self.cx.asked).join(Lane::Kept, Waiter::Owner(owner, Event::Kept));
        }
        keeps
    }

    /// Answered by `Opened` or `Closed`.
    pub fn claim_client_id(&mut self, owner: Owner, id: &str) {
        let claim = Envelope::ClaimClientId(owner, id.into(), None);
        self.cx.ask(by_hash(id, self.cx.shards), claim);
    }

    /// The same, for a client whose connections all have one `lineage`. An earlier one that still
    /// has the id is `Expelled`, and this is answered once that has let go of all it had.
    pub fn reclaim_client_id(&mut self, owner: Owner, id: &str, lineage: u64) {
        // Or one user could expel another by repeating what that client has said of itself.
        let caller = self.cx.caller(owner);
        let user = caller.user().map_or("", |own| &own.name);
        let lineage = xxh3_64_with_seed(user.as_bytes(), lineage);
        let claim = Envelope::ClaimClientId(owner, id.into(), Some(lineage));
        self.cx.ask(by_hash(id, self.cx.shards), claim);
    }

    /// Comes after the owner's consumers have left, and is answered by `Synced`.
    pub fn release_client_id(&mut self, owner: Owner, id: &str) {
        let lane = self.cx.kept_lane();
        self.cx.asked.join(lane, Waiter::ClientId(owner, id.into()));
    }
}
