//! Holds `src/` to the table of layers in `docs/architecture.md`, and that page to the files that exist.

mod rules;
mod source;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rules::{OUTSIDE_WORLD, RUNTIME, UNSAFE};
use source::Source;
use walkdir::WalkDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PAGE: &str = "docs/architecture.md";
/// What the crate's root exports is this layer's, so whoever names that uses it.
const API: &str = "embed";

fn page() -> String {
    fs::read_to_string(Path::new(ROOT).join(PAGE)).unwrap()
}

/// From the top of the page's table down.
fn layers() -> Vec<String> {
    let page = page();
    let (_, section) = page.split_once("\n## Layers\n").unwrap();
    let lines = section.lines().take_while(|line| !line.starts_with('#'));
    let names = lines.filter_map(|line| line.strip_prefix("| `")?.split_once("/` |"));
    let names = names.map(|(name, _)| name.to_owned());
    names.filter(|name| name != "src").collect()
}

/// `file` is under `src/`.
fn module_of(file: &str) -> Vec<String> {
    let path = format!("crate/{}", file.trim_end_matches(".rs"));
    let words = path.trim_end_matches("/mod").split('/');
    words.map(str::to_owned).collect()
}

#[derive(Default)]
struct Review {
    slips: BTreeSet<(String, usize, String)>,
    /// The exceptions that were needed, each with the first path of its ban.
    excused: BTreeSet<(&'static str, &'static str)>,
}

impl Review {
    fn add(&mut self, layers: &[String], file: &str, source: &Source) {
        let rank_of = |layer: &str| layers.iter().position(|own| own == layer);
        let layer = file.split('/').next().unwrap();
        // `lib.rs` and `main.rs` come after every layer.
        let rank = rank_of(layer).unwrap_or(layers.len());
        let is_core = rank < rank_of(RUNTIME).unwrap();
        let bans = OUTSIDE_WORLD.iter().filter(|_| is_core).chain([&UNSAFE]);
        for mention in &source.mentions {
            let mut slip = |text: String| {
                let text = format!("`{}` {text}", mention.path.join("::"));
                let line = mention.span.start().line;
                self.slips.insert((file.to_owned(), line, text));
            };
            if let [root, name, ..] = &mention.path[..]
                && root == "crate"
                && let Some(used) = rank_of(name).or(rank_of(API)).filter(|&used| used > rank)
            {
                slip(format!(
                    "is in {}/, which comes below {layer}/ in {PAGE}; move it up, or take it as an argument",
                    layers[used]
                ));
            }
            for ban in bans.clone().filter(|ban| ban.forbids(&mention.path)) {
                match ban.exceptions.iter().find(|own| file.starts_with(**own)) {
                    Some(exception) => drop(self.excused.insert((ban.paths[0], exception))),
                    None => slip(format!("is {}; {}", ban.what, ban.instead)),
                }
            }
        }
    }

    fn lines(&self) -> Vec<String> {
        let line = |(file, line, text): &_| format!("src/{file}:{line}: {text}");
        self.slips.iter().map(line).collect()
    }
}

/// Every file under `src/`, but those of unit tests.
fn sources() -> Vec<(String, Source)> {
    let (root, mut all, mut of_tests) = (Path::new(ROOT).join("src"), Vec::new(), Vec::new());
    for entry in WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let file = path.strip_prefix(&root).unwrap().to_str().unwrap();
        if file.ends_with(".rs") {
            let module = module_of(file);
            let source = Source::read(&module, &fs::read_to_string(&path).unwrap());
            for name in &source.test_modules {
                of_tests.push([&module, std::slice::from_ref(name)].concat());
            }
            all.push((file.to_owned(), source));
        }
    }
    all.retain(|(file, _)| !of_tests.iter().any(|own| module_of(file).starts_with(own)));
    all
}

#[test]
fn each_layer_uses_only_those_above_it_and_the_core_leaves_the_world_alone() {
    let (layers, sources, mut review) = (layers(), sources(), Review::default());
    let directories = sources.iter().filter_map(|(file, _)| file.split_once('/'));
    assert_eq!(
        BTreeSet::from_iter(directories.map(|(name, _)| name)),
        BTreeSet::from_iter(layers.iter().map(String::as_str)),
        "the table in {PAGE} must have each directory of src/"
    );
    for (file, source) in &sources {
        review.add(&layers, file, source);
    }
    assert!(review.slips.is_empty(), "\n{}\n", review.lines().join("\n"));
    for ban in OUTSIDE_WORLD.iter().chain([&UNSAFE]) {
        for exception in ban.exceptions {
            assert!(
                review.excused.contains(&(ban.paths[0], exception)),
                "src/{exception} no longer has {}; remove its exception",
                ban.what
            );
        }
    }
}

