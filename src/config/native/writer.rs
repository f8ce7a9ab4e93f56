//! Writes a config as TOML, with the line of the original beside each value.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::form::{entry_pattern, list, quoted};
use super::setting::Setting;
use crate::config::{
    Config, EntryOrigins, Loaded, Origin, Policies, ValueOrigins, Verdict, without_controls,
};
use crate::message::{Kind, Name, Pattern};

/// Where the comments beside values start.
const COMMENT_COLUMN: usize = 44;

pub(super) struct Writer<'a> {
    loaded: &'a Loaded,
    file: &'a Path,
    text: String,
}

impl<'a> Writer<'a> {
    /// `config` is what to write, and `loaded` says where it came from. The `closed` addresses and
    /// their listeners become comments.
    pub fn write(loaded: &'a Loaded, file: &'a Path, config: &Config, closed: &[String]) -> String {
        let mut writer = Self {
            loaded,
            file,
            text: String::new(),
        };
        writer.preamble();
        writer.broker(config, closed);
        writer.listeners(config, closed);
        writer.links(config);
        writer.access(config);
        writer.destinations(config);
        writer.routing(config);
        writer.text
    }

    fn preamble(&mut self) {
        let notes = &self.loaded.notes;
        let with = |verdict| notes.iter().filter(move |note| note.verdict == verdict);
        if with(Verdict::Security).next().is_some() {
            self.comment("WARNING: the original has security settings that freshmq cannot honour.");
            self.comment("So the listeners that other machines could reach are commented out.");
            self.comment("");
        }
        let name = self.file.file_name().unwrap_or_default().display();
        self.comment(&format!("Migrated from {name} by `freshmq migrate`."));
        if (self.loaded.config.links.iter()).any(|link| link.login.is_some()) {
            self.comment("It has the passwords of links in plain text: mind who can read it.");
        }
        if self.loaded.config.access.has_keys() {
            self.comment("It has the secrets of access keys in plain text: mind who can read it.");
        }
        for (verdict, heading) in [
            (Verdict::Security, "Security settings, left out:"),
            (Verdict::Refused, "Refused, and left out:"),
            (Verdict::Unsupported, "Unsupported, and left out:"),
        ] {
            for (index, note) in with(verdict).enumerate() {
                if index == 0 {
                    self.comment("");
                    self.comment(heading);
                }
                let place = self.place(&note.file, note.line);
                self.comment(&format!("  {place}: {}", note.text));
            }
        }
        self.text.push('\n');
    }

    fn broker(&mut self, config: &Config, closed: &[String]) {
        let origins = &self.loaded.origins;
        let listeners = |addresses: &[String]| list(addresses.iter().map(|own| quoted(own)));
        if !closed.is_empty() {
            let pair = format!("# listen = {}", without_controls(&listeners(closed)));
            self.line(&pair, origins.broker.get("listen"));
        }
        if !config.listen.is_empty() {
            let pair = format!("listen = {}", listeners(&config.listen));
            self.line(&pair, origins.broker.get("listen"));
        }
        self.settings(Setting::of_broker(config), &origins.broker);
        if !config.declared.is_empty() {
            self.line("declare = [", None);
            for declared @ (kind, name) in &config.declared {
                let item = format!("  {},", quoted(&format!("{kind}://{name}")));
                self.line(&item, origins.declared.get(declared));
            }
            self.line("]", None);
        }
        let limits = Setting::of_limits(&config.limits);
        if limits.iter().any(|own| is_written(own, &origins.broker)) {
            self.heading("[limits]", &[]);
            self.settings(limits, &origins.broker);
        }
    }

    fn listeners(&mut self, config: &Config, closed: &[String]) {
        let (loaded, none) = (self.loaded, EntryOrigins::default());
        for listener in &config.listeners {
            let origins = (loaded.origins.listeners.get(&listener.address)).unwrap_or(&none);
            let start = self.text.len();
            self.heading("[[listener]]", &origins.places);
            self.settings(Setting::of_listener(listener), &origins.values);
            // The table would open it again.
            if closed.contains(&listener.address) {
                for line in self.text.split_off(start).lines() {
                    match line {
                        "" => self.text.push('\n'),
                        _ => self.comment(line),
                    }
                }
            }
        }
    }

    fn links(&mut self, config: &Config) {
        let (loaded, none) = (self.loaded, EntryOrigins::default());
        for link in &config.links {
            let origins = loaded.origins.links.get(&link.name).unwrap_or(&none);
            self.heading("[[link]]", &origins.places);
            self.settings(Setting::of_link(link), &origins.values);
        }
    }

