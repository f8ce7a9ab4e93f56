//! Who is measured, and how each is set up on the two cores.

use std::hint::spin_loop;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use freshmq::ring::{Doorbell, channel};
use freshmq::{Broker, Message, Next, PublishOptions, SubscribeOptions};
use rustix::thread::{CpuSet, sched_setaffinity};
use tokio::sync::broadcast;

use crate::channels::{Receive, Transmit, Unbatched};
use crate::load::{Load, Outcome, Sink, Source};

const TOPIC: &str = "PRICES";

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    IntoShard,
    OutOfShard,
    Ring,
    BatchedRing,
    Crossbeam,
    Broadcast,
}

use Contender::*;

impl Contender {
    pub const ONE_RING: &[Self] = &[
        IntoShard,
        OutOfShard,
        Ring,
        BatchedRing,
        Crossbeam,
        Broadcast,
    ];
    pub const FAN_OUT: &[Self] = &[OutOfShard, BatchedRing, Crossbeam, Broadcast];

    pub fn name(self) -> &'static str {
        match self {
            IntoShard => "freshmq, `Publisher` → `subscribe_on_shard`",
            OutOfShard => "freshmq, `publish_on_shard` → `Subscriber`",
            Ring => "bare ring, flushed per message",
            BatchedRing => "bare ring, flushed per batch",
            Crossbeam => "`crossbeam-channel`",
            Broadcast => "`tokio::sync::broadcast`",
        }
    }

    pub fn run(self, load: Load) -> Outcome {
        let each = 0..load.receivers;
        let ring = || {
            let [near, far] = [(); 2].map(|()| Doorbell::default().ringer());
            channel(load.capacity, near, far)
        };
        match self {
            IntoShard => into_shard(load),
            OutOfShard => out_of_shard(load),
            Ring => {
                let (sender, receiver) = ring();
                between_threads(load, Unbatched(sender), vec![receiver])
            }
            BatchedRing => {
                let (senders, receivers): (Vec<_>, _) = each.map(|_| ring()).unzip();
                between_threads(load, senders, receivers)
            }
            Crossbeam => {
                let channels = each.map(|_| crossbeam_channel::bounded(load.capacity));
                let (senders, receivers): (Vec<_>, _) = channels.unzip();
                between_threads(load, senders, receivers)
            }
            Broadcast => {
                let sender = broadcast::Sender::new(load.capacity);
                let receivers = each.map(|_| sender.subscribe()).collect();
                between_threads(load, sender, receivers)
            }
        }
    }
}

fn into_shard(load: Load) -> Outcome {
    let (source, mut sink, outcome) = load.prepare();
    let broker = spinning_shard(load.consumer_cpu);
    sink.grant();
    let subscription = broker.subscribe_on_shard(TOPIC, move |delivery| {
        sink.take(0, delivery.body());
        sink.grant();
    });
    let _subscription = subscription.expect("the broker runs");
    let publisher = broker.publisher(PublishOptions::new(TOPIC).capacity(load.capacity));
    let producer = produce(load, source, publisher.expect("the broker runs"));
    let outcome = outcome();
    producer.join().expect("a panic ends the process");
    outcome
}

fn out_of_shard(load: Load) -> Outcome {
    let (mut source, sink, outcome) = load.prepare();
    let broker = spinning_shard(load.producer_cpu);
    let options = SubscribeOptions::new(TOPIC).credit(load.capacity);
    let subscribe = |_| broker.subscribe(options.clone()).expect("the broker runs");
    let subscribers = (0..load.receivers).map(subscribe).collect();
    let feed = broker.publish_on_shard(TOPIC, move |shard| {
        let send = |body| (shard.try_publish(Message::new(body))).expect("there is room");
        match source.poll(send) {
            true => Next::Turn,
            false => Next::Done,
        }
    });
    let _feed = feed.expect("the broker runs");
    let consumer = consume(load, sink, subscribers);
    let outcome = outcome();
    consumer.join().expect("a panic ends the process");
    outcome
}

fn between_threads(load: Load, sender: impl Transmit, receivers: Vec<impl Receive>) -> Outcome {
    let (source, sink, outcome) = load.prepare();
    let threads = [
        produce(load, source, sender),
        consume(load, sink, receivers),
    ];
    let outcome = outcome();
    for thread in threads {
        thread.join().expect("a panic ends the process");
    }
    outcome
}

fn spinning_shard(cpu: usize) -> Broker {
    let builder = Broker::builder().cpus([cpu]).shards(1).spin(Duration::MAX);
    builder.start().expect("the CPU can be used")
}

fn produce(load: Load, mut source: Source, mut sender: impl Transmit) -> JoinHandle<()> {
    spawn_on(load.producer_cpu, move || {
        while source.poll(|body| sender.send(body)) {
            sender.end_batch();
            spin_loop();
        }
        sender.end_batch();
    })
}

fn consume(load: Load, mut sink: Sink, mut receivers: Vec<impl Receive>) -> JoinHandle<()> {
    spawn_on(load.consumer_cpu, move || {
        while sink.is_open() {
            sink.grant();
            let mut taken = 0;
            for (index, receiver) in receivers.iter_mut().enumerate() {
                taken += receiver.drain(|body| sink.take(index, body));
            }
            if taken == 0 {
                spin_loop();
            }
        }
    })
}

fn spawn_on(cpu: usize, work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    thread::spawn(move || {
        let mut cpus = CpuSet::new();
        cpus.set(cpu);
        sched_setaffinity(None, &cpus).expect("the CPU can be used");
        work();
    })
}