/// What is said of a file in `engine/home/` that has this text.
fn verdict(text: &str) -> String {
    let (file, mut review) = ("engine/home/planted.rs", Review::default());
    review.add(&layers(), file, &Source::read(&module_of(file), text));
    review.lines().join("\n")
}

#[test]
fn a_slip_is_named_with_its_place_and_its_remedy() {
    assert_eq!(
        verdict("use std::time::{\n    Duration,\n    Instant,\n};"),
        "src/engine/home/planted.rs:3: `std::time::Instant` is a clock; \
         take the turn's `Now` as an argument"
    );
}

#[test]
fn a_slip_is_found_however_it_is_written() {
    for (text, found) in [
        ("use crate::shard::Shard;", "in shard/"),
        (
            "use crate::{config::Config, protocol::{self, stomp}};",
            "in protocol/",
        ),
        ("use {crate::runtime, std::fmt};", "in runtime/"),
        (
            "use super::super::super::federation::Link;",
            "in federation/",
        ),
        (
            "mod a { fn f() { super::super::super::super::cli::main() } }",
            "in cli/",
        ),
        ("fn f(a: Vec<crate::admin::Server>) {}", "in admin/"),
        ("fn f() { g(0..crate::shard::MAX) }", "in shard/"),
        (
            "fn f() { format!(\"{}\", crate::shard::g::<u8>()); }",
            "in shard/",
        ),
        (
            "macro_rules! m { () => { $crate::shard::g() } }",
            "in shard/",
        ),
        (
            "use crate as root; fn f(a: root::shard::Shard) {}",
            "in shard/",
        ),
        ("use crate::Broker;", "in embed/"),
        ("use crate::*;", "in embed/"),
        ("#[cfg(test)] mod tests {} use crate::shard;", "in shard/"),
        ("#[cfg(not(test))] use crate::shard;", "in shard/"),
        ("use std::net::{SocketAddr, TcpStream};", "a socket"),
        ("fn f() { ::std::thread::yield_now() }", "a thread"),
        ("fn f() { crate::ring::block_on(None, g) }", "a thread"),
        (
            "use std::time as t; fn f() { t::SystemTime::now(); }",
            "a clock",
        ),
        ("use std::{sync}; use sync::Mutex as Cell;", "a lock"),
        ("use std::sync::*;", "a lock"),
        ("async fn f() {}", "async"),
        ("fn f() { g().await }", "async"),
        ("fn f() { fastrand::u64(..); }", "randomness"),
        ("use fastrand::Rng; fn f() { Rng::new(); }", "randomness"),
        ("fn f() { std::fs::read(\"a\"); }", "a file"),
        ("fn f() { unsafe { g() } }", "unsafe"),
    ] {
        assert!(verdict(text).contains(found), "{text}: {}", verdict(text));
    }
}

#[test]
fn what_only_looks_like_a_slip_passes() {
    for text in [
        "use crate::{config::Config, store::{self, Log}};",
        "use super::super::super::store::Key;",
        "mod a { use super::super::super::shard; }",
        "pub(crate) fn f(&self) {} pub(super) fn g() {}",
        "/// Unlike [`crate::Broker`].\nconst A: &str = \"std::thread, unsafe\"; // crate::shard",
        "use std::sync::{Arc, atomic::AtomicU64}; use std::{net, time::Duration}; struct A(net::IpAddr);",
        "use fastrand::Rng; fn f() { Rng::with_seed(1); }",
        "#[cfg(test)] mod tests { use std::thread; }",
    ] {
        assert_eq!(verdict(text), "", "{text}");
    }
}

#[test]
fn every_file_that_the_page_names_exists() {
    let page = page();
    let prose = page.split("```").step_by(2);
    let spans = prose.flat_map(|text| text.split('`').skip(1).step_by(2));
    let is_path =
        |span: &&str| !span.contains(' ') && (span.contains('/') || span.ends_with(".rs"));
    let (root, paths) = (Path::new(ROOT), Vec::from_iter(spans.filter(is_path)));
    assert!(paths.contains(&"engine/"));
    let exists = |path: &&str| root.join(path).exists() || root.join("src").join(path).exists();
    let missing = Vec::from_iter(paths.into_iter().filter(|path| !exists(path)));
    assert!(missing.is_empty(), "{PAGE} names {missing:?}");
}
