//! From a `ConsumerInfo` or a `ProducerInfo` to what the engine is asked for.

use std::sync::Arc;

use super::{End, Party};
use crate::codec::openwire::{ConsumerInfo, Destination, ProducerInfo};
use crate::engine::{
    Engine, Filter, Freshness, Route, Selection, Settlement, Source, SubscriptionName, Terms,
};
use crate::message::openwire::Dispatcher;
use crate::message::{Kind, Name, NameError, Pattern};
use crate::protocol::openwire::advisor::{Advice, Advisor};
use crate::protocol::openwire::consumer::{Consumer, Leg, Phase};
use crate::protocol::openwire::destination::{self, Routes};
use crate::protocol::openwire::fault::{Fault, Reply, class};
use crate::protocol::openwire::producer::Producer;
use crate::selector::Selector;

/// Each starts with a list of all temporary destinations. A client needs one or two.
const ADVISORS_MAX: usize = 16;

/// Each part of a composite keeps a copy, and every dispatch has one.
const ID_BYTES_MAX: usize = 1024;

impl Party {
    pub(super) fn routes<N: PartialEq>(
        &self,
        engine: &mut Engine,
        destination: Destination<'_>,
        parse: fn(&str) -> Result<N, NameError>,
    ) -> Result<(Routes<N>, Freshness), Fault> {
        destination::routes((engine, &self.listener), destination, parse)
    }

    pub(super) fn add_producer(
        &mut self,
        engine: &mut Engine,
        reply: Reply,
        info: &ProducerInfo<'_>,
    ) -> Result<(), Fault> {
        let key = (info.producer_id.session, info.producer_id.value);
        let routes = (info.destination).map(|own| self.routes(engine, own, Name::new));
        let (routes, _) = routes.transpose()?.unwrap_or_default();
        // A failover client repeats a producer for each transaction that it has sent in.
        self.remove_producers(engine, key..=key);
        self.check_count(engine, 1)?;
        let link = self.ends.insert(End::Errands);
        let owner = (self.owner(link), self.origin);
        let mut producer = Producer::open(engine, owner, routes, info.destination);
        (producer.opening, producer.has_window) = (Some(reply), info.window_bytes > 0);
        self.ends[link] = End::Producer(Box::new(producer));
        self.producers.insert(key, link);
        Ok(())
    }

    pub(super) fn add_consumer(
        &mut self,
        engine: &mut Engine,
        reply: Reply,
        info: &ConsumerInfo<'_>,
    ) -> Result<(), Fault> {
        let mut consumer = Consumer::new(info);
        if info.consumer_id.connection.encoded().len() > ID_BYTES_MAX {
            let text = format_args!("the consumer's id is longer than {ID_BYTES_MAX} bytes");
            return Err(Fault::new(class::GENERAL, text));
        }
        if info.is_network_subscription {
            return Err(Fault::unsupported(
                "the subscriptions of ActiveMQ's network bridges",
            ));
        }
        let (all, mut freshness) = self.routes(engine, info.destination, Pattern::new)?;
        let (routes, kinds) = Self::sort_routes(engine, &all, consumer.is_durable)?;
        self.advisors.retain(|&link| self.ends.contains_key(link));
        if !kinds.is_empty() && self.advisors.len() == ADVISORS_MAX {
            let text =
                format_args!("a connection can watch temporary destinations {ADVISORS_MAX} times");
            return Err(Fault::new(class::RESOURCES, text));
        }
        let filter = self.filter_of(info)?;
        self.check_count(engine, routes.len().max(1))?;
        freshness.set_retroactive(info.is_retroactive);
        if info.is_retroactive && !routes.iter().any(|own| engine.retains(&own.name)) {
            let text =
                format_args!("a consumer asks to be retroactive, but its topic retains nothing");
            engine.complain_about(consumer.address(), text);
        }
        let link = self.ends.insert(End::Errands);
        let terms = Terms {
            // A browser's acknowledgements only make room.
            settlement: match info.is_browser {
                true => Settlement::OnSend,
                false => Settlement::OnOutcome,
            },
            priority: info.priority.into(),
            is_exclusive: info.is_exclusive,
            browses: info.is_browser,
            ..Terms::default()
        };
        for route in routes {
            let kind = route.kind.expect("OpenWire states it");
            consumer.has_home |= (kind == Kind::Queue || consumer.is_durable) && !info.is_browser;
            let source = self.source_of(info, route, filter.clone());
            let (owner, client) = (self.owner(link), self.client.clone());
            let id = engine.open_consumer(owner, client, source, terms, freshness.clone());
            engine.extend_prefetch(id);
            if let Ok(max @ 1..) = usize::try_from(info.pending_max) {
                engine.limit_pending(id, max);
            }
            let dispatcher = Dispatcher::new(info.consumer_id, kind);
            consumer.legs.push(Leg { id, dispatcher });
        }
        if !kinds.is_empty() {
            let watcher = engine.watch_temporaries(self.owner(link));
            consumer.advisor = Some(Box::new(Advisor {
                watcher,
                kinds,
                has_caught_up: false,
            }));
            self.advisors.push(link);
            self.advising.push_back(link);
        }
        let answers_due = consumer.legs.len() + usize::from(consumer.advisor.is_some());
        consumer.phase = Phase::Opening { answers_due, reply };
        consumer.recognised = (self.is_reconnection && consumer.has_home).then(Box::default);
        consumer.further_legs = consumer.legs.len().saturating_sub(1);
        self.further_legs += consumer.further_legs;
        self.consumers.insert(consumer.key, link);
        self.ends[link] = End::Consumer(Box::new(consumer));
        Ok(())
    }