    fn access(&mut self, config: &Config) {
        let (access, none) = (&config.access, ValueOrigins::new());
        for user in access.users.values().filter(|own| !own.is_from_users_file) {
            match user.password.is_key() {
                true => self.heading("[[access-key]]", &[]),
                false => self.heading("[[user]]", &[]),
            }
            self.settings(Setting::of_user(user), &none);
        }
        for (grant, origin) in access.grants.iter().zip(&self.loaded.origins.grants) {
            self.heading("[[grant]]", origin.as_slice());
            self.settings(Setting::of_grant(grant), &none);
        }
    }

    fn destinations(&mut self, config: &Config) {
        let declared: HashSet<_> = config.declared.iter().cloned().collect();
        self.entries(Kind::Queue, &config.queues, Setting::of_queue, &declared);
        self.entries(Kind::Topic, &config.topics, Setting::of_topic, &declared);
    }

    fn entries<P: PartialEq>(
        &mut self,
        kind: Kind,
        policies: &Policies<P>,
        settings: fn(&P) -> Vec<Setting>,
        declared: &HashSet<(Kind, Name)>,
    ) {
        let origins = self.loaded.origins.policies(kind);
        let by_pattern: HashMap<_, _> = origins.entries.iter().cloned().collect();
        let entry = |(pattern, policy): &(Pattern, Arc<P>)| {
            let origins = by_pattern.get(pattern).unwrap_or(&origins.default);
            (pattern.clone(), policy.clone(), origins)
        };
        let entries: Vec<_> = policies.entries.iter().map(entry).collect();
        for same in entries.chunk_by(|one, next| one.1 == next.1 && one.2 == next.2) {
            let (_, policy, origins) = &same[0];
            let patterns = || same.iter().map(|(pattern, ..)| pattern);
            self.heading(&format!("[[{kind}]]"), &origins.places);
            let written: Vec<_> =
                (patterns().map(|own| entry_pattern(kind, own.as_str()))).collect();
            match &written[..] {
                [one] => self.line(&format!("match = {one}"), None),
                _ => self.line(&format!("match = {}", list(written)), None),
            }
            // Those that are declared are in the list at the top.
            if (patterns().filter_map(Pattern::exact)).any(|name| !declared.contains(&(kind, name)))
            {
                self.line("declare = false", None);
            }
            self.policy(settings(policy), origins);
        }
    }

    fn policy(&mut self, mut settings: Vec<Setting>, origins: &EntryOrigins) {
        // In an entry that has `when-full`, `eviction` has another default.
        if (settings.iter()).any(|own| own.key == "when-full" && is_written(own, &origins.values)) {
            for setting in settings.iter_mut().filter(|own| own.key == "eviction") {
                setting.is_default = false;
            }
        }
        self.settings(settings, &origins.values);
    }

    fn routing(&mut self, config: &Config) {
        let (origins, none) = (&self.loaded.origins, ValueOrigins::new());
        for (forward, origin) in config.forwards.iter().zip(&origins.forwards) {
            self.heading("[[forward]]", origin.as_slice());
            self.settings(Setting::of_forward(forward), &none);
        }
        for (rule, origin) in config.virtual_topics.iter().zip(&origins.virtual_topics) {
            self.heading("[[virtual-topic]]", origin.as_slice());
            let mut settings = Setting::of_virtual_topic(rule);
            // A bare heading would not show what it does.
            settings.iter_mut().for_each(|own| own.is_default = false);
            self.settings(settings, &none);
        }
    }

    fn settings(&mut self, settings: Vec<Setting>, origins: &ValueOrigins) {
        for setting in settings.iter().filter(|own| is_written(own, origins)) {
            let value = setting.value.as_deref().unwrap_or_default();
            let pair = format!("{} = {value}", setting.key);
            self.line(&pair, origins.get(setting.key));
        }
    }

    fn heading(&mut self, heading: &str, places: &[Origin]) {
        if !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        let places: Vec<_> = (places.iter().map(|own| self.place(&own.file, own.line))).collect();
        self.beside(heading, &places.join(", "));
    }

    fn line(&mut self, text: &str, origin: Option<&Origin>) {
        let remark = origin.map(|own| format!("{}: {}", self.place(&own.file, own.line), own.name));
        self.beside(text, &remark.unwrap_or_default());
    }

    fn beside(&mut self, text: &str, remark: &str) {
        if remark.is_empty() {
            self.text += &format!("{text}\n");
        } else {
            self.text += &format!("{text:COMMENT_COLUMN$} ");
            self.comment(remark);
        }
    }

    fn comment(&mut self, text: &str) {
        self.text += format!("# {}", without_controls(text)).trim_end();
        self.text.push('\n');
    }

    fn place(&self, file: &Path, line: usize) -> String {
        if file == self.file {
            format!("line {line}")
        } else {
            format!("line {line} of {}", file.display())
        }
    }
}

/// A default is written too where the original states it.
fn is_written(setting: &Setting, origins: &ValueOrigins) -> bool {
    setting.value.is_some() && (!setting.is_default || origins.contains_key(setting.key))
}
