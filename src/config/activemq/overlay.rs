//! Merges two of ActiveMQ's maps of patterns into one.
//!
//! ActiveMQ looks a destination up in its policy map and in its redelivery map, each by itself.

use std::sync::Arc;

use crate::config::xml::overlap::{TooManyOverlaps, close, intersection};
use crate::config::{EntryOrigins, Policies};
use crate::message::Pattern;

/// Changes each destination's policy by what `extras` has for that destination.
pub(super) fn overlay<P: Clone, E>(
    policies: &mut Policies<P>,
    origins: &mut Policies<EntryOrigins>,
    mut extras: Policies<E>,
    change: impl Fn(&mut P, &mut EntryOrigins, &E),
) -> Result<(), TooManyOverlaps> {
    set_temporaries_apart(policies);
    set_temporaries_apart(origins);
    set_temporaries_apart(&mut extras);

    let changed = |policy: &P, origins: &EntryOrigins, extra: &E| {
        let (mut policy, mut origins) = (policy.clone(), origins.clone());
        change(&mut policy, &mut origins, extra);
        (Arc::new(policy), Arc::new(origins))
    };
    let keyed = |own: &Pattern, (policy, origins)| ((own.clone(), policy), (own.clone(), origins));
    (policies.entries, origins.entries) = if extras.entries.is_empty() {
        let both = policies.entries.iter().zip(&origins.entries);
        both.map(|((own, policy), (_, from))| keyed(own, changed(policy, from, &extras.default)))
            .unzip()
    } else {
        let closed = close(patterns(policies).chain(patterns(&extras)).cloned())?;
        let merged = |own| {
            changed(
                policies.lookup(own),
                origins.lookup(own),
                extras.lookup(own),
            )
        };
        closed.iter().map(|own| keyed(own, merged(own))).unzip()
    };
    (policies.default, origins.default) =
        changed(&policies.default, &origins.default, &extras.default);
    Ok(())
}

/// In ActiveMQ not even `>` matches a temporary destination. Without an entry it has the default.
fn set_temporaries_apart<P>(policies: &mut Policies<P>) {
    let all = Pattern::temporaries();
    if patterns(policies).any(|own| intersection(own, &all).is_some())
        && !patterns(policies).any(|own| own.covers(&all) && all.covers(own))
    {
        policies.entries.push((all, policies.default.clone()));
    }
}

fn patterns<P>(policies: &Policies<P>) -> impl Iterator<Item = &Pattern> {
    policies.entries.iter().map(|(own, _)| own)
}
