//! A ring joined to the doorbells of its two ends, so that either may park: the receiver until
//! there are items, the sender until there is room.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::doorbell::Ringer;
use super::spsc::{Consumer, Producer, ring};
use super::sync::{Arc, AtomicBool, fence};

/// Makes a channel between the owners of two doorbells. `capacity` must be a power of two.
pub fn channel<T>(capacity: usize, sender: Ringer, receiver: Ringer) -> (Sender<T>, Receiver<T>) {
    let (producer, consumer) = ring(capacity);
    let wants_room = Arc::new(AtomicBool::new(false));
    (
        Sender {
            producer,
            receiver,
            wants_room: wants_room.clone(),
        },
        Receiver {
            consumer,
            sender,
            wants_room,
        },
    )
}

pub struct Sender<T> {
    producer: Producer<T>,
    receiver: Ringer,
    /// Without this, every batch taken would wake a sender that has nothing more to send.
    wants_room: Arc<AtomicBool>,
}

impl<T> Sender<T> {
    /// Adds an item to the batch that `flush` sends. A full ring hands it back.
    pub fn push(&mut self, item: T) -> Result<(), T> {
        self.producer.push(item)
    }

    /// Sends the batch, and wakes the receiver if it is parked.
    pub fn flush(&mut self) {
        if self.producer.publish() {
            self.receiver.ring();
        }
    }

    /// Whether a push would succeed. If not, the receiver rings once it has made room. A sender
    /// that parks for room flushes, and then calls this as its `has_work`.
    pub fn poll_room(&mut self) -> bool {
        if self.producer.has_room() {
            return true;
        }
        self.wants_room.swap(true, SeqCst);
        // Pairs with the fence in `Receiver::release`: it sees the flag, or this sees the room.
        fence(SeqCst);
        self.producer.has_room()
    }
}

pub struct Receiver<T> {
    consumer: Consumer<T>,
    sender: Ringer,
    wants_room: Arc<AtomicBool>,
}

impl<T> Receiver<T> {
    pub fn has_items(&mut self) -> bool {
        self.consumer.has_items()
    }

    /// Takes the oldest item. Its slot stays taken until `release`.
    pub fn pop(&mut self) -> Option<T> {
        self.consumer.pop()
    }

    /// Frees the slots of a batch of pops, and wakes the sender if it is parked for room.
    pub fn release(&mut self) {
        if self.consumer.publish() {
            fence(SeqCst);
            if self.wants_room.load(Relaxed) && self.wants_room.swap(false, SeqCst) {
                self.sender.ring();
            }
        }
    }
}
