//! The reports by which each end measures the link, and the review that comes with the slowest.
//!
//! Reports go on while nothing else crosses, and are themselves reported. So a threshold that has
//! shut every message out still has something to come down by.

use std::time::Duration;

use tracing::warn;

use super::{Link, Stream, clock};
use crate::config::Threshold;
use crate::engine::{Engine, LinkId, Tick};
use crate::federation::control::{Control, Progress};
use crate::federation::pipe::Arrival;
use crate::message::UnixMillis;
use crate::protocol::amqp::client::DeliveryId;

const REVIEW_INTERVAL: Duration = Duration::from_millis(250);
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// A message's arrival is reported within a sixteenth of the round trip, and within these.
const REPORT_DELAYS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(20));

/// While one of our transfers has been unreported for this long, only the review sends a report.
const OVERDUE: Duration = Duration::from_secs(10);

/// After this many round trips and a second, what another make of broker has not settled is no
/// longer on its way, and what it last showed of the link is no longer believed.
const FOREIGN_ROUND_TRIPS: u32 = 4;

#[derive(Default)]
pub struct Reporting {
    /// Transfers that have arrived.
    pub arrived: u64,
    /// The first and the last that have not been reported, with when they came.
    unreported: Option<[(u64, Tick); 2]>,
    report_due: Option<Tick>,
    review_due: Tick,
    /// Whether each end has heard that the other knows the skew.
    peer_has_skew: bool,
    /// Our transfers below this are settled and that is on disk, and below this it is being written.
    kept_below: u64,
    keeping_below: Option<u64>,
    /// The same for the peer's, as far as the homes have been told.
    forgotten_below: u64,
    logged_skips: u64,
    log_due: Tick,
}

impl Reporting {
    pub fn next_due(&self) -> Tick {
        self.review_due
            .min(self.report_due.unwrap_or(self.review_due))
    }

    pub fn note_kept(&mut self) {
        self.kept_below = self.keeping_below.take().unwrap_or(self.kept_below);
    }
}

impl Link {
    pub(super) fn note_arrival(
        &mut self,
        engine: &Engine,
        DeliveryId(low): DeliveryId,
        is_message: bool,
    ) {
        let is_overdue = self.unreported_for(engine) > OVERDUE;
        let (now, reporting) = (engine.now().tick, &mut self.reporting);
        // Some are skipped: those of a stream that we have just detached.
        let number =
            (reporting.arrived).saturating_add(low.wrapping_sub(reporting.arrived as u32).into());
        let own = (number, now);
        reporting.arrived = number.saturating_add(1);
        reporting.unreported.get_or_insert([own; 2])[1] = own;
        if is_overdue {
            return;
        }
        if !reporting.peer_has_skew || self.skew.ms().is_none() {
            reporting.report_due = Some(now);
        } else if is_message {
            let delay = (self.pipe.base() / 16).clamp(REPORT_DELAYS.0, REPORT_DELAYS.1);
            reporting.report_due.get_or_insert(now + delay);
        }
    }

    /// The age of the oldest transfer that the peer has not reported, sent or not.
    pub(super) fn unreported_for(&self, engine: &Engine) -> Duration {
        let unsent = self.unsent_control.front().map(|&(at, _)| at);
        let oldest = self.pipe.oldest().map(|(_, at)| at).or(unsent);
        oldest.map_or(Duration::ZERO, |at| engine.now().tick.since(at))
    }

    pub(super) fn report_if_due(&mut self, engine: &Engine) {
        let (now, reporting) = (engine.now(), &mut self.reporting);
        // One that had to wait would be wrong about the time.
        if reporting
            .report_due
            .take_if(|due| *due <= now.tick)
            .is_none()
            || self.agreement.is_none()
            || !self.unsent_control.is_empty()
        {
            return;
        }
        let ago = |(number, at)| (number, now.tick.since(at).as_micros() as u64);
        let arrivals = reporting.unreported.take().map(|both| both.map(ago));
        let at = clock(engine).as_micros() as u64;
        let progress = Progress(
            at,
            now.wall.0,
            self.skew.ms(),
            arrivals,
            reporting.kept_below,
        );
        self.say(engine, &Control::Progress(progress));
    }

