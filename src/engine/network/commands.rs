//! What a link's connection asks of the engine, beside being a consumer and a producer.

use std::time::Duration;

use super::{Inlet, InletNews, LinkNews, Report};
use crate::engine::{ConsumerId, Engine, Envelope, Origin, Owner, ProducerId, Route};
use crate::message::BrokerId;

impl Engine {
    pub fn identity(&self) -> BrokerId {
        self.cx.identity()
    }

    pub fn report(&mut self, report: Report) {
        self.cx.report(report);
    }

    pub fn next_link_news(&mut self) -> Option<(Owner, LinkNews)> {
        self.cx.link_news.pop_front()
    }

    /// The consumer is sent no message that is within this of its expiry.
    pub fn set_threshold(&mut self, consumer: ConsumerId, threshold: Duration) {
        self.consumers
            .set_threshold(&mut self.cx, consumer, threshold);
    }

    /// Answered by `Rest`.
    pub fn ask_for_rest(&mut self, producer: ProducerId) {
        self.producers.ask_for_rest(&mut self.cx, producer);
    }

    /// Answered as `open_producer` is.
    pub fn open_inlet(&mut self, owner: Owner, inlet: &Inlet) -> ProducerId {
        let (kind, name) = (Some(inlet.to.0), inlet.to.1.clone());
        let route = Route { kind, name };
        let id = (self.producers).add(&self.cx, owner, Origin::LINK, Some(&route));
        self.tell_of_inlet(inlet, InletNews::Opened(id));
        self.redirect(id, route);
        id
    }

    pub fn tell_of_inlet(&mut self, inlet: &Inlet, news: InletNews) {
        let home = self.cx.home_of(Some(inlet.to.0), &inlet.to.1);
        (self.cx.post).send(home, Envelope::Inlet(Box::new((inlet.clone(), news))));
    }
}
