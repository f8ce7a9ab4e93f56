//! What the documents say of one queue or shared durable subscription, as plainly as it can be put.
//! It is told what the clients do and see, and knows nothing of shards.
//!
//! The broker comes to rest only now and then. What two clients did since the last rest may have
//! reached it in either order, so the model allows both.

use std::collections::BTreeMap;

use freshmq::codec::amqp::DeliveryState;
use freshmq::engine::Counters;

use crate::harness::{ACCEPTED, FAILED, REJECTED, RELEASED, UNDELIVERABLE};

pub type Outcome = DeliveryState<'static>;
/// Workers and messages are numbered as they appear.
pub type Worker = usize;
pub type Number = usize;

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub is_queue: bool,
    pub orders_by_priority: bool,
    pub attempts_max: u32,
    /// It doubles with each further failure.
    pub delay_ms: u64,
    pub tries_other_consumers: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub key: char,
    /// Its group is its key.
    pub is_grouped: bool,
    pub priority: u8,
    pub due_at: Option<u64>,
    pub expires_at: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Staged(Worker),
    Scheduled(u64),
    Waiting,
    /// With its place among all deliveries.
    With(Worker, usize),
    Enlisted(Worker, Outcome),
    Delayed(u64),
    Settled,
    Expired,
    Dead,
    /// Rolled back, or expired at the topic.
    NeverEntered,
}

/// When a message joined the line. Two of one spell are in order only if they came the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Arrival {
    spell: usize,
    way: Option<Way>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Link(Worker),
    Commit(usize),
}

#[derive(Debug)]
struct Message {
    sent: Sent,
    state: State,
    arrival: Arrival,
    deliveries: u32,
    attempts: u32,
    refusers: Vec<Worker>,
    /// Whether it was waiting when this spell began.
    has_stood: bool,
}

pub struct Model {
    rules: Rules,
    now: u64,
    messages: Vec<Message>,
    /// The key that each worker's selector leaves out.
    shunned: Vec<Option<char>>,
    is_transacted: Vec<bool>,
    group_owners: BTreeMap<char, Worker>,
    commits: usize,
    /// Counts the times between rests.
    spell: usize,
    deliveries: Vec<(Worker, Number)>,
    spell_start: usize,
    /// In this spell a message may have been handed to a worker, and come back unseen.
    is_blurred: bool,
    /// As `Received` displays them.
    pub letters: Vec<String>,
}

impl Model {
    pub fn new(rules: Rules, now: u64) -> Self {
        Self {
            rules,
            now,
            messages: Vec::new(),
            shunned: Vec::new(),
            is_transacted: Vec::new(),
            group_owners: BTreeMap::new(),
            commits: 0,
            spell: 0,
            deliveries: Vec::new(),
            spell_start: 0,
            is_blurred: false,
            letters: Vec::new(),
        }
    }

    pub fn join(&mut self, shunned: Option<char>) -> Worker {
        self.shunned.push(shunned);
        self.is_transacted.push(false);
        self.shunned.len() - 1
    }

    /// Returns the message's label.
    pub fn send(&mut self, worker: Worker, sent: Sent, in_transaction: bool) -> String {
        let number = self.messages.len();
        self.messages.push(Message {
            sent,
            state: State::Staged(worker),
            arrival: Arrival::default(),
            deliveries: 0,
            attempts: 0,
            refusers: Vec::new(),
            has_stood: false,
        });
        if !in_transaction {
            self.enter(number, Some(Way::Link(worker)));
        }
        format!("{}{number}", sent.key)
    }

    fn enter(&mut self, number: Number, way: Option<Way>) {
        let (has_expired, message) = (self.has_expired(number), &mut self.messages[number]);
        match message.sent.due_at {
            _ if has_expired && self.rules.is_queue => self.expire(number),
            _ if has_expired => message.state = State::NeverEntered,
            Some(time) if time > self.now => message.state = State::Scheduled(time),
            due_at => {
                let (spell, way) = (self.spell, way.filter(|_| due_at.is_none()));
                (message.state, message.arrival) = (State::Waiting, Arrival { spell, way });
            }
        }
    }

