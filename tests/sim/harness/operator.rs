//! What an operator asks the shards, as the admin thread does.

use std::sync::atomic::AtomicU32;
use std::sync::mpsc;

use freshmq::engine::{ConsumerRow, DestinationRow, Holder, JobId, Progress, Reply, Subject, Task};
use freshmq::message::Name;
use freshmq::shard::Inquiry;

use super::*;

pub fn queue(name: &str) -> Subject {
    Subject::Queue(Name::new(name).unwrap())
}

impl Sim {
    /// Without running.
    pub fn tell(&mut self, shard: usize, inquiry: Inquiry) {
        let (now, core) = (self.now(), &mut self.cores[shard]);
        core.shard.inquire(now, inquiry);
        core.awake.0.store(true, Relaxed);
    }

    /// Without running.
    pub fn inquire<T: Send + 'static>(
        &mut self,
        shard: usize,
        inquiry: impl FnOnce(Reply<T>) -> Inquiry,
    ) -> mpsc::Receiver<T> {
        let (reply, answer) = mpsc::channel();
        self.tell(shard, inquiry(Box::new(move |own| drop(reply.send(own)))));
        answer
    }

    #[track_caller]
    pub fn ask<T: Send + 'static>(
        &mut self,
        shard: usize,
        inquiry: impl FnOnce(Reply<T>) -> Inquiry,
    ) -> T {
        let answer = self.inquire(shard, inquiry);
        self.run();
        answer.try_recv().expect("it was not answered")
    }

    /// Without running.
    pub fn start_job(
        &mut self,
        shard: usize,
        job: (Subject, Task),
    ) -> (JobId, mpsc::Receiver<Progress>) {
        static JOBS: AtomicU32 = AtomicU32::new(0);
        let id = JobId(JOBS.fetch_add(1, Relaxed));
        (
            id,
            self.inquire(shard, |reply| Inquiry::Start(id, Box::new(job), reply)),
        )
    }

    /// Runs one at `HOME` to its end.
    #[track_caller]
    pub fn job(&mut self, subject: Subject, task: Task) -> Progress {
        let (_, answer) = self.start_job(HOME, (subject, task));
        self.run();
        for _ in 0..100 {
            match answer.try_recv() {
                Ok(progress) => return progress,
                Err(_) => self.advance(ms(100)),
            }
        }
        panic!("the job never ends");
    }

    /// Of the queue or topic of this name.
    #[track_caller]
    pub fn row(&mut self, name: &str) -> DestinationRow {
        let is_it = |row: &DestinationRow| matches!(&row.holder, Holder::Queue(own) | Holder::Topic(own) if own.as_str() == name);
        let mut rows = (0..self.shards()).flat_map(|shard| self.ask(shard, Inquiry::Holdings).rows);
        rows.find(is_it).expect("there is no such destination")
    }

    pub fn consumer_rows(&mut self) -> Vec<ConsumerRow> {
        self.ask(SUBSCRIBERS, Inquiry::Clientele).consumers
    }
}
