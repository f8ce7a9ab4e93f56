//! What one thread can show. `loom-tests/` has the races.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Wake, Waker};

use super::*;

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

fn pair<T>(capacity: usize) -> ([Doorbell; 2], Sender<T>, Receiver<T>) {
    let bells = [Doorbell::default(), Doorbell::default()];
    let (sender, receiver) = channel(capacity, bells[0].ringer(), bells[1].ringer());
    (bells, sender, receiver)
}

#[test]
fn a_full_ring_hands_the_item_back_until_its_slots_are_released() {
    let (_, mut sender, mut receiver) = pair(2);
    assert_eq!([1, 2, 3].map(|n| sender.push(n)), [Ok(()), Ok(()), Err(3)]);
    assert_eq!(receiver.pop(), None);
    sender.flush();
    assert_eq!(receiver.pop(), Some(1));
    assert_eq!(sender.push(3), Err(3));
    receiver.release();
    assert_eq!(sender.push(3), Ok(()));
    sender.flush();
    assert_eq!([(); 3].map(|()| receiver.pop()), [Some(2), Some(3), None]);
}

#[test]
fn reserved_room_is_taken_until_the_receiver_gives_it_back() {
    let (_, mut sender, mut receiver) = pair(5);
    sender.push("four in one").unwrap();
    sender.reserve(3);
    sender.flush();
    assert_eq!(sender.room(), 1);
    receiver.pop().unwrap();
    receiver.unreserve();
    receiver.release();
    assert_eq!(sender.room(), 3);
}

#[test]
fn items_left_in_a_dropped_ring_are_dropped_once() {
    let item = Arc::new(());
    let (_, mut sender, mut receiver) = pair(4);
    sender.push(item.clone()).unwrap();
    sender.push(item.clone()).unwrap();
    sender.flush();
    sender.push(item.clone()).unwrap();
    drop(receiver.pop());
    drop((sender, receiver));
    assert_eq!(Arc::strong_count(&item), 1);
}

#[test]
fn a_receiver_is_woken_once_per_park_and_never_while_awake() {
    let wakes = Arc::new(Wakes::default());
    let ([_, mut bell], mut sender, mut receiver) = pair(8);
    let mut send = |item| {
        sender.push(item).unwrap();
        sender.flush();
    };
    let waker = Waker::from(wakes.clone());
    send(1);
    assert!(!bell.park(&waker, || receiver.has_items()));
    assert_eq!((receiver.pop(), wakes.0.load(Relaxed)), (Some(1), 0));
    assert!(bell.park(&waker, || receiver.has_items()));
    send(2);
    send(3);
    assert_eq!(wakes.0.load(Relaxed), 1);
}

#[test]
fn a_parked_sender_is_woken_only_if_it_waits_for_room() {
    let wakes = Arc::new(Wakes::default());
    let waker = Waker::from(wakes.clone());
    let ([mut bell, _], mut sender, mut receiver) = pair(1);
    for waits_for_room in [false, true] {
        sender.push(()).unwrap();
        sender.flush();
        assert!(bell.park(&waker, || waits_for_room && sender.poll_room()));
        receiver.pop().unwrap();
        receiver.release();
        assert_eq!(wakes.0.load(Relaxed), usize::from(waits_for_room));
    }
}