    #[track_caller]
    pub fn receive(&mut self, worker: Worker, number: Number, delivery_count: u32) {
        let message = &self.messages[number];
        assert_eq!(
            message.state,
            State::Waiting,
            "{worker} got {number}: {message:?}"
        );
        assert_eq!(delivery_count, message.deliveries, "the count of {number}");
        assert!(
            self.may_take(worker, number),
            "{worker} got {number}: {message:?}"
        );
        if message.sent.is_grouped {
            self.group_owners.insert(message.sent.key, worker);
        }
        self.messages[number].state = State::With(worker, self.deliveries.len());
        self.deliveries.push((worker, number));
    }

    /// Oldest first.
    pub fn unsettled(&self, worker: Worker) -> Vec<Number> {
        let deliveries = self.deliveries.iter().enumerate();
        let held = deliveries.filter(|&(place, &(_, number))| {
            self.messages[number].state == State::With(worker, place)
        });
        held.map(|(_, &(_, number))| number).collect()
    }

    pub fn enlist(&mut self, worker: Worker, number: Number, outcome: Outcome) {
        self.is_transacted[worker] = true;
        self.messages[number].state = State::Enlisted(worker, outcome);
    }

    pub fn settle(&mut self, worker: Worker, number: Number, outcome: Outcome) {
        if outcome == ACCEPTED {
            self.messages[number].state = State::Settled;
        } else if self.has_expired(number) {
            self.expire(number);
        } else if outcome == RELEASED {
            self.messages[number].state = State::Waiting;
        } else if outcome == REJECTED {
            self.bury(number, State::Dead, "Rejected");
        } else if outcome == UNDELIVERABLE && !self.rules.tries_other_consumers {
            self.bury(number, State::Dead, "Undeliverable");
        } else {
            let refuser = (outcome == UNDELIVERABLE).then_some(worker);
            self.messages[number].refusers.extend(refuser);
            self.fail(number);
        }
    }

    fn fail(&mut self, number: Number) {
        let message = &mut self.messages[number];
        message.deliveries += 1;
        message.attempts += 1;
        match self.rules.delay_ms << (message.attempts - 1) {
            _ if message.attempts == self.rules.attempts_max => {
                self.bury(number, State::Dead, "MaxDeliveryCountExceeded");
            }
            0 => message.state = State::Waiting,
            delay_ms => message.state = State::Delayed(self.now + delay_ms),
        }
    }

    fn has_expired(&self, number: Number) -> bool {
        (self.messages[number].sent.expires_at).is_some_and(|time| time <= self.now)
    }

    fn expire(&mut self, number: Number) {
        self.bury(number, State::Expired, "TTLExpiredException");
    }

    fn bury(&mut self, number: Number, state: State, reason: &str) {
        let message = &mut self.messages[number];
        message.state = state;
        self.letters
            .push(format!("{}{number}:{reason}", message.sent.key));
    }

    pub fn discharge(&mut self, worker: Worker, commits: bool) {
        self.commits += 1;
        for number in 0..self.messages.len() {
            match self.messages[number].state {
                State::Staged(own) if own == worker => match commits {
                    true => self.enter(number, Some(Way::Commit(self.commits))),
                    false => self.messages[number].state = State::NeverEntered,
                },
                State::Enlisted(own, outcome) if own == worker => {
                    self.settle(worker, number, if commits { outcome } else { FAILED });
                }
                _ => {}
            }
        }
    }

    pub fn take_credit_back(&mut self) {
        self.is_blurred = true;
    }

    pub fn leave(&mut self, worker: Worker, is_lost: bool) {
        self.is_blurred = true;
        self.group_owners.retain(|_, owner| *owner != worker);
        for (place, number) in self.unsettled(worker).into_iter().enumerate() {
            if is_lost && place == 0 && !self.is_transacted[worker] {
                self.settle(worker, number, FAILED);
            } else {
                self.messages[number].deliveries += u32::from(is_lost);
                self.settle(worker, number, RELEASED);
            }
        }
    }

