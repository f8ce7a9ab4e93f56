//! Moves messages from a link to the printer, and settles each only once it has been printed.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::Arguments;
use super::printer::Printer;
use crate::cli::printable::{Origin, Printable};
use crate::cli::remote::Remote;
use crate::message::Name;
use crate::protocol::address::split_options;
use crate::protocol::amqp::client::{
    Address, DeliveryId, Event, Link, Mode, Outcome, Reading, Settle,
};

pub struct Consumer {
    link: Link,
    /// Unless the subscription has wildcards.
    origin: Option<Origin<String>>,
    /// Whether the broker keeps what this consumer does not settle.
    is_kept: bool,
    browse: Option<Browse>,
    json: bool,
    outcome: Outcome,
    printer: Printer,
    /// The most that credit and unprinted messages may add up to.
    window: u32,
    /// Messages still to receive.
    wanted: u64,
    /// What to tell the broker once each is printed, if anything.
    unprinted: VecDeque<Option<(DeliveryId, Outcome)>>,
}

/// A browse drains its credit again and again, and ends with the first drain that brings nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Browse {
    BetweenDrains,
    NothingYet,
    Receiving,
}

impl Consumer {
    pub fn attach(
        remote: &mut Remote,
        arguments: &Arguments,
        address: &Address,
        reading: Reading,
    ) -> Result<Self> {
        let browse = (reading.mode == Mode::Browse).then_some(Browse::BetweenDrains);
        let is_kept = matches!(address, Address::Queue(_)) || reading.mode != Mode::Plain;
        let interval = arguments
            .read_rate
            .map_or(Duration::ZERO, |rate| Duration::from_secs_f64(rate.recip()));
        let without_options = |text: &str| split_options(text).0.to_owned();
        Ok(Self {
            link: remote.receiver(address.clone(), Settle::Acknowledged, reading)?,
            origin: match address {
                Address::Topic(name) => Some(without_options(name))
                    .filter(|name| Name::new(name).is_ok())
                    .map(Origin::Topic),
                Address::Queue(name) => Some(Origin::Queue(without_options(name))),
            },
            is_kept,
            browse,
            json: arguments.json,
            outcome: arguments.outcome(),
            printer: Printer::start(interval, remote.waker()?),
            window: arguments.window(address),
            wanted: arguments.count.unwrap_or(u64::MAX),
            unprinted: VecDeque::new(),
        })
    }

    /// Fails if the connection or the link ends, or standard output breaks.
    pub fn run(
        &mut self,
        remote: &mut Remote,
        idle_exit: Option<Duration>,
        stopping: &AtomicBool,
    ) -> Result<()> {
        let mut last_busy = Instant::now();
        loop {
            let (printed, output) = self.printer.newly_printed();
            self.settle(remote, printed);
            match output {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                output => output.context("cannot write to standard output")?,
            }
            if printed > 0 {
                last_busy = Instant::now();
            }
            let caught_up = self.unprinted.is_empty();
            let patience = idle_exit
                .filter(|_| caught_up)
                .map(|idle| idle.saturating_sub(last_busy.elapsed()));
            let finished = caught_up && self.wanted == 0 || patience == Some(Duration::ZERO);
            if finished || stopping.load(Ordering::Relaxed) {
                return Ok(());
            }
            self.grant_credit(remote);
            self.receive(remote, patience)?;
        }
    }

    pub fn grant_credit(&mut self, remote: &mut Remote) {
        let room = u64::from(self.window).saturating_sub(self.unprinted.len() as u64);
        let (credit, allowed) = (
            remote.client.credit(self.link),
            room.min(self.wanted) as u32,
        );
        match self.browse {
            None if credit <= self.window / 2 && credit < allowed => {
                remote.client.set_credit(self.link, allowed);
            }
            Some(Browse::BetweenDrains) if allowed > 0 => {
                remote.client.set_credit(self.link, allowed);
                remote.client.drain(self.link);
                self.browse = Some(Browse::NothingYet);
            }
            _ => {}
        }
    }

    pub fn receive(&mut self, remote: &mut Remote, patience: Option<Duration>) -> Result<()> {
        let mut detached = None;
        remote.turn(patience, |event| match event {
            // One beyond those wanted stays unsettled, and goes back when the connection closes.
            Event::Message {
                id,
                settled,
                message,
                ..
            } if self.wanted > 0 => {
                let outcome = self.print(message);
                // RabbitMQ agrees to a browse and then delivers as usual, so settling a copy
                // would remove the message.
                let to_settle = !settled && self.browse.is_none();
                self.unprinted.push_back(to_settle.then_some((id, outcome)));
                if self.browse == Some(Browse::NothingYet) {
                    self.browse = Some(Browse::Receiving);
                }
            }
            Event::Drained(_) if self.browse == Some(Browse::NothingYet) => self.wanted = 0,
            Event::Drained(_) => self.browse = Some(Browse::BetweenDrains),
            Event::Detached { error, .. } => detached = Some(error.cloned().unwrap_or_default()),
            _ => {}
        })?;
        match detached {
            Some(reason) => bail!("the broker ended the subscription: {reason}"),
            None => Ok(()),
        }
    }

    /// Stops printing, and gives back what was not printed. Some brokers would count a failure
    /// against a message that was merely left unsettled.
    pub fn leave(mut self, remote: &mut Remote) {
        let printed = self.printer.halt();
        self.settle(remote, printed);
        if self.is_kept && !self.unprinted.is_empty() {
            // First, so that they are not sent here again.
            remote.client.set_credit(self.link, 0);
            for (id, _) in self.unprinted.into_iter().flatten() {
                remote.client.settle(id, Outcome::Released);
            }
        }
    }

    /// For when nothing more can be settled. Prints what nobody else will be sent.
    pub fn abandon(self) {
        if !self.is_kept {
            self.printer.finish();
        }
    }

    fn settle(&mut self, remote: &mut Remote, printed: usize) {
        for (id, outcome) in self.unprinted.drain(..printed).flatten() {
            remote.client.settle(id, outcome);
        }
    }

    fn print(&mut self, message: &[u8]) -> Outcome {
        match Printable::decode(message, self.origin.as_ref().map(Origin::as_str)) {
            Ok(printable) => {
                let line = if self.json {
                    printable.json()
                } else {
                    printable.text()
                };
                self.printer.print(line + "\n");
                self.wanted -= 1;
                self.outcome
            }
            Err(cause) => {
                eprintln!(
                    "warning: rejected a malformed message of {} bytes: {cause}",
                    message.len()
                );
                // Keeps its place in line, so that it is settled in order.
                self.printer.print(String::new());
                Outcome::Rejected
            }
        }
    }
}
