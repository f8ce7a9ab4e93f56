//! Puts the subscribers that exist under their topics' new policies, backlogs and all.

use std::collections::HashMap;

use super::Fanout;
use crate::engine::context::Context;

impl Fanout {
    /// Comes between turns, when no message is fresh.
    pub fn reload(&mut self, cx: &mut Context) {
        let (config, taps) = (cx.config.clone(), self.taps.keys().collect::<Vec<_>>());
        // A backlog's order and keys depend on the kind of eviction, so it is made again.
        let mut backlogs = Vec::new();
        for &id in &taps {
            let mut joint = self.joint(id);
            let policy = config.topics.lookup(joint.feed.fresh.topic());
            if joint.tap.has_backlog() && policy.eviction != joint.feed.policy.eviction {
                let backlog: Vec<_> = std::iter::from_fn(|| joint.pop(cx)).collect();
                backlogs.push((id, backlog));
            }
        }
        for feed in self.feeds.values_mut() {
            feed.set_policy(config.topics.lookup(feed.fresh.topic()).clone());
        }
        let mut shared = HashMap::new();
        for (id, backlog) in backlogs {
            let mut joint = self.joint(id);
            for old in backlog {
                let held = shared.entry((joint.tap.feed, old.sequence));
                let hold = || joint.feed.fresh.hold_old(&old.message, old.sequence);
                let held = held.or_insert_with(hold).clone();
                joint.push(held);
            }
        }
        for id in taps {
            let mut joint = self.joint(id);
            joint.list();
            joint.review(cx);
        }
        for id in self.feeds.keys().collect::<Vec<_>>() {
            self.limit_keys(cx, id);
        }
    }
}
