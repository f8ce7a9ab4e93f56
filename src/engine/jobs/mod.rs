//! What an operator has a destination do. A job runs at that destination's home, a bounded step in
//! a turn, and is answered once what it has done is on disk.

mod browse;
mod transfer;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use browse::Browse;
pub use browse::{Peeked, Whereabouts};
pub use transfer::{Clearance, Goal};
use transfer::{Mode, Transfer};

use super::context::{Alarm, Context, Waiter};
use super::home::Home;
use super::round::Lane;
use super::{Engine, Envelope, QueueId, Refusal, ShardId, SubscriptionName, Timer};
use crate::message::{Kind, Message, Name};
use crate::selector::Selector;
use crate::store::{Items, Key, Position};

/// Messages that a job looks at in a turn.
const STEP_MESSAGES: usize = 128;

/// How soon a job that waits for room looks again.
const PAUSE: Duration = Duration::from_millis(10);

/// Its caller's choice, which no other job on the shard may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId(pub u32);

pub type Reply<T> = Box<dyn FnOnce(T) + Send>;

/// Whether the operator may send to a destination.
pub type Permission = Box<dyn Fn(Kind, &Name) -> bool + Send>;

#[derive(Clone, Debug)]
pub enum Subject {
    Queue(Name),
    Topic(Name),
    Subscription(SubscriptionName),
}

/// Which of the waiting messages. Each field narrows it.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub sequences: Option<Vec<u64>>,
    pub selector: Option<Arc<Selector>>,
    pub limit: Option<u64>,
}

pub enum Task {
    Browse {
        from: u64,
        count: usize,
        selector: Option<Arc<Selector>>,
        only_dead_letters: bool,
    },
    Purge(Choice),
    Move(Choice, Name),
    Retry(Choice, Permission),
    Create,
    Delete {
        force: bool,
    },
}

impl Task {
    pub fn choice(&self) -> Option<&Choice> {
        match self {
            Self::Purge(choice) | Self::Move(choice, _) | Self::Retry(choice, _) => Some(choice),
            Self::Browse { .. } | Self::Create | Self::Delete { .. } => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The messages that waited when it began.
    pub total: u64,
    pub examined: u64,
    pub done: u64,
    pub skipped: u64,
    /// Why it has stopped short, or else why the first was skipped.
    pub error: Option<JobError>,
    /// What a browse has found, and the sequence from which another can go on.
    pub found: Vec<Peeked>,
    pub next: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JobError {
    #[error("there is no such destination")]
    Unknown,
    #[error("no such message waits there; a consumer may have it")]
    NoMessage,
    #[error("it exists already")]
    Exists,
    #[error("a topic keeps no messages for anyone; name one of its subscriptions")]
    IsTopic,
    #[error("a subscription is created by its first consumer")]
    IsSubscription,
    #[error("the config makes this name a topic's")]
    TopicOnly,
    #[error("it is the broker's own, or a client's temporary one, and ends by itself")]
    Private,
    #[error("the config declares it, by `declare` or an exact `match`; remove that and reload")]
    Declared,
    #[error("it has subscribers; close them, or delete their subscriptions")]
    HasSubscribers,
    #[error("it has {0} consumers; close them, or force the deletion")]
    HasConsumers(usize),
    #[error("it has {0} messages; purge or move them, or force the deletion")]
    HasMessages(u64),
    #[error("a queue's messages cannot be moved to itself")]
    ToItself,
    #[error("there is no {0}; create it first")]
    NoGoal(Goal),
    #[error("{0} takes no more: {1}")]
    NoRoom(Goal, Refusal),
    #[error("you may not send to {0}")]
    Forbidden(Goal),
    #[error("{0} keeps the newest message of each key, which an old one could replace")]
    Keyed(Goal),
    #[error("it is not a dead letter of this broker's; move it instead")]
    NoLetter,
    #[error(
        "it came from a temporary queue, or from a subscription that ended with its consumer; \
         move or purge it instead"
    )]
    NoOrigin,
    #[error(
        "{0} messages in pages were not reached, since memory is full of others; \
         consume, move or purge those first"
    )]
    OutOfReach(u64),
    #[error("it was cancelled")]
    Cancelled,
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// What a job and another home say to each other.
#[derive(Debug)]
pub enum Word {
    /// With the job's shard, since the question can be passed on.
    AskRoom((ShardId, JobId), Goal, Mode),
    Room(JobId, Goal, Result<Clearance, JobError>),
    ToQueue(Name, Message),
    /// With its topic.
    ToSubscription(Key, Name, Message),
    /// To the home of the name.
    Dissolve(JobId, SubscriptionName),
    Dissolved(JobId, Result<(), Refusal>),
}

