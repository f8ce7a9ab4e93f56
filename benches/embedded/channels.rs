//! Each contender's sending and receiving ends, behind one interface. None blocks, and the load's
//! window keeps every one from filling.

use freshmq::{Bytes, Message, Publisher, Subscriber, ring};
use tokio::sync::broadcast;

use crate::load::BATCH_MAX;

pub trait Transmit: Send + 'static {
    fn send(&mut self, body: Bytes);

    fn end_batch(&mut self) {}
}

pub trait Receive: Send + 'static {
    /// Hands over a body if there is one, and returns whether there was.
    fn poll(&mut self, take: impl FnOnce(&[u8])) -> bool;

    fn end_batch(&mut self) {}

    /// Takes what is there, but not so much that the window stands still.
    #[inline]
    fn drain(&mut self, mut take: impl FnMut(&[u8])) -> usize {
        let count = (0..BATCH_MAX).take_while(|_| self.poll(&mut take)).count();
        self.end_batch();
        count
    }
}

/// A channel for each receiver. The last gets the body itself, so one receiver costs no clone.
impl<T: Transmit> Transmit for Vec<T> {
    #[inline]
    fn send(&mut self, body: Bytes) {
        let (last, others) = self.split_last_mut().expect("there is a receiver");
        others.iter_mut().for_each(|other| other.send(body.clone()));
        last.send(body);
    }

    #[inline]
    fn end_batch(&mut self) {
        self.iter_mut().for_each(T::end_batch);
    }
}

impl Transmit for Publisher {
    #[inline]
    fn send(&mut self, body: Bytes) {
        self.try_publish(Message::new(body)).expect("there is room");
    }
}

impl Receive for Subscriber {
    #[inline]
    fn poll(&mut self, take: impl FnOnce(&[u8])) -> bool {
        let delivery = self.try_recv().expect("the broker runs");
        delivery.map(|delivery| take(delivery.body())).is_some()
    }
}

impl Transmit for ring::Sender<Bytes> {
    #[inline]
    fn send(&mut self, body: Bytes) {
        self.push(body).expect("there is room");
    }

    #[inline]
    fn end_batch(&mut self) {
        self.flush();
    }
}

/// A ring that shows each message to its receiver at once, as the channels and a `Publisher` do.
pub struct Unbatched(pub ring::Sender<Bytes>);

impl Transmit for Unbatched {
    #[inline]
    fn send(&mut self, body: Bytes) {
        self.0.send(body);
        self.0.flush();
    }
}

impl Receive for ring::Receiver<Bytes> {
    #[inline]
    fn poll(&mut self, take: impl FnOnce(&[u8])) -> bool {
        self.pop().map(|body| take(&body)).is_some()
    }

    #[inline]
    fn end_batch(&mut self) {
        self.release();
    }
}

impl Transmit for crossbeam_channel::Sender<Bytes> {
    #[inline]
    fn send(&mut self, body: Bytes) {
        self.try_send(body).expect("there is room");
    }
}

impl Receive for crossbeam_channel::Receiver<Bytes> {
    #[inline]
    fn poll(&mut self, take: impl FnOnce(&[u8])) -> bool {
        self.try_recv().map(|body| take(&body)).is_ok()
    }
}

impl Transmit for broadcast::Sender<Bytes> {
    #[inline]
    fn send(&mut self, body: Bytes) {
        broadcast::Sender::send(self, body).expect("there are receivers");
    }
}

impl Receive for broadcast::Receiver<Bytes> {
    #[inline]
    fn poll(&mut self, take: impl FnOnce(&[u8])) -> bool {
        // A receiver that lagged would fail the check of order.
        self.try_recv().map(|body| take(&body)).is_ok()
    }
}