    /// Only at rest.
    pub fn set_time(&mut self, now: u64) {
        self.now = now;
        for number in 0..self.messages.len() {
            match self.messages[number].state {
                State::Scheduled(_) => self.enter(number, None),
                State::Waiting | State::Delayed(_) if self.has_expired(number) => {
                    self.expire(number)
                }
                State::Delayed(time) if time <= now => self.messages[number].state = State::Waiting,
                _ => {}
            }
        }
    }

    fn may_take(&self, worker: Worker, number: Number) -> bool {
        let Message { sent, refusers, .. } = &self.messages[number];
        let owner = self.group_owners.get(&sent.key).filter(|_| sent.is_grouped);
        self.shunned[worker] != Some(sent.key)
            && !refusers.contains(&worker)
            && owner.is_none_or(|&owner| owner == worker)
    }

    /// Whether `one` was surely there, and ahead in line, whenever `other` was in this spell.
    fn is_ahead(&self, one: Number, other: Number) -> bool {
        let (first, second) = (&self.messages[one], &self.messages[other]);
        let came_just_before =
            first.arrival == second.arrival && first.arrival.way.is_some() && one < other;
        let was_there = first.has_stood || (came_just_before && first.arrival.spell == self.spell);
        let came_before = came_just_before || first.arrival.spell < second.arrival.spell;
        let [own, others] =
            [first, second].map(|it| it.sent.priority * u8::from(self.rules.orders_by_priority));
        was_there && (own > others || (own == others && came_before))
    }

    /// Messages that wait, and that a worker could have.
    pub fn waiting_for(&self, worker: Worker) -> Vec<Number> {
        let is_waiting = |&number: &Number| self.messages[number].state == State::Waiting;
        let waiting = (0..self.messages.len()).filter(is_waiting);
        waiting
            .filter(|&number| self.may_take(worker, number))
            .collect()
    }

    /// `dry` are the workers whose credit a drain has used up in this spell.
    pub fn check_order(&self, dry: &[Worker]) {
        if self.is_blurred {
            return;
        }
        let spell = &self.deliveries[self.spell_start..];
        for number in 0..self.messages.len() {
            let first = spell.iter().position(|&(_, own)| own == number);
            if first.is_none() && self.messages[number].state != State::Waiting {
                continue;
            }
            for (place, &(worker, got)) in spell.iter().enumerate() {
                let was_left = first.is_none_or(|first| first > place && spell[first].0 == worker);
                let is_overtaken =
                    was_left && self.may_take(worker, number) && self.is_ahead(number, got);
                assert!(
                    !is_overtaken,
                    "{worker} got {got} before {number} in {spell:?}"
                );
            }
            for &worker in dry {
                let was_left = first.is_none() && self.messages[number].has_stood;
                assert!(
                    !(was_left && self.may_take(worker, number)),
                    "{worker} drained without {number}"
                );
            }
        }
    }

    pub fn start_spell(&mut self) {
        self.spell += 1;
        (self.spell_start, self.is_blurred) = (self.deliveries.len(), false);
        for message in &mut self.messages {
            message.has_stood = message.state == State::Waiting;
        }
    }

    pub fn counters(&self) -> Counters {
        let mut counters = Counters::default();
        for message in &self.messages {
            *match message.state {
                State::Staged(_) | State::NeverEntered => continue,
                State::Scheduled(_) if !self.rules.is_queue => continue,
                State::Scheduled(_) | State::Waiting | State::Delayed(_) => &mut counters.pending,
                State::With(..) | State::Enlisted(..) => &mut counters.in_flight,
                State::Settled => &mut counters.settled,
                State::Expired => &mut counters.expired,
                State::Dead => &mut counters.dead_lettered,
            } += 1;
            counters.entered += 1;
        }
        counters
    }
}