impl Word {
    pub fn message(&self) -> Option<&Message> {
        match self {
            Self::ToQueue(_, message) | Self::ToSubscription(_, _, message) => Some(message),
            _ => None,
        }
    }

    fn envelope(self) -> Envelope {
        Envelope::Job(Box::new(self))
    }
}

struct Job {
    stage: Stage,
    progress: Progress,
    reply: Reply<Progress>,
}

enum Stage {
    Browsing(QueueId, Browse),
    Transferring(QueueId, Transfer),
    /// The purge before a deletion, which would otherwise free every message in one turn.
    Emptying(QueueId, Transfer, Subject),
    Dissolving,
    Concluding,
}

/// What a step has come to.
enum Step {
    Again,
    Waits,
    Ends(Result<(), JobError>),
}

#[derive(Default)]
pub struct Jobs {
    jobs: BTreeMap<JobId, Job>,
    /// Those that may be able to go on. One has a step in each turn.
    stirred: VecDeque<JobId>,
    timer: Timer,
}

impl Jobs {
    #[inline]
    pub fn has_work(&self) -> bool {
        !self.stirred.is_empty()
    }

    #[inline]
    pub fn stir(&mut self) {
        for id in self.jobs.keys() {
            if !self.stirred.contains(id) {
                self.stirred.push_back(*id);
            }
        }
    }

    #[inline(never)]
    pub fn step(&mut self, cx: &mut Context, home: &mut Home) {
        let id = self.stirred.pop_front().expect("the caller looked");
        let Some(job) = self.jobs.get_mut(&id) else {
            return;
        };
        match job.step(cx, home, id) {
            Step::Again => self.stirred.push_back(id),
            Step::Waits if matches!(job.stage, Stage::Concluding) => {}
            Step::Waits => (cx.timers).arm(&mut self.timer, cx.now.tick + PAUSE, Alarm::Jobs),
            Step::Ends(result) => job.end(cx, id, result),
        }
    }

    pub fn conclude(&mut self, id: JobId) {
        if let Some(job) = self.jobs.remove(&id) {
            (job.reply)(job.progress);
        }
    }

    pub fn peeked(&mut self, cx: &Context, home: &mut Home, id: JobId, read: (Items, Position)) {
        if let Some(job) = self.jobs.get_mut(&id)
            && let Stage::Browsing(queue, browse) = &mut job.stage
            && let Some(queue) = home.queues.look_into(*queue)
        {
            browse.receive(cx, queue, read, &mut job.progress);
        }
    }

    pub fn hear(&mut self, cx: &mut Context, home: &mut Home, from: ShardId, word: Word) {
        match word {
            Word::AskRoom(job, goal, mode) => {
                let clearance = home.clearance(cx, &goal, mode == Mode::Retry);
                match (
                    &clearance,
                    goal.other_home(cx).filter(|&own| own != cx.shard),
                ) {
                    (Err(JobError::NoGoal(_)), Some(other)) => cx
                        .post
                        .send(other, Word::AskRoom(job, goal, mode).envelope()),
                    _ => (cx.post).send(job.0, Word::Room(job.1, goal, clearance).envelope()),
                }
            }
            Word::Room(id, goal, clearance) => {
                let stage = self.jobs.get_mut(&id).map(|job| &mut job.stage);
                if let Some(Stage::Transferring(_, transfer)) = stage {
                    transfer.note_room(cx.now.tick, goal, clearance);
                    self.stir();
                }
            }
            Word::ToQueue(name, message) => home.take_moved(cx, &name, message),
            Word::ToSubscription(key, topic, message) => {
                if let Some(queue) = home.queues.by_key(key) {
                    queue.take_in(cx, &topic, message);
                }
            }
            Word::Dissolve(id, name) => {
                let result = home.directory.dissolve(cx, &name);
                cx.post.send(from, Word::Dissolved(id, result).envelope());
            }
            Word::Dissolved(id, result) => {
                if let Some(job) = self.jobs.get_mut(&id) {
                    job.end(cx, id, result.map_err(JobError::from));
                }
            }
        }
    }
}

