//! Each way in which a program's thread can wait on a handle's ring, racing the shard. To a ring,
//! a shutdown is the shard dropping its end, and a dropped handle is the program dropping its own.

mod support;

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use loom::thread;
use loom_tests::doorbell::Doorbell;
use loom_tests::ends::{Closed, Inbox, Outbox, block_on};
use support::model;

#[derive(Clone, Copy)]
enum Way {
    Polling,
    Blocking,
    /// Times out at once, and then blocks with time to spare.
    Timeouts,
    /// Is polled once by a task that is then cancelled, and is then awaited by another.
    Async,
}

fn each_way(body: fn(Way)) {
    for way in [Way::Polling, Way::Blocking, Way::Timeouts, Way::Async] {
        model(2, move || body(way));
    }
}

fn wait<E, T>(
    way: Way,
    end: &mut E,
    try_once: fn(&mut E) -> Option<T>,
    poll: fn(&mut E, &mut Context<'_>) -> Poll<T>,
) -> T {
    let mut poll_end = |task: &mut Context<'_>| poll(end, task);
    match way {
        Way::Blocking => block_on(None, poll_end).unwrap(),
        Way::Timeouts => {
            let (now, hour) = (Instant::now(), Duration::from_secs(3600));
            let early = block_on(Some(now - Duration::from_nanos(1)), &mut poll_end);
            early
                .or_else(|| block_on(Some(now + hour), poll_end))
                .unwrap()
        }
        Way::Async => match poll_end(&mut Context::from_waker(std::task::Waker::noop())) {
            Poll::Ready(result) => result,
            Poll::Pending => loom::future::block_on(poll_fn(poll_end)),
        },
        Way::Polling => loop {
            match try_once(end) {
                Some(result) => return result,
                None => thread::yield_now(),
            }
        },
    }
}

fn receive<T>(way: Way, inbox: &mut Inbox<T>) -> Result<T, Closed> {
    wait(
        way,
        inbox,
        |inbox| inbox.try_pop().transpose(),
        Inbox::poll_pop,
    )
}

fn publish<T>(way: Way, outbox: &mut Outbox<T>, item: T) -> Result<(), Closed> {
    let try_once =
        |outbox: &mut Outbox<T>| outbox.has_room().map(|room| room.then_some(())).transpose();
    wait(way, outbox, try_once, Outbox::poll_room).map(|()| outbox.send(item))
}

/// Parks as a shard does, until `done`. It looks for dropped handles only after a knock.
fn shard_waits(bell: &mut Doorbell, mut has_work: impl FnMut() -> bool) {
    block_on(None, |task| {
        while !(bell.take_knock() || has_work()) {
            if bell.park(task.waker(), &mut has_work) && !bell.is_knocked() {
                return Poll::Pending;
            }
            thread::yield_now();
        }
        Poll::Ready(())
    });
}

#[test]
fn a_waiting_subscriber_gets_a_message() {
    each_way(|way| {
        let (mut inbox, mut sender) = Inbox::new(1, Doorbell::default().ringer());
        let shard = thread::spawn(move || {
            sender.push(7).unwrap();
            sender.flush();
            sender
        });
        assert_eq!(receive(way, &mut inbox), Ok(7));
        shard.join().unwrap();
    });
}

#[test]
fn a_waiting_subscriber_learns_of_a_shutdown() {
    each_way(|way| {
        let (mut inbox, mut sender) = Inbox::new(1, Doorbell::default().ringer());
        let shard = thread::spawn(move || {
            sender.push(7).unwrap();
            sender.flush();
        });
        if let Ok(item) = receive(way, &mut inbox) {
            assert_eq!(item, 7);
        }
        assert_eq!(receive(way, &mut inbox), Err(Closed));
        shard.join().unwrap();
    });
}

#[test]
fn a_waiting_publisher_gets_room() {
    each_way(|way| {
        let (mut outbox, mut receiver) = Outbox::new(1, Doorbell::default().ringer());
        outbox.send(1);
        let shard = thread::spawn(move || {
            assert_eq!(receiver.pop(), Some(1));
            receiver.release();
            receiver
        });
        assert_eq!(publish(way, &mut outbox, 2), Ok(()));
        assert_eq!(shard.join().unwrap().pop(), Some(2));
    });
}

#[test]
fn a_waiting_publisher_learns_of_a_shutdown_and_nothing_leaks() {
    each_way(|way| {
        let item = Arc::new(());
        let (mut outbox, receiver) = Outbox::new(1, Doorbell::default().ringer());
        let shard = thread::spawn(move || drop(receiver));
        let published = (0..3).take_while(|_| publish(way, &mut outbox, item.clone()).is_ok());
        assert!(published.count() < 3);
        shard.join().unwrap();
        drop(outbox);
        assert_eq!(Arc::strong_count(&item), 1);
    });
}

#[test]
fn a_shard_that_waits_for_room_wakes_for_a_subscriber_that_reads_and_is_dropped() {
    each_way(|way| {
        let mut bell = Doorbell::default();
        let (mut inbox, mut sender) = Inbox::new(1, bell.ringer());
        sender.push(1).unwrap();
        sender.flush();
        let program = thread::spawn(move || assert_eq!(receive(way, &mut inbox), Ok(1)));
        while !sender.is_closed() {
            shard_waits(&mut bell, || sender.poll_room());
            if sender.push(2).is_ok() {
                sender.flush();
            }
        }
        program.join().unwrap();
    });
}

/// A knock can come late, for room that the shard has already found and filled.
#[test]
fn a_shard_that_looks_at_a_full_ring_only_after_a_knock_misses_no_room() {
    model(2, || {
        let mut bell = Doorbell::default();
        let (mut inbox, mut sender) = Inbox::new(1, bell.ringer());
        let program = thread::spawn(move || {
            let got = [(); 2].map(|()| receive(Way::Blocking, &mut inbox));
            assert_eq!(got, [Ok(1), Ok(2)]);
            inbox
        });
        for item in 1..=2 {
            sender.push(item).unwrap();
            sender.flush();
            while !sender.poll_room() {
                shard_waits(&mut bell, || false);
            }
        }
        program.join().unwrap();
    });
}

#[test]
fn a_shard_gets_all_that_a_dropped_publisher_sent() {
    each_way(|way| {
        let mut bell = Doorbell::default();
        let (mut outbox, mut receiver) = Outbox::new(1, bell.ringer());
        outbox.send(1);
        let program = thread::spawn(move || publish(way, &mut outbox, 2).unwrap());
        let mut got = Vec::new();
        while !receiver.is_closed() || receiver.has_items() {
            shard_waits(&mut bell, || receiver.has_items());
            got.extend(receiver.pop());
            receiver.release();
        }
        assert_eq!(got, [1, 2]);
        program.join().unwrap();
    });
}

/// Opening a handle sends the shard one end of a channel, and waits on the other.
#[test]
fn opening_a_handle_during_a_shutdown_does_not_hang() {
    model(2, || {
        let ringer = Doorbell::default().ringer();
        let (mut orders, receiver) = Outbox::new(1, ringer.clone());
        let (mut answers, status) = Inbox::<()>::new(1, ringer);
        let shard = thread::spawn(move || drop(receiver));
        let _ = publish(Way::Blocking, &mut orders, status);
        let kept = (!orders.is_closed()).then_some(orders);
        assert_eq!(receive(Way::Blocking, &mut answers), Err(Closed));
        shard.join().unwrap();
        drop(kept);
    });
}
