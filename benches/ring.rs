//! One ring: its own cost on one thread, and a stream and a round trip between two.

use std::hint::{black_box, spin_loop};
use std::thread;
use std::time::Instant;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use freshmq::ring::{Doorbell, Receiver, Sender, channel};

/// As large as what shards send.
type Item = [u64; 8];

const BATCH: u64 = 64;

fn ring() -> (Sender<Item>, Receiver<Item>) {
    let [near, far] = [(); 2].map(|()| Doorbell::default().ringer());
    channel(1024, near, far)
}

fn send(sender: &mut Sender<Item>, count: u64) {
    for number in 0..count {
        while sender.push([number; 8]).is_err() {
            spin_loop();
        }
    }
    sender.flush();
}

fn receive(receiver: &mut Receiver<Item>, count: u64) {
    for _ in 0..count {
        while black_box(receiver.pop()).is_none() {
            spin_loop();
        }
    }
    receiver.release();
}

fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("ring");
    group.throughput(Throughput::Elements(BATCH));
    group.bench_function("one thread", |bencher| {
        let (mut sender, mut receiver) = ring();
        bencher.iter(|| {
            send(&mut sender, BATCH);
            receive(&mut receiver, BATCH);
        });
    });
    group.bench_function("stream", |bencher| {
        bencher.iter_custom(|batches| {
            let (mut sender, mut receiver) = ring();
            let start = Instant::now();
            thread::scope(|scope| {
                scope.spawn(move || (0..batches).for_each(|_| send(&mut sender, BATCH)));
                (0..batches).for_each(|_| receive(&mut receiver, BATCH));
            });
            start.elapsed()
        });
    });
    group.throughput(Throughput::Elements(1));
    group.bench_function("round trip", |bencher| {
        bencher.iter_custom(|trips| {
            let ((mut ask, mut asked), (mut answer, mut answered)) = (ring(), ring());
            let start = Instant::now();
            thread::scope(|scope| {
                scope.spawn(move || {
                    for _ in 0..trips {
                        receive(&mut asked, 1);
                        send(&mut answer, 1);
                    }
                });
                for _ in 0..trips {
                    send(&mut ask, 1);
                    receive(&mut answered, 1);
                }
            });
            start.elapsed()
        });
    });
}

criterion_group!(benches, bench);
criterion_main!(benches);
