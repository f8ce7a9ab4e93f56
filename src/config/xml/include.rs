//! Puts the file that an `xi:include` or a Spring `import` names in that element's place.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use roxmltree::Node;

use super::parse::{Builder, parse};
use super::placeholder::PlaceholderError;
use crate::config::source::{Source, read_file};
use crate::config::{ConfigError, Origin, Verdict};

const XINCLUDE: &str = "http://www.w3.org/2001/XInclude";
/// These two count a file each time that it is included.
const FILES_MAX: usize = 256;
const BYTES_MAX: usize = 8 << 20;

pub(super) struct Includes {
    /// Of the config file, which is on ActiveMQ's class path.
    directory: PathBuf,
    /// The files being read, from the outermost in.
    open: Vec<PathBuf>,
    files: usize,
    bytes: usize,
}

#[derive(Debug, thiserror::Error)]
enum IncludeError {
    #[error("it needs `{0}`, which names the file")]
    Unnamed(&'static str),
    #[error("only a whole XML file can be included; remove `xpointer` and `parse`")]
    Partial,
    #[error("{0}")]
    Placeholder(#[from] PlaceholderError),
    #[error("`{0}` is not a local file; copy it beside this one, and name that")]
    Remote(String),
    #[error("there is no file {}; put it there, or remove this element", .0.display())]
    Missing(PathBuf),
    #[error("{} includes itself; remove this element", .0.display())]
    Cycle(PathBuf),
    #[error("{0}")]
    Unreadable(#[from] ConfigError),
}

impl Includes {
    pub fn new(source: &Source) -> Self {
        Self {
            directory: directory(&source.file).to_owned(),
            open: source.file.canonicalize().into_iter().collect(),
            files: 0,
            bytes: source.text.len(),
        }
    }

    /// Returns the file's path as named, its one true path, and its text.
    fn read(
        &self,
        from: &Path,
        location: &str,
    ) -> Result<(PathBuf, PathBuf, String), IncludeError> {
        let path = locate(location, directory(from), &self.directory)
            .ok_or_else(|| IncludeError::Remote(location.to_owned()))?;
        // Opening a pipe would wait for ever.
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
            return Err(IncludeError::Missing(path));
        };
        if self.open.contains(&real) {
            return Err(IncludeError::Cycle(path));
        }
        let text = read_file(&path)?;
        Ok((path, real, text))
    }
}

impl Builder {
    pub fn is_include(&self, element: Node) -> bool {
        let is_in_beans = element
            .parent()
            .is_some_and(|own| own.tag_name().name() == "beans");
        element.has_tag_name((XINCLUDE, "include"))
            || element.tag_name().name() == "import" && is_in_beans
    }

    /// A file that cannot be included is refused by a note. Only passing a bound ends the reading.
    pub fn include(
        &mut self,
        source: &Source,
        element: Node,
        parent: usize,
    ) -> Result<(), ConfigError> {
        let at = source.origin(element.range().start, element.tag_name().name());
        if element.attribute("resource").is_some_and(is_web_console) {
            self.note(&at, Verdict::NotNeeded, "it sets up ActiveMQ's web console");
            return Ok(());
        }
        let found = (self.location(element))
            .and_then(|location| self.includes.read(&source.file, &location));
        self.includes.files += 1;
        self.includes.bytes += found.as_ref().map_or(0, |(_, _, text)| text.len());
        if self.includes.files > FILES_MAX || self.includes.bytes > BYTES_MAX {
            let text = format!(
                "the includes come to more than {FILES_MAX} files or {BYTES_MAX} bytes; \
                 include fewer, and each only once"
            );
            return Err(source.mistake(element.range().start, text));
        }

        let fallback = (element.children()).find(|own| own.has_tag_name((XINCLUDE, "fallback")));
        match (found, fallback) {
            (Ok((path, real, text)), _) => {
                self.includes.open.push(real);
                self.add_file(&at, &Source::new(&path, &text), parent)?;
                self.includes.open.pop();
            }
            (Err(IncludeError::Missing(path)), Some(fallback)) => {
                let text = format!(
                    "there is no file {}, so its fallback is read",
                    path.display()
                );
                self.note(&at, Verdict::Adjusted, &text);
                self.add_children(source, fallback, parent)?;
            }
            (Err(cause), _) => self.note(&at, Verdict::Refused, &cause.to_string()),
        }
        Ok(())
    }

    fn add_file(&mut self, at: &Origin, source: &Source, parent: usize) -> Result<(), ConfigError> {
        let document = match parse(source) {
            Ok(document) => document,
            Err(cause) => {
                self.note(at, Verdict::Refused, &cause.to_string());
                return Ok(());
            }
        };
        let text = format!("{} is read", source.file.display());
        self.note(at, Verdict::Applied, &text);
        let root = document.root_element();
        if at.name == "import" && root.tag_name().name() == "beans" {
            for attribute in root.attributes().filter(|own| own.namespace().is_none()) {
                let at = source.origin(attribute.range().start, "beans");
                let text = format!("`{}` has no effect", attribute.name());
                self.note(&at, Verdict::Unsupported, &text);
            }
            self.add_children(source, root, parent)
        } else {
            self.add(source, root, Some(parent))
        }
    }

    fn location(&self, element: Node) -> Result<String, IncludeError> {
        let is_import = element.tag_name().name() == "import";
        let key = if is_import { "resource" } else { "href" };
        let written = element.attribute(key).ok_or(IncludeError::Unnamed(key))?;
        if element.has_attribute("xpointer") || element.attribute("parse") == Some("text") {
            return Err(IncludeError::Partial);
        }
        Ok(self.tree.placeholders.resolve(written.trim())?)
    }

    fn note(&mut self, at: &Origin, verdict: Verdict, text: &str) {
        let note = at.note(verdict, format!("<{}>: {text}", at.name));
        self.tree.notes.get_mut().push(note);
    }
}

/// The file that a path, a `file:` URL or Spring's `classpath:` names. `None` for any other URL.
pub fn locate(location: &str, directory: &Path, class_path: &Path) -> Option<PathBuf> {
    let location = location.replace('\\', "/");
    let decoded = |path| percent_decode_str(path).decode_utf8_lossy().into_owned();
    match location.split_once(':') {
        Some(("classpath" | "classpath*", path)) => {
            Some(class_path.join(path.trim_start_matches('/')))
        }
        Some(("file", path)) => Some(directory.join(decoded(path))),
        _ if location.contains("://") => None,
        _ => Some(directory.join(decoded(&location))),
    }
}

fn directory(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

fn is_web_console(resource: &str) -> bool {
    let name = resource.trim().rsplit(['/', '\\', ':']).next();
    name.is_some_and(|name| name.starts_with("jetty") && name.ends_with(".xml"))
}
