//! Fills in `${name}` and `${name:default}`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::config::defines::shell_name;
use crate::config::{Defines, Format};

/// In one value, counting those that other placeholders bring in.
const PLACEHOLDERS_MAX: usize = 64;
const VALUE_BYTES_MAX: usize = 64 << 10;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PlaceholderError {
    #[error(
        "`${{{name}}}` has no value; pass `-D {name}=VALUE`, set the environment variable {}, \
         or give a default as in `${{{name}:value}}`",
        shell_name(name)
    )]
    Unset { name: String },
    #[error("a `${{` is not closed; end the placeholder with `}}`")]
    Unclosed,
    #[error(
        "the Spring expression `#{{{expression}}}` is not evaluated; \
         write its value, or pass `-D {expression}=VALUE`"
    )]
    Expression { expression: String },
    #[error(
        "the value needs over {PLACEHOLDERS_MAX} placeholders or {VALUE_BYTES_MAX} bytes; \
         check for one that refers to itself"
    )]
    Endless,
}

/// Where the value from a properties file stands. A `-D` is above either.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rank {
    AboveEnvironment,
    BelowEnvironment,
}

pub struct Placeholders {
    defines: Defines,
    format: Format,
    /// From the properties files that the config names.
    properties: RefCell<HashMap<String, (String, Rank)>>,
    /// Of the config file.
    directory: PathBuf,
}

impl Placeholders {
    pub fn new(defines: &Defines, format: Format, file: &Path) -> Self {
        let directory = file.parent().filter(|own| !own.as_os_str().is_empty());
        let directory = directory.unwrap_or(Path::new("."));
        Self {
            defines: defines.clone(),
            format,
            properties: RefCell::default(),
            directory: std::path::absolute(directory).unwrap_or(directory.to_owned()),
        }
    }

    pub fn define(&self, name: String, value: String, rank: Rank) {
        self.properties.borrow_mut().insert(name, (value, rank));
    }

    pub fn resolve(&self, text: &str) -> Result<String, PlaceholderError> {
        let mut resolved = String::new();
        let mut rest = text.to_owned();
        let mut count = 0;
        let opens = |&(at, _): &(usize, &str), text: &str| {
            text[..at].ends_with('$')
                || self.format == Format::ActiveMq && text[..at].ends_with('#')
        };
        while let Some((at, _)) = rest.match_indices('{').find(|brace| opens(brace, &rest)) {
            let (before, opened) = (&rest[..at - 1], &rest[at + 1..]);
            count += 1;
            if count > PLACEHOLDERS_MAX || resolved.len() + rest.len() > VALUE_BYTES_MAX {
                return Err(PlaceholderError::Endless);
            }
            resolved += before;
            let (inside, after) =
                split_at_closing_brace(opened).ok_or(PlaceholderError::Unclosed)?;
            if rest[..at].ends_with('#') {
                let expression = inside.trim().to_owned();
                let value = self.defines.defined(&expression);
                rest = value.ok_or(PlaceholderError::Expression { expression })? + after;
                continue;
            }
            let (name, default) = match inside.split_once(':') {
                Some((name, default)) => (name, Some(default)),
                None => (inside, None),
            };
            let unset = || PlaceholderError::Unset {
                name: name.to_owned(),
            };
            // A value or a default may hold placeholders of its own.
            let value = self.value(name).or(default.map(str::to_owned));
            rest = value.ok_or_else(unset)? + after;
        }
        Ok(resolved + &rest)
    }

    fn value(&self, name: &str) -> Option<String> {
        let property = |wanted| {
            let (value, rank) = self.properties.borrow().get(name).cloned()?;
            (rank == wanted).then_some(value)
        };
        (self.defines.defined(name))
            .or_else(|| property(Rank::AboveEnvironment))
            .or_else(|| self.defines.exported(name))
            .or_else(|| property(Rank::BelowEnvironment))
            .or_else(|| Some(self.start_script_value(name)?.to_str()?.to_owned()))
    }

    /// The directories that each broker's start script passes, going by where the file lies.
    fn start_script_value(&self, name: &str) -> Option<&Path> {
        match name {
            "activemq.conf" | "artemis.instance.etc" => Some(&self.directory),
            "activemq.base" | "activemq.home" if self.directory.ends_with("conf") => {
                self.directory.parent()
            }
            "artemis.instance" => self.directory.parent(),
            _ => None,
        }
    }
}

fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    text.split_once(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(text: &str) -> Result<String, PlaceholderError> {
        let defines = Defines::new([("both", "defined"), ("loop", "x${loop}")])
            .with_environment([("AMQP_PORT", "5673"), ("both", "exported")]);
        Placeholders::new(&defines, Format::ActiveMq, Path::new("/mq/conf/a.xml")).resolve(text)
    }

    #[test]
    fn a_define_beats_the_environment() {
        assert_eq!(resolved("${both} #{ both }").unwrap(), "defined defined");
    }

    #[test]
    fn the_start_scripts_directories_follow_from_the_files_place() {
        assert_eq!(
            resolved("${activemq.conf} ${activemq.base}").unwrap(),
            "/mq/conf /mq"
        );
    }

    #[test]
    fn the_environment_beats_the_default() {
        assert_eq!(
            resolved("${host:[::1]}:${amqp.port:1}").unwrap(),
            "[::1]:5673"
        );
    }

    #[test]
    fn a_nested_default_is_resolved_only_if_it_is_needed() {
        assert_eq!(resolved("${port:${AMQP_PORT}}/").unwrap(), "5673/");
        assert_eq!(resolved("${AMQP_PORT:${unset}}/").unwrap(), "5673/");
    }

    #[test]
    fn what_cannot_be_resolved_is_an_error() {
        assert!(
            resolved("${feed.key}")
                .unwrap_err()
                .to_string()
                .contains("FEED_KEY")
        );
        assert_eq!(resolved("${loop}"), Err(PlaceholderError::Endless));
        assert_eq!(resolved("${port"), Err(PlaceholderError::Unclosed));
        assert!(matches!(
            resolved("#{net.ip}"),
            Err(PlaceholderError::Expression { .. })
        ));
    }
}
