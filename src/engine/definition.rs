//! What a durable or shared subscription is, and how the store keeps that.

use std::sync::Arc;

use smol_str::SmolStr;

use super::envelope::Sink;
use super::{Filter, Origin, Route, Selection, SubscriptionName};
use crate::message::{Kind, UnixMillis};
use crate::selector::Selector;
use crate::store::{Holder, Key};

#[derive(Clone)]
pub struct Definition {
    pub name: SubscriptionName,
    pub selection: Selection,
    pub is_shared: bool,
}

impl Definition {
    pub fn of_stored(holder: &Holder) -> Option<Self> {
        let Holder::Subscription {
            client_id,
            name,
            pattern,
            selector,
            not_from,
            is_shared,
            ..
        } = holder
        else {
            return None;
        };
        let name = durable_name(client_id, name);
        let parse = |text| Selector::parse(text).expect("recovery has parsed it");
        let selector = selector.as_deref().map(parse);
        let selection = Selection {
            route: Route {
                name: pattern.clone(),
                kind: Some(Kind::Topic),
            },
            filter: Filter {
                selector: selector.map(Arc::new),
                not_from: not_from.map(Origin),
            },
        };
        Some(Self {
            name,
            selection,
            is_shared: *is_shared,
        })
    }

    pub fn sink(&self, key: Key) -> Sink {
        let is_durable = self.name.is_durable;
        Sink::Named { key, is_durable }
    }

    pub fn to_stored(&self, created: UnixMillis) -> Holder {
        let filter = &self.selection.filter;
        Holder::Subscription {
            client_id: self.name.client_id.clone(),
            name: self.name.name.clone(),
            pattern: self.selection.route.name.clone(),
            selector: filter.selector.as_ref().map(|own| own.as_str().to_owned()),
            not_from: filter.not_from.map(|origin| origin.0),
            is_shared: self.is_shared,
            created,
        }
    }
}

pub fn durable_name(client_id: &Option<SmolStr>, name: &str) -> SubscriptionName {
    SubscriptionName {
        client_id: client_id.clone(),
        name: name.into(),
        is_durable: true,
    }
}