    /// What it consumes, and the kinds of temporary destination that it watches.
    fn sort_routes(
        engine: &mut Engine,
        all: &[Route<Pattern>],
        is_durable: bool,
    ) -> Result<(Routes<Pattern>, Vec<Kind>), Fault> {
        if is_durable && all.len() > 1 {
            return Err(Fault::unsupported(
                "a durable subscription to a composite destination",
            ));
        }
        let (mut routes, mut kinds) = (Routes::new(), Vec::new());
        for (place, route) in all.iter().enumerate() {
            // Of two that cover each other, the first stays.
            let is_covered = |(other, by): (usize, &Route<Pattern>)| {
                covers(by, route) && (other < place || !covers(route, by))
            };
            match Advice::of(route) {
                _ if route.kind == Some(Kind::Queue) && route.name.exact().is_none() => {
                    return Err(NameError::Wildcard.into());
                }
                Advice::Temporaries(kind) if !is_durable => kinds.push(kind),
                // It would get those messages twice.
                _ if all.iter().enumerate().any(is_covered) => {}
                Advice::Ordinary => routes.push(route.clone()),
                Advice::Temporaries(_) | Advice::Missing => {
                    engine.complain(format_args!(
                        "a consumer listens to {:?}, where freshmq publishes only advisories of \
                         slow consumers and discarded messages",
                        route.name.as_str()
                    ));
                    routes.push(route.clone());
                }
            }
        }
        Ok((routes, kinds))
    }

    fn filter_of(&self, info: &ConsumerInfo<'_>) -> Result<Filter, Fault> {
        let text = info.selector.map(|text| text.to_str());
        let selector =
            (text.filter(|text| !text.trim().is_empty())).map(|text| Selector::parse(&text));
        let selector = selector.transpose();
        Ok(Filter {
            selector: (selector.map_err(|error| Fault::new(class::SELECTOR, error))?).map(Arc::new),
            not_from: info.no_local.then_some(self.origin),
        })
    }

    fn source_of(&self, info: &ConsumerInfo<'_>, route: Route<Pattern>, filter: Filter) -> Source {
        let selection = Selection { route, filter };
        let is_topic = selection.route.kind == Some(Kind::Topic);
        match (info.subscription_name)
            .filter(|_| is_topic && info.destination.kind.is_topic() && !info.is_browser)
        {
            Some(name) => Source::Named {
                name: self.subscription_name(&name.to_str()),
                selection,
                is_shared: false,
            },
            None => Source::Plain(selection),
        }
    }

    pub(super) fn subscription_name(&self, name: &str) -> SubscriptionName {
        SubscriptionName {
            client_id: Some(self.client_id.clone()),
            name: name.into(),
            is_durable: true,
        }
    }
}

fn covers(wide: &Route<Pattern>, narrow: &Route<Pattern>) -> bool {
    wide.kind == narrow.kind
        && match narrow.name.exact() {
            Some(name) => wide.name.matches(&name),
            None => wide.name.covers(&narrow.name),
        }
}