impl Job {
    fn step(&mut self, cx: &mut Context, home: &mut Home, id: JobId) -> Step {
        let (progress, deleted) = (&mut self.progress, Step::Ends(Err(Refusal::Deleted.into())));
        match &mut self.stage {
            Stage::Browsing(queue, browse) => (home.queues.look_into(*queue))
                .map_or(deleted, |queue| browse.step(cx, queue, id, progress)),
            Stage::Transferring(queue, transfer) => (home.queues.get_mut(*queue))
                .map_or(deleted, |queue| transfer.step(cx, queue, id, progress)),
            Stage::Emptying(queue, purge, subject) => {
                let Some(found) = home.queues.get_mut(*queue) else {
                    return Step::Ends(Ok(()));
                };
                let Step::Ends(_) = purge.step(cx, found, id, progress) else {
                    return Step::Again;
                };
                let rest = found.counters();
                let Subject::Subscription(name) = subject else {
                    progress.done += rest.pending + rest.in_flight;
                    progress.examined = progress.total;
                    home.queues.delete(cx, *queue);
                    return Step::Ends(Ok(()));
                };
                (progress.done, progress.examined) = (progress.done + rest.pending, progress.total);
                let word = Word::Dissolve(id, name.clone()).envelope();
                cx.post.send(cx.home_of_subscription(name), word);
                self.stage = Stage::Dissolving;
                Step::Waits
            }
            Stage::Dissolving | Stage::Concluding => Step::Waits,
        }
    }

    fn end(&mut self, cx: &mut Context, id: JobId, result: Result<(), JobError>) {
        let lane = match std::mem::replace(&mut self.stage, Stage::Concluding) {
            Stage::Browsing(..) => Lane::Taken,
            _ => cx.kept_lane(),
        };
        self.progress.error = result.err().or(self.progress.error.take());
        cx.asked.touch(cx.shard);
        cx.asked.join(lane, Waiter::Job(id));
    }
}

impl Engine {
    /// This shard must be the subject's home. `reply` is dropped if the broker stops first.
    pub fn start_job(
        &mut self,
        id: JobId,
        (subject, task): (Subject, Task),
        reply: Reply<Progress>,
    ) {
        let mut progress = Progress::default();
        let stage = match self.first_stage(subject, task, &mut progress) {
            Ok(stage) => stage,
            Err(error) => {
                progress.error = Some(error);
                return reply(progress);
            }
        };
        let mut job = Job {
            stage,
            progress,
            reply,
        };
        if let Stage::Concluding = job.stage {
            job.end(&mut self.cx, id, Ok(()));
        }
        self.jobs.jobs.insert(id, job);
        self.jobs.stir();
    }

    fn first_stage(
        &mut self,
        subject: Subject,
        task: Task,
        progress: &mut Progress,
    ) -> Result<Stage, JobError> {
        let (cx, home) = (&mut self.cx, &mut self.home);
        match (&task, &subject) {
            (Task::Create, _) => return home.create(cx, &subject).map(|()| Stage::Concluding),
            (&Task::Delete { force }, _) => {
                home.check_deletion(cx, &subject, force)?;
                if let Subject::Topic(name) = &subject {
                    home.delete_topic(cx, name);
                    return Ok(Stage::Concluding);
                }
            }
            _ => {}
        }
        let id = home.queue_of(&subject)?;
        let queue = home.queues.get(id).expect("it was just found");
        progress.total = queue.counters().pending;
        if let Some(sequences) = task.choice().and_then(|own| own.sequences.as_ref()) {
            progress.total = sequences.len() as u64;
        }
        let transfer = match task {
            Task::Browse {
                from,
                count,
                selector,
                only_dead_letters,
            } => {
                let browse = Browse::new(from, count, selector, only_dead_letters);
                return Ok(Stage::Browsing(id, browse));
            }
            // At once, or a message that came in the next turn would be lost unasked.
            Task::Delete { force: false } if matches!(subject, Subject::Queue(_)) => {
                home.queues.delete(cx, id);
                return Ok(Stage::Concluding);
            }
            Task::Delete { .. } => {
                return Ok(Stage::Emptying(id, Transfer::emptying(queue), subject));
            }
            Task::Move(_, to) if matches!(&subject, Subject::Queue(own) if *own == to) => {
                return Err(JobError::ToItself);
            }
            Task::Purge(choice) => Transfer::purge(queue, choice),
            Task::Move(choice, to) => Transfer::move_to(queue, choice, to),
            Task::Retry(choice, permission) => Transfer::retry(queue, choice, permission),
            Task::Create => unreachable!("it has been done"),
        };
        Ok(Stage::Transferring(id, transfer))
    }

    /// `None` once it has been answered.
    pub fn job_progress(&self, id: JobId) -> Option<Progress> {
        Some(self.jobs.jobs.get(&id)?.progress.clone())
    }

    /// What it has done stays done.
    pub fn cancel_job(&mut self, id: JobId) {
        if let Some(job) = self.jobs.jobs.get_mut(&id)
            && !matches!(job.stage, Stage::Dissolving | Stage::Concluding)
        {
            job.end(&mut self.cx, id, Err(JobError::Cancelled));
        }
    }

    /// For a shard that is stopping.
    pub fn abandon_jobs(&mut self) {
        self.jobs.jobs.clear();
    }
}
