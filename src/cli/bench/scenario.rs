//! A TOML file of named runs. Its keys become flags, so both have the same checks and meaning.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Error, Result, anyhow, ensure};
use clap::{Arg, ValueHint};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::Arguments;
use super::given::{self, Given};
use crate::cli::text_file;
use crate::config::nearest;

/// These concern all of the runs together.
const COMMAND_LINE_ONLY: [&str; 4] = ["scenario", "json", "save", "histogram-log"];

type Table = BTreeMap<Spanned<String>, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default)]
    defaults: Table,
    #[serde(default)]
    run: Vec<Spanned<Table>>,
}

struct Scenario<'a> {
    path: &'a Path,
    text: &'a str,
    command: clap::Command,
}

/// Each run's name and arguments, in the file's order. `overrides` go before the file's keys.
pub fn read(path: &Path, overrides: &Given) -> Result<Vec<(String, Arguments)>> {
    parse(path, &text_file::read(path)?, overrides)
}

/// What a run, or the defaults, may set.
pub fn keys() -> Vec<String> {
    let command = given::command();
    let flags = command.get_arguments().filter_map(Arg::get_long);
    let keys = flags.filter(|flag| !COMMAND_LINE_ONLY.contains(flag));
    keys.map(String::from).collect()
}

fn parse(path: &Path, text: &str, overrides: &Given) -> Result<Vec<(String, Arguments)>> {
    let scenario = Scenario {
        path,
        text,
        command: given::command(),
    };
    // Without the quotation of the line, which may hold a password.
    let document: Document = toml::from_str(text).map_err(|error| {
        scenario.mistake(error.span().map_or(0, |span| span.start), error.message())
    })?;
    ensure!(
        !document.run.is_empty(),
        "{} has no runs; start each with [[run]] and a name",
        path.display()
    );
    let mut defaults = Given::default();
    scenario.apply(&document.defaults, &mut defaults)?;
    let mut overrides = overrides.0.clone();
    overrides.retain(|flag, _| !COMMAND_LINE_ONLY.contains(&flag.as_str()));

    let mut runs: Vec<(String, Arguments)> = Vec::new();
    for run in document.run {
        let (start, mut table) = (run.span().start, run.into_inner());
        let mistake = |cause: &str| scenario.mistake(start, cause);
        let name = match table.remove("name") {
            Some(Value::String(name)) if is_name(&name) => name,
            _ => {
                return Err(mistake(
                    "the run needs a name of letters, digits and . _ -, such as name = \"fan-out\"",
                ));
            }
        };
        if runs.iter().any(|(other, _)| *other == name) {
            return Err(mistake(&format!("two runs are named {name}; rename one")));
        }
        let mut flags = defaults.clone();
        scenario.apply(&table, &mut flags)?;
        flags.0.extend(overrides.clone());
        let arguments = (flags.parse())
            .map_err(|error| mistake(&format!("in the run {name}, {}", cause_of(&error))))?;
        runs.push((name, arguments));
    }
    Ok(runs)
}

