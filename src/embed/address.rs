//! From the names and selectors that a program writes, to what the engine is asked for.

use std::sync::Arc;

use super::Error;
use super::feed_options::FeedOptions;
use crate::engine::{Filter, Route};
use crate::message::{Kind, Name, NameError};
use crate::selector::Selector;

/// A bare name is a topic's.
pub fn split(address: &str) -> (Kind, &str) {
    let (kind, name) = Kind::split(address);
    (kind.unwrap_or(Kind::Topic), name)
}

pub fn route<N>(address: &str, parse: fn(&str) -> Result<N, NameError>) -> Result<Route<N>, Error> {
    let (kind, name) = split(address);
    let name = parse(name).map_err(|error| Error::invalid(format!("{address:?}: {error}")))?;
    let kind = Some(kind);
    Ok(Route { name, kind })
}

/// Like a remote client, a program may publish to the address that it reads, options and all.
pub fn target(address: &str) -> Result<Route<Name>, Error> {
    let (address, options) = FeedOptions::split(address);
    options.freshness()?;
    route(address, Name::new)
}

/// As in JMS, a blank selector is none.
pub fn filter(selector: &str) -> Result<Filter, Error> {
    let parsed = (!selector.trim().is_empty()).then(|| Selector::parse(selector));
    Ok(Filter {
        selector: parsed.transpose().map_err(Error::invalid)?.map(Arc::new),
        not_from: None,
    })
}