    pub(super) fn note_progress(&mut self, engine: &mut Engine, progress: Progress) {
        let Progress(at_us, wall_ms, skew_ms, arrivals, kept_below) = progress;
        let had_skew = self.skew.ms().is_some();
        for (number, held_us) in arrivals.into_iter().flatten() {
            let wall = UnixMillis(wall_ms.saturating_sub(held_us / 1000));
            let arrival = Arrival {
                number,
                held: Duration::from_micros(held_us),
                at: Duration::from_micros(at_us.saturating_sub(held_us)),
                wall: skew_ms.map(|ms| UnixMillis(wall.0.saturating_add_signed(ms))),
            };
            if let Some((sent, round_trip)) = self.pipe.note_arrived(engine.now().tick, arrival) {
                self.skew.note(sent, wall, round_trip);
            }
        }
        self.reporting.peer_has_skew = skew_ms.is_some();
        self.grant_paced(engine);
        self.follow_threshold(engine);
        if !had_skew || kept_below > self.reporting.forgotten_below {
            self.reporting.forgotten_below = kept_below;
            for id in self.streams.keys().collect::<Vec<_>>() {
                self.forget_below(engine, id, kept_below);
                self.renew_credit(engine, id);
            }
        }
    }

    /// Another make of broker sends no reports, so its outcomes stand in for them.
    pub(super) fn note_outcome(&mut self, engine: &mut Engine, number: u64) {
        if self.is_foreign() {
            let (held, at, wall) = (Duration::ZERO, clock(engine), None);
            (self.pipe).note_arrived(
                engine.now().tick,
                Arrival {
                    number,
                    held,
                    at,
                    wall,
                },
            );
            self.follow_threshold(engine);
        }
    }

    pub(super) fn is_foreign(&self) -> bool {
        self.agreement.as_ref().is_some_and(|own| own.is_foreign)
    }

    fn is_long_ago(&self, engine: &Engine, at: Tick) -> bool {
        let long = FOREIGN_ROUND_TRIPS * self.pipe.base() + Duration::from_secs(1);
        self.is_foreign() && engine.now().tick.since(at) > long
    }

    /// Tells every stream's queue, unless the change is too small to be worth that.
    pub(super) fn follow_threshold(&mut self, engine: &mut Engine) {
        let threshold = match self.agreement.as_ref().map(|own| own.threshold) {
            Some(Threshold::Fixed(threshold)) => threshold,
            Some(Threshold::Adaptive) if self.is_long_ago(engine, self.pipe.last_arrival) => {
                Duration::ZERO
            }
            Some(Threshold::Adaptive) => self.pipe.delay(engine.now().tick),
            None => return,
        };
        if threshold.abs_diff(self.threshold) > (threshold / 32).max(Duration::from_micros(999)) {
            self.threshold = threshold;
            for id in self.streams.keys().collect::<Vec<_>>() {
                self.apply_threshold(engine, id);
            }
        }
    }

    pub(super) fn review_if_due(&mut self, engine: &mut Engine) {
        let now = engine.now().tick;
        if self.agreement.is_none() || now < self.reporting.review_due {
            return;
        }
        (self.reporting.review_due, self.reporting.report_due) = (now + REVIEW_INTERVAL, Some(now));
        while let Some((number, at)) = self.pipe.oldest()
            && self.is_long_ago(engine, at)
        {
            self.pipe.write_off(number);
        }
        self.follow_threshold(engine);
        for id in self.streams.keys().collect::<Vec<_>>() {
            match self.streams[id] {
                Stream::Out(_) => self.review_outbound(engine, id),
                Stream::In(_) => self.review_inbound(engine, id),
            }
        }
        self.start_waiting(engine);
        self.keep_settlements(engine);

        let (skipped, reporting) = (self.tally.skipped, &mut self.reporting);
        if skipped > reporting.logged_skips && reporting.log_due <= now {
            (reporting.logged_skips, reporting.log_due) = (skipped, now + LOG_INTERVAL);
            let threshold = Duration::from_millis(self.threshold.as_millis() as u64);
            warn!(
                skipped,
                ?threshold,
                "the link is skipping messages that are too near their expiry"
            );
        }
    }

    /// The peer may forget a crossing only once no restart here can bring its message back.
    fn keep_settlements(&mut self, engine: &mut Engine) {
        let first_open = self.unsettled.first_key_value().map(|(&number, _)| number);
        let (below, owner) = (
            first_open.unwrap_or(self.pipe.next_number()),
            self.owner(LinkId::default()),
        );
        let reporting = &mut self.reporting;
        if reporting.keeping_below.is_none()
            && !self.outbound_to.is_empty()
            && below > reporting.kept_below
        {
            reporting.keeping_below = Some(below);
            if !engine.await_disk(owner) {
                reporting.note_kept();
            }
        }
    }
}
