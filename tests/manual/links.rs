//! Links between pages, and from the source to pages.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::page::{Page, ROOT, files};

/// Whether `link`, as written in `from`, leads to a file, and to a heading if it names one.
fn leads_somewhere(pages: &[Page], from: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let mut target = Path::new(ROOT).join(from);
    if !file.is_empty() {
        target.set_file_name(file);
    }
    let Ok(target) = target.canonicalize() else {
        return false;
    };
    let root = Path::new(ROOT).canonicalize().unwrap();
    let page = pages.iter().find(|page| root.join(&page.path) == target);
    anchor.is_empty() || page.is_some_and(|page| page.anchors.iter().any(|own| own == anchor))
}

#[test]
fn every_relative_link_leads_to_its_file_and_heading() {
    let pages = Page::all();
    let mut broken = Vec::new();
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            if !leads_somewhere(&pages, &page.path, link) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn every_page_that_the_source_names_exists() {
    let pages = Page::all();
    let mention = Regex::new("docs/[a-z-]+[.]md(#[a-z0-9_-]+)?").unwrap();
    let mut broken = Vec::new();
    for path in files() {
        // Pictures and stored data are not text.
        let text = fs::read_to_string(Path::new(ROOT).join(&path)).unwrap_or_default();
        for line in text.lines().filter(|line| line.contains("docs/")) {
            for link in mention.find_iter(line).map(|own| own.as_str()) {
                if !leads_somewhere(&pages, Path::new("README.md"), link) {
                    broken.push(format!("{}: {link}", path.display()));
                }
            }
        }
    }
    assert!(broken.is_empty(), "no such page:\n{}", broken.join("\n"));
}

#[test]
fn the_readme_links_to_every_page() {
    let pages = Page::manual();
    let readme = pages.iter().find(|page| page.path == *"README.md").unwrap();
    for page in pages.iter().filter(|page| page.path.starts_with("docs")) {
        let is_linked = readme.links.iter().any(|link| page.path == **link);
        assert!(is_linked, "the README lacks {}", page.path.display());
    }
}
