//! A Markdown file, reduced to what the tests look at.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use walkdir::WalkDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Default)]
pub struct Page {
    /// From the repository's root.
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
    /// Code within a sentence or a table.
    pub spans: Vec<String>,
}

/// A fenced block, or as `sh` the command in a `<!-- test: … -->`.
pub struct Block {
    pub line: usize,
    pub language: String,
    /// The word after the language: the name under which the reader saves it.
    pub file: Option<String>,
    pub text: String,
}

/// Every file of the repository, from its root.
pub fn files() -> impl Iterator<Item = PathBuf> {
    const NOT_OURS: [&str; 3] = [".git", "node_modules", "target"];
    WalkDir::new(ROOT)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| {
            // Build directories and the caches of linters have this tag, whatever their names.
            let is_cache = entry.path().join("CACHEDIR.TAG").exists();
            entry.depth() == 0
                || !(is_cache || NOT_OURS.iter().any(|own| entry.file_name() == *own))
        })
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.path().strip_prefix(ROOT).unwrap().to_owned())
}

impl Page {
    pub fn all() -> Vec<Self> {
        let is_markdown = |path: &PathBuf| path.extension().is_some_and(|own| own == "md");
        files().filter(is_markdown).map(Self::read).collect()
    }

    /// The pages for users. The rest are about the project's tools and measurements.
    pub fn manual() -> Vec<Self> {
        let mut pages = Self::all();
        let places = ["README.md", "docs", "examples"];
        pages.retain(|page| places.iter().any(|place| page.path.starts_with(place)));
        pages
    }

    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(Path::new(ROOT).join(&path)).unwrap();
        let mut page = Self {
            path,
            ..Self::default()
        };
        // Of the heading or the block that is open.
        let mut words = String::new();
        let mut info = String::new();
        for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
            let line = || text[..range.start].lines().count() + 1;
            match event {
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&words),
                Event::Start(Tag::CodeBlock(kind)) => {
                    words.clear();
                    info = match kind {
                        CodeBlockKind::Fenced(info) => info.to_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::End(TagEnd::CodeBlock) => page.add_block(line(), &info, &words),
                Event::Html(html) => {
                    if let Some(rest) = html.strip_prefix("<!-- test: ") {
                        page.add_block(line(), "sh", rest.trim_end().trim_end_matches("-->"));
                    }
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Text(own) => words += &own,
                Event::Code(own) => {
                    words += &own;
                    page.spans.push(own.to_string());
                }
                _ => {}
            }
        }
        page
    }

    fn add_block(&mut self, line: usize, info: &str, text: &str) {
        let mut words = info.split_whitespace().map(str::to_owned);
        self.blocks.push(Block {
            line,
            language: words.next().unwrap_or_default(),
            file: words.next(),
            text: text.to_owned(),
        });
    }

    /// As GitHub makes it.
    fn add_anchor(&mut self, heading: &str) {
        let mut plain = heading.to_lowercase().replace(' ', "-");
        plain.retain(|own| own.is_alphanumeric() || own == '-' || own == '_');
        let numbered = (1..).map(|number| format!("{plain}-{number}"));
        let mut candidates = [plain.clone()].into_iter().chain(numbered);
        let anchor = candidates.find(|own| !self.anchors.contains(own));
        self.anchors.extend(anchor);
    }
}

impl Block {
    /// Each command of a `sh` or `console` block, with the output that is shown for it.
    pub fn commands(&self) -> Vec<(String, String)> {
        let mut commands = Vec::<(String, String)>::new();
        for line in self.text.replace("\\\n", "").lines() {
            match (self.language.as_str(), line.strip_prefix("$ ")) {
                ("sh", _) if line.is_empty() || line.starts_with('#') => {}
                ("sh", _) => commands.push((line.to_owned(), String::new())),
                ("console", Some(command)) => commands.push((command.to_owned(), String::new())),
                ("console", None) => {
                    let (_, shown) = commands.last_mut().expect("a block starts with `$ `");
                    *shown += &format!("{line}\n");
                }
                _ => {}
            }
        }
        commands
    }
}
