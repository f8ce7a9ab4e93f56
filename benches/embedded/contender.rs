//! Who is measured, and how each is set up on the two cores.

use std::hint::spin_loop;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use freshmq::ring::{Doorbell, channel};
use freshmq::{Broker, Message, Next, PublishOptions, ShardHandle, SubscribeOptions, TopicPolicy};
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
    OneShard,
    TwoShards,
    /// They share nothing, and so show what the machine gives two threads.
    TwoBrokers,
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
    pub const SHARDS: &[Self] = &[OneShard, TwoShards, TwoBrokers];

    pub fn name(self) -> &'static str {
        match self {
            IntoShard => "freshmq, `Publisher` → `subscribe_on_shard`",
            OutOfShard => "freshmq, `publish_on_shard` → `Subscriber`",
            Ring => "bare ring, flushed per message",
            BatchedRing => "bare ring, flushed per batch",
            Crossbeam => "`crossbeam-channel`",
            Broadcast => "`tokio::sync::broadcast`",
            OneShard => "one shard",
            TwoShards => "two shards",
            TwoBrokers => "two brokers of one shard",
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
            OneShard => on_shards(load, &[(&spinning_shard(load.producer_cpu), 0); 2]),
            TwoShards => {
                let broker = spinning_shards(&[load.producer_cpu, load.consumer_cpu]);
                on_shards(load, &[(&broker, 0), (&broker, 1)])
            }
            TwoBrokers => {
                let [first, second] = [load.producer_cpu, load.consumer_cpu].map(spinning_shard);
                on_shards(load, &[(&first, 0), (&second, 0)])
            }
        }
    }
}

fn into_shard(load: Load) -> Outcome {
    let (source, sink, outcome) = load.prepare();
    let broker = spinning_shard(load.consumer_cpu);
    let _subscription = consume_on_shard(&broker, TOPIC, sink);
    let publisher = broker.publisher(PublishOptions::new(TOPIC).capacity(load.capacity));
    let producer = produce(load, source, publisher.expect("the broker runs"));
    let outcome = outcome();
    producer.join().expect("a panic ends the process");
    outcome
}

fn out_of_shard(load: Load) -> Outcome {
    let (source, sink, outcome) = load.prepare();
    let broker = spinning_shard(load.producer_cpu);
    let options = SubscribeOptions::new(TOPIC).credit(load.capacity);
    let subscribe = |_| broker.subscriber(options.clone()).expect("the broker runs");
    let subscribers = (0..load.receivers).map(subscribe).collect();
    let _feed = produce_on_shard(&broker, TOPIC, source);
    let consumer = consume(load, sink, subscribers);
    let outcome = outcome();
    consumer.join().expect("a panic ends the process");
    outcome
}

/// A topic on each of these shards, with its producer and its consumer. Their rates are added.
fn on_shards(load: Load, shards: &[(&Broker, usize)]) -> Outcome {
    let start = |(number, &(broker, shard)): (usize, _)| {
        let (topic, (source, sink, outcome)) = (format!("{shard}.{number}"), load.prepare());
        let subscription = consume_on_shard(broker, &topic, sink);
        let handles = (subscription, produce_on_shard(broker, &topic, source));
        (outcome, handles)
    };
    let running: Vec<_> = shards.iter().enumerate().map(start).collect();
    let outcomes = running.into_iter().map(|(outcome, _handles)| outcome());
    let sum = outcomes.reduce(|sum, other| Outcome {
        deliveries_per_second: sum.deliveries_per_second + other.deliveries_per_second,
        ..sum
    });
    sum.expect("there is a shard")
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
    spinning_shards(&[cpu])
}

/// A topic whose name starts with a shard's number has its home there.
fn spinning_shards(cpus: &[usize]) -> Broker {
    let mut builder = Broker::builder()
        .cpus(cpus.to_vec())
        .spin(Duration::from_secs(1));
    for shard in 0..cpus.len() {
        builder = builder.topic(format!("{shard}.*"), TopicPolicy::new().shard(shard));
    }
    builder.start().expect("the CPUs can be used")
}

fn produce_on_shard(broker: &Broker, topic: &str, mut source: Source) -> ShardHandle {
    let feed = broker.publish_on_shard(topic, move |shard| {
        let send = |body| (shard.try_publish(Message::new(body))).expect("there is room");
        match source.poll(send) {
            true => Next::Turn,
            false => Next::Done,
        }
    });
    feed.expect("the broker runs")
}

fn consume_on_shard(broker: &Broker, topic: &str, mut sink: Sink) -> ShardHandle {
    sink.grant();
    let subscription = broker.subscribe_on_shard(topic, move |delivery| {
        sink.take(0, delivery.body());
        sink.grant();
    });
    subscription.expect("the broker runs")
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
