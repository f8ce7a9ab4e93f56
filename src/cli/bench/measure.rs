//! The course of a run: connect, stall, probe, warm up, measure, and wait for the last messages.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::body::Bodies;
use super::ledger::Faults;
use super::load::Load;
use super::pace::{Schedule, Window};
use super::report::{Percentiles, Report};
use super::{Arguments, Part, Wire, cpu};

/// How long each step of setting up may take, and the wait for the last messages.
const STEP_TIMEOUT: Duration = Duration::from_secs(30);
/// Messages that are still missing after this long without any delivery are lost.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long after the end a publisher that is behind its schedule may go on.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(1);
const NAP: Duration = Duration::from_millis(5);
/// A thread that has slept can wake milliseconds late, which would count as the broker's latency.
/// So the load polls without sleeping from this long before a message is due until this long after.
const SPIN: Duration = Duration::from_millis(20);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);
/// Twice the 4 MiB to which Linux lets a send buffer grow by default.
const BALLAST_BYTES: usize = 8 << 20;
const BALLAST_BODY_BYTES: usize = 32 << 10;

/// The running totals at one moment.
#[derive(Clone, Copy)]
struct Mark {
    time: Duration,
    published: u64,
    delivered: u64,
    load_cpu: Duration,
    broker_cpu: Option<Duration>,
}

struct Run<'a, W> {
    arguments: &'a Arguments,
    load: Load<'a, W>,
    window: Window,
    start: Duration,
}

/// Fails if the run cannot start. What goes wrong later makes the report void.
pub fn fan_out<W: Wire>(arguments: &Arguments) -> Result<Report> {
    arguments.broker_pid.map(cpu::time_of).transpose()?;
    let mut load = Load::<W>::new(arguments)?;
    wait_for(
        &mut load,
        "accept the publisher",
        |load| Ok(load.is_ready()),
    )?;
    if arguments.stalled > 0 {
        stall(&mut load, arguments.stalled)?;
    }
    subscribe(&mut load, Part::Subscriber, arguments.subscribers)?;
    probe(&mut load)?;
    wait_for(&mut load, "send to every stalled subscriber", |load| {
        load.stalled.iter().try_fold(true, |all, stalled| {
            Ok(all && (stalled.unread_bytes()? > 0 || stalled.is_hung_up()))
        })
    })?;

    // A moment ahead, so that making the schedule does not make the first message late.
    let start = load.now() + NAP;
    load.schedule = arguments
        .rate
        .map(|rate| Schedule::new(start, rate, arguments.warmup, arguments.duration));
    Run {
        arguments,
        load,
        window: Window::new(arguments),
        start,
    }
    .measure()
}

/// Comes before the healthy subscribers attach, to spare them the ballast.
fn stall<W: Wire>(load: &mut Load<'_, W>, count: usize) -> Result<()> {
    subscribe(load, Part::Stalled, count)?;
    probe(load)?;
    load.stall_subscribers()?;
    let ballast = Bodies::ballast(BALLAST_BODY_BYTES);
    let mut left = BALLAST_BYTES / BALLAST_BODY_BYTES;
    wait_for(
        load,
        "take messages while subscribers are stalled",
        |load| {
            while left > 0 && load.publish_uncounted(&ballast)? {
                left -= 1;
            }
            Ok(left == 0)
        },
    )
}

fn subscribe<W: Wire>(load: &mut Load<'_, W>, part: Part, count: usize) -> Result<()> {
    for _ in 0..count {
        load.add_subscriber(part)?;
        load.turn(Duration::ZERO)?;
    }
    wait_for(load, "accept every subscriber", |load| Ok(load.is_ready()))
}

/// A broker may confirm a subscription before it routes to it. A probe that has reached everyone
/// shows that it does, and that everything published earlier has been dealt with.
fn probe<W: Wire>(load: &mut Load<'_, W>) -> Result<()> {
    let (mut due, mut interval) = (load.now(), PROBE_INTERVAL);
    wait_for(
        load,
        "deliver a first message to every subscriber",
        |load| {
            if load.now() >= due && load.publish_uncounted(&Bodies::probe())? {
                due = load.now() + interval;
                interval *= 2;
            }
            Ok(load.subscribers.iter().all(|subscriber| subscriber.probed))
        },
    )
}

