//! Reads a config file, in whichever format it has.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::source::Source;
use super::{Config, ConfigError, Note, activemq, native};

const FILE_BYTES_MAX: usize = 4 << 20;

#[derive(Debug)]
pub struct Loaded {
    pub config: Config,
    /// What has no effect, or not the one its writer may expect. In line order.
    pub notes: Vec<Note>,
}

pub fn load(path: &Path) -> Result<Loaded, ConfigError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| ConfigError::Unreadable {
            file: path.to_owned(),
            cause,
        })?;
    if bytes.len() > FILE_BYTES_MAX {
        return Err(ConfigError::TooLarge {
            file: path.to_owned(),
            bytes_max: FILE_BYTES_MAX,
        });
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let source = Source::new(path, &text);
        return Err(source.mistake(
            source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0),
            format!(
                "this is not {} text; save the file as UTF-8",
                encoding.name()
            ),
        ));
    }
    parse(path, &text)
}

/// Reads `text` as if it were the content of the file at `path`.
pub fn parse(path: &Path, text: &str) -> Result<Loaded, ConfigError> {
    let source = Source::new(path, text);
    let named_xml = path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("xml"));
    let mut loaded = if named_xml || source.text.starts_with('<') {
        activemq::read(&source)?
    } else {
        native::read(&source)?
    };
    loaded.notes.sort_by_key(|note| note.line);
    Ok(loaded)
}

/// Reads TOML that may have only entries and routing rules. Remarks call it `name`.
pub fn parse_policies(name: &Path, text: &str) -> Result<Loaded, ConfigError> {
    let mut loaded = native::read_policies(&Source::new(name, text))?;
    loaded.notes.sort_by_key(|note| note.line);
    Ok(loaded)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANUAL: &str = include_str!("../../docs/configuration.md");

    fn load_bytes(bytes: impl AsRef<[u8]>) -> Result<Loaded, ConfigError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        load(file.path())
    }

    #[test]
    fn the_manuals_examples_load_however_they_are_saved() {
        let blocks = MANUAL.split("```").skip(1).step_by(2);
        let examples: Vec<_> = blocks
            .map(|block| block.split_once('\n').unwrap().1)
            .collect();
        assert!(!examples.is_empty());
        for example in examples {
            let config = load_bytes(example).unwrap().config;
            assert_ne!(config, Config::default());

            let windows = format!("\u{feff}\n\n{example}").replace('\n', "\r\n    ");
            assert_eq!(load_bytes(&windows).unwrap().config, config);
            let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
            assert_eq!(load_bytes(utf16).unwrap().config, config);
        }
    }

    #[test]
    fn a_legacy_encoding_is_refused_at_its_line() {
        let error = load_bytes(b"\nshards = 1\n# caf\xe9")
            .unwrap_err()
            .to_string();
        assert!(
            error.ends_with(":3: this is not UTF-8 text; save the file as UTF-8"),
            "{error}"
        );
    }

    #[test]
    fn an_endless_file_is_refused() {
        assert!(matches!(
            load(Path::new("/dev/zero")),
            Err(ConfigError::TooLarge { .. })
        ));
    }
}
