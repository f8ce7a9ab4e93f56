//! Every fenced block of the manual, each page from top to bottom.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};

use crate::page::{Block, Page, ROOT};
use crate::program::FRESHMQ;
use crate::terminal::{Terminal, words};

/// `tools/interop/tests/test_manual.py` runs the blocks that are in these languages, and the shell
/// blocks of these pages, since they need other programs.
const INTEROP_LANGUAGES: [&str; 4] = ["java", "js", "python", "yaml"];
const INTEROP_PAGES: [&str; 1] = ["docs/tls.md"];

/// Commands that no test runs, by how they start, and why.
const NOT_RUN: [(&str, &str); 6] = [
    ("cargo test", "it is the suite that this test is part of"),
    ("FRESHMQ_SEEDS=", "the same, with other seeds"),
    (
        "cargo install",
        "it builds for minutes, and writes outside the checkout",
    ),
    (
        "sudo ",
        "it changes the machine, and needs systemd to be running",
    ),
    ("docker ", "it needs a daemon and a registry"),
    (
        "python3 -m http.server",
        "the board's interop cases serve that folder to a browser",
    ),
];

#[test]
fn every_example_works_as_its_page_says() {
    let only = env::var("FRESHMQ_PAGE").unwrap_or_default();
    let mut pages = Page::manual();
    pages.retain(|page| page.path.to_string_lossy().contains(&only));
    assert!(!pages.is_empty(), "no page has {only:?} in its name");
    // Most of a page's time goes in waiting for the broker.
    let failures: Vec<_> = thread::scope(|scope| {
        let readers = Vec::from_iter(pages.iter().map(|page| scope.spawn(|| follow(page))));
        let errors = readers
            .into_iter()
            .filter_map(|own| own.join().unwrap().err());
        errors.map(|error| format!("{error:#}")).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn the_flags_that_are_deployed_exist() {
    for file in ["deploy/freshmq.service", "deploy/Dockerfile"] {
        let text = fs::read_to_string(Path::new(ROOT).join(file)).unwrap();
        let line = text
            .lines()
            .find(|own| own.starts_with("ExecStart=") || own.starts_with("CMD"));
        let line = line.unwrap().replace(['"', ',', ']'], "");
        parse(&format!("freshmq {}", &line[line.find("serve").unwrap()..])).unwrap();
    }
}

fn follow(page: &Page) -> Result<()> {
    let name = page.path.display();
    let mut terminal = Terminal::new()?;
    for block in &page.blocks {
        prove(page, block, &mut terminal).with_context(|| format!("{name}:{}", block.line))?;
    }
    terminal
        .stop()
        .with_context(|| format!("{name}, at its end"))
}

fn prove(page: &Page, block: &Block, terminal: &mut Terminal) -> Result<()> {
    let (language, text) = (block.language.as_str(), block.text.as_str());
    let unnamed = format!("example.{language}");
    let file = block.file.as_deref().unwrap_or(&unnamed);
    let is_interop = INTEROP_PAGES.iter().any(|own| page.path == **own);
    match language {
        "sh" | "console" => block.commands().iter().try_for_each(|(line, shown)| {
            let is_run = !is_interop && !NOT_RUN.iter().any(|(start, _)| line.starts_with(start));
            let result = if is_run {
                terminal.run(line, shown)
            } else {
                parse(line)
            };
            result.with_context(|| format!("`{line}`"))
        }),
        // Its configs name certificates that only `openssl` makes.
        "toml" if is_interop => Ok(()),
        "toml" if text.starts_with("[dependencies]") => check_dependency(text),
        // The page's next command reads it.
        "csv" => terminal.save(block.file.as_deref().context("it needs a name")?, text),
        "toml" if text.contains("[[run]]") => {
            terminal.save(file, text)?;
            let is_read = |own: &Block| own.text.contains(&format!("--scenario {file}"));
            ensure!(page.blocks.iter().any(is_read), "no command reads it");
            Ok(())
        }
        "toml" | "xml" => {
            terminal.save(file, text)?;
            // A page may show what `check` says of a file that it refuses.
            let is_checked = |own: &Block| own.text.contains(&format!("freshmq check {file}"));
            match page.blocks.iter().any(is_checked) {
                true => Ok(()),
                false => terminal.check(file),
            }
        }
        "sql" => {
            terminal.save("selector", text)?;
            terminal.run(
                r#"freshmq sub queue://Q --browse --selector "$(cat selector)""#,
                "",
            )
        }
        // Diagrams.
        "text" if page.path == *"docs/architecture.md" => Ok(()),
        "text" | "json" => terminal.expect(text),
        "rust" => {
            let include = format!("include_str!(\"../{}\")", page.path.display());
            let library = fs::read_to_string(Path::new(ROOT).join("src/lib.rs"))?;
            ensure!(
                library.contains(&include),
                "src/lib.rs must make it a doctest"
            );
            Ok(())
        }
        _ if INTEROP_LANGUAGES.contains(&language) => Ok(()),
        _ => bail!("no test knows how to prove a block of the kind {language:?}"),
    }
}

/// Has `freshmq` parse its arguments in `line`, and do nothing more.
fn parse(line: &str) -> Result<()> {
    let words = words(line)?;
    if words[0] == "freshmq" {
        let arguments = words[1..]
            .iter()
            .take_while(|word| !["|", ">"].contains(&word.as_str()));
        let output = Command::new(FRESHMQ)
            .args(arguments)
            .arg("--help")
            .output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(())
}

/// A dependency on this crate may name only the features that it has.
fn check_dependency(text: &str) -> Result<()> {
    let ours: toml::Table = fs::read_to_string(Path::new(ROOT).join("Cargo.toml"))?.parse()?;
    let theirs: toml::Table = text.parse()?;
    let dependency = theirs["dependencies"]
        .get("freshmq")
        .context("it lacks freshmq")?;
    let features = dependency.get("features").and_then(toml::Value::as_array);
    for feature in features
        .into_iter()
        .flatten()
        .filter_map(toml::Value::as_str)
    {
        ensure!(
            ours["features"].get(feature).is_some(),
            "there is no feature {feature}"
        );
    }
    Ok(())
}
