//! Gathers a file's listeners and topic entries, with the checks that every format needs.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use url::Url;

use super::source::Source;
use super::{Config, ConfigError, Loaded, Note, TopicPolicy};
use crate::message::Pattern;

pub(super) const PREFETCH_MULTIPLES: RangeInclusive<f64> = 0.0..=1e6;

pub(super) struct Entries<'a> {
    source: &'a Source<'a>,
    listen: Vec<String>,
    topics: Vec<(Pattern, Arc<TopicPolicy>)>,
    /// The line of each pattern, with a last `#` spelt `>`.
    pattern_lines: HashMap<String, usize>,
    notes: Vec<Note>,
}

impl<'a> Entries<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        Self {
            source,
            listen: Vec::new(),
            topics: Vec::new(),
            pattern_lines: HashMap::new(),
            notes: Vec::new(),
        }
    }

    pub fn note(&mut self, offset: usize, text: impl Into<String>) {
        self.notes.push(self.source.note(offset, text));
    }

    pub fn has_listener(&self) -> bool {
        !self.listen.is_empty()
    }

    pub fn add_listener(&mut self, offset: usize, address: &str) -> Result<(), ConfigError> {
        let parsed = Url::parse(&format!("amqp://{address}"))
            .ok()
            .filter(|url| url.path().is_empty() && !address.contains(['@', '?', '#']));
        let Some((host, port)) = parsed
            .as_ref()
            .and_then(|url| url.host_str().zip(url.port()))
        else {
            return Err(self.source.mistake(
                offset,
                format!(
                    "cannot listen on `{address}`; write HOST:PORT with a port up to 65535, \
                     such as 127.0.0.1:5672, 0.0.0.0:5672 or [::1]:5672"
                ),
            ));
        };
        let address = format!("{host}:{port}");
        // Port 0 asks for any free port, so two such listeners do not clash.
        if port != 0 && self.listen.contains(&address) {
            let text = format!("`{address}` is listed twice; remove one or change its port");
            return Err(self.source.mistake(offset, text));
        }
        self.listen.push(address);
        Ok(())
    }

    pub fn add_topic(
        &mut self,
        offset: usize,
        written: &str,
        policy: &Arc<TopicPolicy>,
    ) -> Result<(), ConfigError> {
        let name = written.trim();
        let name = name.strip_prefix("topic://").unwrap_or(name);
        let pattern = Pattern::new(name).map_err(|cause| {
            let text = format!("`{name}` is not a topic name or pattern: {cause}");
            self.source.mistake(offset, text)
        })?;

        let words = name
            .split('.')
            .map(|word| if word == "#" { ">" } else { word });
        let spelling = words.collect::<Vec<_>>().join(".");
        if let Some(first) = self
            .pattern_lines
            .insert(spelling, self.source.line(offset))
        {
            let text = format!(
                "`{name}` already has an entry, on line {first}; \
                 only one entry applies to a topic, so merge the two"
            );
            return Err(self.source.mistake(offset, text));
        }

        let is_literal = |word: &&str| word.len() > 1 && word.contains(['*', '>', '#']);
        if let Some(word) = name.split('.').find(is_literal) {
            let text = format!(
                "`{word}` matches only that very text; a wildcard is a whole word, as in `PRICES.>`"
            );
            self.note(offset, text);
        }
        self.topics.push((pattern, policy.clone()));
        Ok(())
    }

    pub fn finish(self, mut config: Config) -> Loaded {
        if self.has_listener() {
            config.listen = self.listen;
        }
        config.topics.entries = self.topics;
        Loaded {
            config,
            notes: self.notes,
        }
    }
}
