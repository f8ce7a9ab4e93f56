//! Loom runs each model under every interleaving within a bound on preemptions. It reports a slot
//! touched by both sides as a data race, and a lost wake-up as a deadlock.

#[path = "../../tests/support/size.rs"]
mod size;
mod support;

use std::sync::Arc;
use std::task::{Wake, Waker};

use loom::sync::Notify;
use loom::thread;
use loom_tests::channel::{Receiver, Sender, channel};
use loom_tests::doorbell::Doorbell;
use loom_tests::spsc::ring;
use size::sized;
use support::model;

struct Alarm(Notify);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

/// Parks as a driver does, with a new waker each time as a task might have.
fn sleep_unless(bell: &mut Doorbell, has_work: impl FnOnce() -> bool) {
    let alarm = Arc::new(Alarm(Notify::new()));
    if bell.park(&Waker::from(alarm.clone()), has_work) {
        alarm.0.wait();
        bell.unpark();
    } else {
        thread::yield_now();
    }
}

fn send(bell: &mut Doorbell, sender: &mut Sender<u32>, item: u32) {
    while sender.push(item).is_err() {
        sleep_unless(bell, || sender.poll_room());
    }
    sender.flush();
}

fn receive(bell: &mut Doorbell, receivers: &mut [Receiver<u32>]) -> u32 {
    loop {
        for receiver in receivers.iter_mut() {
            if let Some(item) = receiver.pop() {
                receiver.release();
                return item;
            }
        }
        sleep_unless(bell, || receivers.iter_mut().any(Receiver::has_items));
    }
}

#[test]
fn items_cross_in_order_while_the_ring_wraps() {
    model(sized(2, 3), || {
        let (mut producer, mut consumer) = ring(2);
        let sender = thread::spawn(move || {
            for item in 0..4 {
                while producer.push(item).is_err() {
                    thread::yield_now();
                }
                producer.publish();
            }
        });
        for expected in 0..4 {
            while !consumer.has_items() {
                thread::yield_now();
            }
            assert_eq!(consumer.pop(), Some(expected));
            consumer.publish();
        }
        sender.join().unwrap();
    });
}

#[test]
fn whichever_end_goes_last_drops_what_is_left() {
    model(3, || {
        let item = Arc::new(());
        let (mut producer, mut consumer) = ring(2);
        let copies = [item.clone(), item.clone()];
        let sender = thread::spawn(move || {
            for copy in copies {
                producer.publish();
                producer.push(copy).unwrap();
            }
        });
        drop(consumer.pop());
        drop(consumer);
        sender.join().unwrap();
        assert_eq!(Arc::strong_count(&item), 1);
    });
}

/// Sends `count` items through a ring of `capacity`, with both ends parking whenever they can.
fn stream(capacity: usize, count: u32) {
    let (mut near, mut far) = (Doorbell::default(), Doorbell::default());
    let (mut sender, receiver) = channel(capacity, far.ringer(), near.ringer());
    let thread = thread::spawn(move || (0..count).for_each(|n| send(&mut far, &mut sender, n)));
    let mut receivers = [receiver];
    for expected in 0..count {
        assert_eq!(receive(&mut near, &mut receivers), expected);
    }
    thread.join().unwrap();
}

#[test]
fn a_receiver_that_parks_is_woken_for_every_batch() {
    model(3, || stream(2, 2));
}

#[test]
fn a_sender_that_parks_on_a_full_ring_is_woken_when_there_is_room() {
    model(sized(2, 3), || stream(1, 2));
}

#[test]
fn two_senders_can_share_one_doorbell() {
    model(sized(1, 2), || {
        let mut near = Doorbell::default();
        let [(one, first), (two, second)] = [1, 2].map(|item| {
            let mut far = Doorbell::default();
            let (mut sender, receiver) = channel(1, far.ringer(), near.ringer());
            let thread = thread::spawn(move || send(&mut far, &mut sender, item));
            (thread, receiver)
        });
        let mut receivers = [first, second];
        let sum = receive(&mut near, &mut receivers) + receive(&mut near, &mut receivers);
        assert_eq!(sum, 3);
        one.join().unwrap();
        two.join().unwrap();
    });
}
