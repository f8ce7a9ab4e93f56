//! `freshmq check`: says what becomes of every part of a config file.

use std::fmt::Write;

use anyhow::ensure;

use super::{Input, links, print};
use crate::cli::overrides::Overrides;
use crate::config::{AccessError, Config, Format, Loaded, Note, Verdict, without_controls};
use crate::runtime::{Certificates, StartError, TlsUser, choose_cpus};

/// The gravest come last, next to the summary, where they do not scroll away.
const VERDICTS: [Verdict; 6] = [
    Verdict::Applied,
    Verdict::NotNeeded,
    Verdict::Adjusted,
    Verdict::Unsupported,
    Verdict::Refused,
    Verdict::Security,
];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten, next_help_heading = "As `serve` would be given")]
    overrides: Overrides,
}

pub fn run(Arguments { input, overrides }: &Arguments) -> anyhow::Result<()> {
    let mut loaded = input.read()?;
    overrides.overrule(&mut loaded);
    overrides.apply(&mut loaded.config);
    let faults = Certificates::faults(&loaded.config);
    for error in choose_cpus(&loaded.config).err().into_iter().chain(faults) {
        let refusal = refusal(&loaded, &error).ok_or(error)?;
        let is_here = |note: &Note| note.file == refusal.file && note.line == refusal.line;
        if !loaded.refusals().any(is_here) {
            (loaded.notes).retain(|note| !is_here(note) || note.verdict != Verdict::Applied);
            loaded.notes.push(refusal);
        }
    }
    loaded.notes.extend(access_refusal(input, &loaded));
    let mut report = String::new();
    write_notes(&mut report, input, &loaded)?;
    write_summary(&mut report, &loaded)?;
    print(&report)?;
    ensure!(
        loaded.refusals().next().is_none(),
        "`serve` would refuse this file"
    );
    Ok(())
}

/// Puts what this machine cannot give at the line that asks for it.
fn refusal(loaded: &Loaded, error: &StartError) -> Option<Note> {
    let origins = &loaded.origins;
    let origin = match error {
        StartError::Pinned { pattern, .. } => (origins.topics.entries.iter())
            .chain(&origins.queues.entries)
            .filter(|(own, _)| own.as_str() == pattern)
            .find_map(|(_, entry)| entry.values.get("shard")),
        StartError::Cpu(_) => origins.broker.get("cpus"),
        StartError::Tls { user, .. } => match user {
            TlsUser::Listener(address) => origins.listeners.get(address)?.places.first(),
            TlsUser::Link(name) => origins.links.get(name)?.places.first(),
            TlsUser::Admin => origins.broker.get("admin-tls-certificate"),
        },
        _ => None,
    };
    Some(origin?.note(Verdict::Refused, error.to_string()))
}

fn access_refusal(input: &Input, loaded: &Loaded) -> Option<Note> {
    let (mut config, origins) = (loaded.config.clone(), &loaded.origins);
    if config.listen.is_empty() {
        config.listen.push(Config::SERVE_ADDRESS.to_owned());
    }
    let error = config.check_access().err()?;
    let origin = match error {
        AccessError::Exposed(_) => origins.broker.get("listen"),
        AccessError::NoUsers => origins.grants.iter().flatten().next(),
    };
    Some(Note {
        file: origin.map_or(input.file.clone(), |own| own.file.to_path_buf()),
        line: origin.map_or(1, |own| own.line),
        text: error.to_string(),
        verdict: Verdict::Security,
    })
}

fn write_notes(report: &mut String, input: &Input, loaded: &Loaded) -> std::fmt::Result {
    let place = |note: &Note| input.place(&note.file, note.line);
    let width = loaded.notes.iter().map(|note| place(note).len()).max();
    let width = width.unwrap_or(0);
    for verdict in VERDICTS {
        let label = match verdict {
            Verdict::Applied | Verdict::NotNeeded | Verdict::Adjusted => verdict.to_string(),
            _ => verdict.to_string().to_uppercase(),
        };
        let length = report.len();
        for note in loaded.notes.iter().filter(|note| note.verdict == verdict) {
            writeln!(report, "{label:11}  {:width$}  {}", place(note), note.text)?;
        }
        if report.len() > length {
            writeln!(report)?;
        }
    }
    Ok(())
}

fn write_summary(report: &mut String, loaded: &Loaded) -> std::fmt::Result {
    let config = &loaded.config;
    let format = match loaded.format {
        Format::Toml => "freshmq's TOML",
        Format::ActiveMq => "ActiveMQ Classic's activemq.xml",
        Format::Artemis => "Artemis's broker.xml",
    };
    writeln!(report, "format:    {format}")?;

    let counts = VERDICTS.map(|verdict| {
        let notes = loaded.notes.iter().filter(|note| note.verdict == verdict);
        format!("{} {verdict}", notes.count())
    });
    writeln!(report, "settings:  {}", counts.join(", "))?;

    if config.listen.is_empty() {
        let address = Config::SERVE_ADDRESS;
        writeln!(
            report,
            "listens:   {address}, since the file gives no listener"
        )?;
    } else {
        writeln!(report, "listens:   {}", config.listen.join(", "))?;
    }
    for listener in (config.listeners.iter()).filter(|own| config.listen.contains(&own.address)) {
        for (label, text) in links::listener_summary(listener) {
            writeln!(report, "{label:10} {}", without_controls(&text))?;
        }
    }
    for link in &config.links {
        writeln!(
            report,
            "link:      {}",
            without_controls(&links::summary(link))
        )?;
    }
    let access = &config.access;
    let anonymous = if access.allows_anonymous {
        "may"
    } else {
        "may not"
    };
    match (access.is_guarded(), access.users.len(), access.grants.len()) {
        (false, ..) => writeln!(
            report,
            "access:    no users, so every client has every right"
        )?,
        (true, users, grants) => writeln!(
            report,
            "access:    users: {users}, grants: {grants}; anonymous clients {anonymous} connect"
        )?,
    }
    for warning in access.idle_users() {
        writeln!(report, "warning:   {warning}")?;
    }
    for warning in config.idle_listeners() {
        writeln!(
            report,
            "warning:   {warning}: --listen replaces the file's listeners"
        )?;
    }
    match config.data_to_serve() {
        Some(data) => writeln!(report, "data:      {data:?}")?,
        None => writeln!(report, "data:      none, so nothing outlives the broker")?,
    }
    match loaded.refusals().next() {
        None => writeln!(report, "`serve` would accept this file"),
        Some(_) => Ok(()),
    }
}
