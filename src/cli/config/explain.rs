//! `freshmq explain`: shows a destination's policy, and the line behind each value.

use anyhow::{Context, bail};

use super::{Input, links, print};
use crate::config::{Format, Loaded, Origin, Right, Setting, without_controls};
use crate::message::{Kind, Pattern};

/// Fixed, so that two explanations line up.
const KEY_WIDTH: usize = 27;
const VALUE_WIDTH: usize = 28;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// queue://NAME, topic://NAME, or a bare name for both
    destination: String,
    /// Leaves out where each value comes from, so that two files can be compared with diff
    #[arg(long)]
    values: bool,
}

struct Row {
    key: &'static str,
    value: String,
    source: String,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    if let Some((_, queue)) = arguments.destination.split_once("::") {
        bail!("`address::queue` has the policy of its queue; ask for queue://{queue}");
    }
    let (kind, name) = Kind::split(&arguments.destination);
    let name = Pattern::new(name).with_context(|| format!("cannot explain {name:?}"))?;
    let loaded = arguments.input.read_despite_refusals()?;

    let mut lines = Vec::new();
    for kind in kind.map_or(vec![Kind::Queue, Kind::Topic], |kind| vec![kind]) {
        let destination = Destination {
            input: &arguments.input,
            loaded: &loaded,
            kind,
            name: &name,
        };
        if !lines.is_empty() {
            lines.push(String::new());
        }
        lines.push(format!("{kind}://{name}"));
        for Row { key, value, source } in destination.rows() {
            lines.push(if arguments.values {
                format!("  {key:KEY_WIDTH$} {value}")
            } else {
                format!("  {key:KEY_WIDTH$} {value:VALUE_WIDTH$}  {source}")
            });
        }
        if !arguments.values {
            lines.push(destination.entry());
        }
    }
    let lines = lines
        .iter()
        .map(|line| without_controls(line.trim_end()) + "\n");
    Ok(print(&lines.collect::<String>())?)
}

struct Destination<'a> {
    input: &'a Input,
    loaded: &'a Loaded,
    kind: Kind,
    name: &'a Pattern,
}

impl Destination<'_> {
    fn rows(&self) -> impl Iterator<Item = Row> {
        (self.policy().chain([self.declared()]))
            .chain(self.forwards())
            .chain(self.virtual_topic())
            .chain(self.links())
            .chain(self.rights())
    }

    fn entry(&self) -> String {
        let places = &self
            .loaded
            .origins
            .policies(self.kind)
            .lookup(self.name)
            .places;
        let places: Vec<_> = (places
            .iter()
            .map(|own| self.input.place(&own.file, own.line)))
        .collect();
        match &places[..] {
            [] => "  (no entry applies)".to_owned(),
            [one] => format!("  (from the entry at {one})"),
            _ => format!("  (from the entries at {})", places.join(", ")),
        }
    }

    fn policy(&self) -> impl Iterator<Item = Row> {
        let origins = self.loaded.origins.policies(self.kind).lookup(self.name);
        let settings = Setting::of_destination(&self.loaded.config, self.kind, self.name);
        settings.into_iter().map(|setting| Row {
            key: setting.key,
            source: match origins.values.get(setting.key) {
                None if setting.is_default => "default".to_owned(),
                origin => self.source(origin),
            },
            value: setting.value.unwrap_or("unset".to_owned()),
        })
    }

    fn declared(&self) -> Row {
        let declared = self.name.exact().map(|name| (self.kind, name));
        let declared = declared.filter(|own| self.loaded.config.declared.contains(own));
        let origin = |own| self.source(self.loaded.origins.declared.get(&own));
        Row {
            key: "declared",
            value: declared.is_some().to_string(),
            source: declared.map(origin).unwrap_or_default(),
        }
    }

    fn forwards(&self) -> impl Iterator<Item = Row> {
        (self.loaded.config.forwards.iter())
            .zip(&self.loaded.origins.forwards)
            .filter(|(forward, _)| forward.kind.is_none_or(|kind| kind == self.kind))
            .filter(|(forward, _)| self.is_in(&forward.from))
            .map(|(forward, origin)| Row {
                key: "forward",
                value: inline_table(Setting::of_forward(forward)),
                source: self.source(origin.as_ref()),
            })
    }

    /// For a queue, the topic that feeds it. For a topic, the queues that it feeds.
    fn virtual_topic(&self) -> Vec<Row> {
        let Loaded {
            config, origins, ..
        } = self.loaded;
        let mut rules = config.virtual_topics.iter().zip(&origins.virtual_topics);
        let mut rows = Vec::new();
        let mut add = |key, value, origin: &Option<Origin>| {
            let source = self.source(origin.as_ref());
            rows.push(Row { key, value, source });
        };
        let describe = |rule| inline_table(Setting::of_virtual_topic(rule));
        if self.kind == Kind::Topic {
            for (rule, origin) in rules.filter(|(rule, _)| self.is_in(&rule.topics)) {
                add("virtual-topic", describe(rule), origin);
            }
        } else if let Some(queue) = self.name.exact()
            && let Some((topic, rule, origin)) =
                rules.find_map(|(rule, origin)| Some((rule.topic_of(&queue)?, rule, origin)))
        {
            add("fed by", format!("topic://{topic}"), origin);
            add("virtual-topic", describe(rule), origin);
        }
        rows
    }

    fn links(&self) -> impl Iterator<Item = Row> {
        self.loaded.config.links.iter().filter_map(|link| {
            let origins = self.loaded.origins.links.get(&link.name);
            Some(Row {
                key: "link",
                value: links::carriage(link, self.kind, self.name)?,
                source: self.source(origins.and_then(|own| own.places.first())),
            })
        })
    }

    fn rights(&self) -> impl Iterator<Item = Row> {
        let access = &self.loaded.config.access;
        let keys = ["may send", "may consume", "may create", "may manage"];
        let rights = keys.into_iter().zip(Right::ALL);
        rights
            .filter(|_| access.is_guarded())
            .map(|(key, right)| Row {
                key,
                value: match &access.holders(right, self.kind, self.name)[..] {
                    [] => "nobody".to_owned(),
                    roles => roles.join(", "),
                },
                source: String::new(),
            })
    }

    fn is_in(&self, pattern: &Pattern) -> bool {
        (self.name.exact()).map_or_else(|| pattern.covers(self.name), |own| pattern.matches(&own))
    }

    fn source(&self, origin: Option<&Origin>) -> String {
        match (origin, self.loaded.format) {
            (Some(own), _) => format!("{} {}", self.input.place(&own.file, own.line), own.name),
            (None, Format::Toml) => "default".to_owned(),
            (None, Format::ActiveMq) => "default under activemq.xml".to_owned(),
            (None, Format::Artemis) => "default under broker.xml".to_owned(),
        }
    }
}

fn inline_table(settings: Vec<Setting>) -> String {
    let pair = |setting: Setting| Some(format!("{} = {}", setting.key, setting.value?));
    let pairs: Vec<_> = settings.into_iter().filter_map(pair).collect();
    format!("{{ {} }}", pairs.join(", "))
}
