//! Holds any reader's result to `migrate`'s promise.

use std::collections::HashSet;
use std::path::Path;

use crate::config::{Config, Loaded, Migration};
use crate::message::Pattern;

/// Returns the TOML.
#[track_caller]
pub fn assert_round_trip(loaded: &Loaded) -> String {
    let migration = Migration::new(loaded, Path::new("original"));
    let (original, toml) = (&loaded.config, &migration.toml);
    let migrated = (migration.verify()).unwrap_or_else(|cause| panic!("{cause}\n{toml}"));

    for name in samples(original) {
        assert_eq!(
            migrated.queues.lookup(&name),
            original.queues.lookup(&name),
            "{name}\n{toml}"
        );
        assert_eq!(
            migrated.topics.lookup(&name),
            original.topics.lookup(&name),
            "{name}\n{toml}"
        );
    }
    let declared = |config: &Config| config.declared.iter().cloned().collect::<HashSet<_>>();
    assert_eq!(declared(&migrated), declared(original), "{toml}");
    assert_eq!(migrated.forwards, original.forwards, "{toml}");
    assert_eq!(migrated.virtual_topics, original.virtual_topics, "{toml}");
    assert_eq!(migrated.limits, original.limits, "{toml}");
    assert_eq!(migrated.links, original.links, "{toml}");
    migration.toml
}

/// Every pattern, names that each matches, and names that none may match.
fn samples(config: &Config) -> Vec<Pattern> {
    let queues = config.queues.entries.iter().map(|(own, _)| own.as_str());
    let topics = config.topics.entries.iter().map(|(own, _)| own.as_str());
    let declared = config.declared.iter().map(|(_, name)| name.as_str());
    let written = (queues.chain(topics).chain(declared)).chain([">", "$temp.>"]);
    let spread = |text: &str| {
        let filled = |word| text.replace(['*', '>', '#'], word);
        let stem = text.trim_end_matches(['>', '#', '.']);
        [text.to_owned(), stem.to_owned(), filled("A"), filled("x.y")]
    };
    let samples = written.flat_map(spread);
    samples
        .filter_map(|text| Pattern::new(&text).ok())
        .collect()
}