fn wait_for<W: Wire>(
    load: &mut Load<'_, W>,
    what: &str,
    mut is_done: impl FnMut(&mut Load<'_, W>) -> Result<bool>,
) -> Result<()> {
    let deadline = load.now() + STEP_TIMEOUT;
    while !is_done(load)? {
        ensure!(
            load.now() < deadline,
            "the broker did not {what} within {STEP_TIMEOUT:?}"
        );
        load.turn(NAP)?;
    }
    Ok(())
}

impl<W: Wire> Run<'_, W> {
    fn measure(mut self) -> Result<Report> {
        let warm = self.start + self.arguments.warmup;
        let mut outcome = self.publish_until(warm);
        let first = self.mark()?;
        outcome = outcome.and_then(|()| self.publish_until(warm + self.arguments.duration));
        let last = self.mark()?;
        outcome = outcome.and_then(|()| self.catch_up());
        let published = self.load.published();
        let unsent = self
            .load
            .schedule
            .as_mut()
            .map_or(0, |schedule| schedule.stop(published));
        outcome = outcome.and_then(|()| self.await_last_messages());
        Ok(self.report(first, last, unsent, outcome))
    }

    fn publish_until(&mut self, end: Duration) -> Result<()> {
        loop {
            let now = self.load.now();
            if now >= end {
                return Ok(());
            }
            if self.load.schedule.is_none() {
                self.load.publish_up_to(
                    self.window
                        .limit(self.load.slowest(), now.saturating_sub(self.start)),
                )?;
            }
            self.load.turn(self.patience(now).min(end - now))?;
        }
    }

    fn patience(&self, now: Duration) -> Duration {
        let Some(schedule) = &self.load.schedule else {
            return NAP;
        };
        let next = self.load.published();
        let is_near = |sequence| schedule.due(sequence).abs_diff(now) < SPIN;
        if is_near(next) || is_near(next.saturating_sub(1)) {
            Duration::ZERO
        } else {
            NAP
        }
    }

    /// Sends what was due in the measured time and is still unsent, since those are the messages
    /// with the worst latency.
    fn catch_up(&mut self) -> Result<()> {
        let deadline = self.load.now() + CATCH_UP_TIMEOUT;
        let planned = self
            .load
            .schedule
            .as_ref()
            .map_or(0, |schedule| schedule.measured.end);
        while self.load.published() < planned && self.load.now() < deadline {
            self.load.turn(Duration::ZERO)?;
        }
        Ok(())
    }

    fn await_last_messages(&mut self) -> Result<()> {
        let expected = self.load.published() * self.arguments.subscribers as u64;
        let start = self.load.now();
        let (mut delivered, mut progressed) = (self.load.delivered(), start);
        while delivered < expected {
            self.load.turn(self.patience(self.load.now()))?;
            let now = self.load.now();
            if self.load.delivered() > delivered {
                (delivered, progressed) = (self.load.delivered(), now);
            } else if now - progressed > SILENCE_TIMEOUT {
                break;
            }
            if now - start > STEP_TIMEOUT {
                bail!("the broker was still delivering {STEP_TIMEOUT:?} after the end");
            }
        }
        Ok(())
    }

    fn mark(&self) -> Result<Mark> {
        Ok(Mark {
            time: self.load.now(),
            published: self.load.published(),
            delivered: self.load.delivered(),
            load_cpu: cpu::time_of(std::process::id().cast_signed())?,
            // A broker that has died has no clock, and the run is void for that.
            broker_cpu: self
                .arguments
                .broker_pid
                .and_then(|pid| cpu::time_of(pid).ok()),
        })
    }

    fn report(self, first: Mark, last: Mark, unsent: u64, outcome: Result<()>) -> Report {
        let Self {
            arguments,
            load,
            window,
            start,
        } = self;
        let faults: Faults = load
            .subscribers
            .iter()
            .map(|subscriber| subscriber.ledger.faults(load.published()))
            .sum();
        let void_reason = match outcome {
            Err(error) => Some(format!("{error:#}")),
            Ok(()) => {
                (faults != Faults::default()).then(|| format!("healthy subscribers saw {faults}"))
            }
        };
        let delivered = last.delivered - first.delivered;
        let seconds = (last.time - first.time).as_secs_f64();
        let broker_cpu = last
            .broker_cpu
            .zip(first.broker_cpu)
            .map(|(last, first)| last.saturating_sub(first).as_secs_f64());
        let per = |seconds: f64| {
            if seconds > 0.0 {
                delivered as f64 / seconds
            } else {
                0.0
            }
        };
        let schedule = load.schedule.as_ref();
        Report {
            subscribers: arguments.subscribers,
            stalled: arguments.stalled,
            body_bytes: arguments.body_bytes,
            keys: arguments.keys,
            rate: arguments.rate,
            window: schedule
                .is_none()
                .then(|| window.messages(load.slowest(), last.time.saturating_sub(start))),
            settle: arguments.settle,
            seconds,
            published: last.published - first.published,
            delivered,
            deliveries_per_second: per(seconds),
            broker_cpu_seconds: broker_cpu,
            deliveries_per_broker_cpu_second: broker_cpu.map(per),
            load_cpu_seconds: (last.load_cpu - first.load_cpu).as_secs_f64(),
            latency_us: schedule.and_then(|schedule| Percentiles::of(&schedule.latency)),
            send_lateness_us: schedule.and_then(|schedule| Percentiles::of(&schedule.lateness)),
            unsent,
            faults,
            void: void_reason.is_some(),
            void_reason,
            stalled_closed: load.close(),
        }
    }
}