impl Scenario<'_> {
    fn apply(&self, table: &Table, flags: &mut Given) -> Result<()> {
        for (key, value) in table {
            let (start, key) = (key.span().start, key.get_ref());
            let flag = (self.flag(key)).map_err(|cause| self.mistake(start, &cause))?;
            let is_path = flag.get_value_hint() == ValueHint::AnyPath;
            let value: Option<OsString> = match (value, flag.get_action().takes_values()) {
                (Value::Boolean(false), _) => {
                    flags.0.remove(key);
                    continue;
                }
                (Value::Boolean(true), false) => None,
                (Value::String(text), true) if is_path => {
                    Some(self.path.with_file_name("").join(text).into())
                }
                (Value::String(text), true) => Some(text.into()),
                (Value::Integer(number), true) => Some(number.to_string().into()),
                (Value::Float(number), true) => Some(number.to_string().into()),
                (_, true) => {
                    return Err(self.mistake(start, &format!("{key} takes one string or number")));
                }
                (_, false) => {
                    return Err(self.mistake(start, &format!("{key} takes true or false")));
                }
            };
            flags.0.insert(key.clone(), value);
        }
        Ok(())
    }

    fn flag(&self, key: &str) -> Result<&Arg, String> {
        if COMMAND_LINE_ONLY.contains(&key) {
            return Err(format!("give --{key} on the command line, not here"));
        }
        let mut flags = self.command.get_arguments();
        let found = flags.find(|flag| flag.get_long() == Some(key));
        found.ok_or_else(|| match nearest(key, keys().iter().map(String::as_str)) {
            Some(name) => format!("there is no key {key:?}; did you mean {name}?"),
            None => format!("there is no key {key:?}; the keys are the flags that --help lists"),
        })
    }

    fn mistake(&self, offset: usize, cause: &str) -> Error {
        let line = 1 + self
            .text
            .bytes()
            .take(offset)
            .filter(|&byte| byte == b'\n')
            .count();
        anyhow!("{}:{line}: {cause}", self.path.display())
    }
}

/// Fit to be a tag in a histogram log.
fn is_name(name: &str) -> bool {
    !name.is_empty() && (name.chars()).all(|each| each.is_alphanumeric() || "._-".contains(each))
}

/// clap's message on one line, without its usage.
fn cause_of(error: &clap::Error) -> String {
    let text = error.to_string();
    let cause = text.split("\n\n").next().unwrap_or_default();
    let words = cause.trim_start_matches("error:").split_whitespace();
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    fn runs(text: &str, overrides: &[(&str, &str)]) -> Result<Vec<(String, Arguments)>> {
        let overrides = (overrides.iter()).map(|&(flag, value)| (flag.into(), Some(value.into())));
        parse(Path::new("dir/s.toml"), text, &Given(overrides.collect()))
    }

    #[test]
    fn the_command_line_goes_before_a_run_and_a_run_before_the_defaults() {
        let text = "[defaults]\nsubscribers = 3\nbody-bytes = 20\nrate = 5\nca = 'ca.pem'\n\
            [[run]]\nname = 'b'\nbody-bytes = 30\nrate = 6\n\
            [[run]]\nname = 'a'\nqueue = 'Q'\ndurable = true\nsubscribers = false";
        let [(first, b), (_, a)] = &runs(text, &[("rate", "7")]).unwrap()[..] else {
            panic!("not two runs");
        };
        assert_eq!(first, "b");
        assert_eq!((b.subscribers, b.body_bytes, b.rate), (3, 30, Some(7)));
        assert_eq!((a.durable, a.body_bytes, a.rate), (true, 20, Some(7)));
        assert_eq!(a.tls.settings().ca, Some(PathBuf::from("dir/ca.pem")));
    }

    #[test]
    fn a_mistake_is_refused_with_line_and_cause() {
        for (keys, line, cause) in [
            ("body_bytes = 9", 3, "did you mean body-bytes?"),
            ("save = 'x'", 3, "on the command line"),
            ("rate = [1, 2]", 3, "one string or number"),
            ("durable = 'yes'", 3, "true or false"),
            ("duration = 5", 1, "unit"),
            ("rate = 1\nwindow = 1", 1, "cannot be used with"),
            ("[[run]]\nname = 'a'", 3, "two runs"),
            ("[[run]]\nname = 'a b'", 3, "needs a name"),
            ("[default]", 3, "`defaults`"),
            ("url = 'amqp://ann:secret@host", 3, "string"),
        ] {
            let text = format!("[[run]]\nname = 'a'\n{keys}");
            let error = runs(&text, &[]).err().unwrap().to_string();
            assert!(
                error.starts_with(&format!("dir/s.toml:{line}: ")),
                "{error}"
            );
            assert!(
                error.contains(cause) && !error.contains("secret"),
                "{error}"
            );
        }
    }
}
