//! A reader's terminals, in an empty directory. Commands are typed as the page has them, except
//! that brokers take free ports, and measurements are short.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs, mem};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use tempfile::TempDir;

use crate::page::ROOT;
use crate::program::{FRESHMQ, Program, eventually};
use crate::shown::{self, Figures};

/// What the reader answers when asked for one.
const PASSWORD: &str = "correct horse";
const ANY_PORT: &str = "127.0.0.1:0";

/// These need no broker.
const OFFLINE: [&str; 7] = [
    "check",
    "completions",
    "demo",
    "explain",
    "migrate",
    "store",
    "user",
];

static LISTEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(" --listen [^ ]+").unwrap());
static LOCAL_URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("( --url [a-z]+://([a-z]+@)?)localhost(:[0-9]+)?").unwrap());

pub struct Terminal {
    folder: TempDir,
    broker: Option<Broker>,
    /// Subscribers and standbys, each in a terminal of its own.
    lasting: Vec<(Program, Figures)>,
}

struct Broker {
    program: Program,
    address: String,
    admin: String,
}

/// A line's words, without its comment.
pub fn words(line: &str) -> Result<Vec<String>> {
    shlex::split(line).context("a quote is not closed")
}

impl Terminal {
    pub fn new() -> Result<Self> {
        let folder = TempDir::new()?;
        std::os::unix::fs::symlink(
            Path::new(ROOT).join("examples"),
            folder.path().join("examples"),
        )?;
        Ok(Self {
            folder,
            broker: None,
            lasting: Vec::new(),
        })
    }

    pub fn save(&self, name: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.folder.path().join(name), text)?)
    }

    /// Types `line`, which must succeed and print what is `shown`.
    pub fn run(&mut self, line: &str, shown: &str) -> Result<()> {
        let (line, comment) = line.split_once("  # ").unwrap_or((line, ""));
        let line = line.trim().replace("cargo run --release --", "freshmq");
        let words = words(&line)?;
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        let outside = words
            .iter()
            .find(|word| word.starts_with('/') && *word != "/dev/null");
        ensure!(
            outside.is_none(),
            "{outside:?} is outside the test's directory"
        );
        let mut rest = words.iter().skip_while(|word| *word != "freshmq").skip(1);
        let command = rest.next().map_or("", String::as_str);
        let figures = match command {
            "serve" | "stat" | "demo" | "bench" => Figures::Measured,
            _ => Figures::Exact,
        };
        let is_shown = |printed: &str| shown::is_in(shown, printed, figures);

        if words[0] == "curl" {
            let answer = self.request(&words[1..])?;
            ensure!(
                shown::is_in(shown, &answer, Figures::Measured),
                "it answered:\n{answer}"
            );
            return Ok(());
        } else if line == r#"kill "$pid""# {
            return self.stop();
        } else if command == "serve" {
            return self.serve(&line, has("--standby"));
        }
        let line = self.adapt(&line, command, has("compare"))?;
        let status = match comment.split_once("exits with ") {
            Some((_, status)) => status.parse()?,
            None => 0,
        };
        let ends = ["--count", "--idle-exit", "--browse", "--unsubscribe"];
        if command == "sub" && status == 0 && !ends.into_iter().any(has) {
            let mut program = self.start(&format!("exec {line}"))?;
            program
                .wait_for(|own| (own.contains("subscribed to") && is_shown(own)).then_some(()))?;
            self.lasting.push((program, figures));
            return Ok(());
        }

        let mut printed = String::new();
        let done = eventually(|| {
            let mut program = self.start(&line)?;
            let ended = program.wait()?;
            printed = program.output();
            ensure!(ended.code() == Some(status), "{ended}, after:\n{printed}");
            // What the earlier commands began may still be under way.
            let may_change = ["stat", "browse", "dead-letters"].contains(&command);
            ensure!(may_change || is_shown(&printed), "it printed:\n{printed}");
            Ok(is_shown(&printed).then_some(()))
        });
        done?.with_context(|| format!("it printed:\n{printed}"))
    }

    /// The config must be accepted, with nothing left out.
    pub fn check(&self, file: &str) -> Result<()> {
        let mut program = self.start(&format!("freshmq check {file}"))?;
        let (status, report) = (program.wait()?, program.output());
        let is_whole = !report.contains("UNSUPPORTED");
        ensure!(status.success() && is_whole, "`check` says:\n{report}");
        Ok(())
    }

    /// Waits until the broker or a subscriber has printed what is `shown`.
    pub fn expect(&self, shown: &str) -> Result<()> {
        let broker = self
            .broker
            .iter()
            .map(|own| (&own.program, Figures::Measured));
        let lasting = self.lasting.iter().map(|(own, figures)| (own, *figures));
        let all = Vec::from_iter(broker.chain(lasting));
        ensure!(!all.is_empty(), "no command before it could print this");
        let has_it = |(own, figures): &(&Program, _)| shown::is_in(shown, &own.output(), *figures);
        eventually(|| Ok(all.iter().any(has_it).then_some(())))?.with_context(|| {
            let outputs = String::from_iter(all.iter().map(|(own, _)| own.output()));
            format!("nothing printed this, but:\n{outputs}")
        })
    }

    /// Stops all that still runs, which must end without an error.
    pub fn stop(&mut self) -> Result<()> {
        for (program, _) in mem::take(&mut self.lasting) {
            program.stop()?;
        }
        self.broker.take().map_or(Ok(()), |own| own.program.stop())
    }

    /// The broker that the page last started, or else one without a config.
    fn broker(&mut self) -> Result<&Broker> {
        if self.broker.is_none() {
            self.serve("freshmq serve", false)?;
        }
        Ok(self.broker.as_ref().unwrap())
    }

    fn serve(&mut self, line: &str, is_standby: bool) -> Result<()> {
        let line = LISTEN.replace_all(line, "");
        let line = format!("exec {line} --listen {ANY_PORT} --admin {ANY_PORT} --shards 2");
        if is_standby {
            let mut program = self.start(&line)?;
            program.wait_for(|log| log.find("standing by"))?;
            self.lasting.push((program, Figures::Measured));
            return Ok(());
        }
        self.stop()?;
        let mut program = self.start(&line)?;
        let address_after = |log: &str, words| {
            let rest = log.split_once(words)?.1;
            rest.split([' ', '"', '\n']).next().map(str::to_owned)
        };
        self.broker = Some(Broker {
            address: program.wait_for(|log| address_after(log, "ready on "))?,
            admin: program.wait_for(|log| address_after(log, "admin API on http://"))?,
            program,
        });
        Ok(())
    }

    /// Points a command other than `serve` at the page's broker.
    fn adapt(&mut self, line: &str, command: &str, only_compares: bool) -> Result<String> {
        let with = |line: &str, flags: &str| {
            let start = format!("freshmq {command}");
            line.replacen(&start, &format!("{start} {flags}"), 1)
        };
        if command == "demo" {
            return Ok(with(line, &format!("--listen {ANY_PORT} --duration 300ms")));
        } else if command == "user" {
            return Ok(format!("echo '{PASSWORD}' | {line}"));
        } else if OFFLINE.contains(&command) || only_compares || command.is_empty() {
            return Ok(line.to_owned());
        }
        let address = &self.broker()?.address;
        let line = if !["pub", "sub", "bench"].contains(&command) {
            line.to_owned()
        } else if LOCAL_URL.is_match(line) {
            LOCAL_URL
                .replace(line, format!("${{1}}{address}"))
                .into_owned()
        } else {
            ensure!(!line.contains("--url"), "its URL must name localhost");
            with(line, &format!("--url amqp://{address}"))
        };
        let is_timed = command == "bench" && !line.contains("--fill") && !line.contains("--drain");
        Ok(match is_timed {
            true => with(&line, "--warmup 0s --duration 50ms"),
            false => line,
        })
    }

    fn start(&self, line: &str) -> Result<Program> {
        let programs = Path::new(FRESHMQ).parent().unwrap().display();
        let mut shell = Command::new("sh");
        shell.args(["-e", "-c", line]).stdin(Stdio::null());
        shell.current_dir(&self.folder).env_clear();
        shell.env("PATH", format!("{programs}:{}", env::var("PATH")?));
        shell.env("HOME", self.folder.path());
        shell.env("FRESHMQ_PASSWORD", PASSWORD);
        if let Some(broker) = &self.broker {
            shell.env("FRESHMQ_ADMIN", &broker.admin);
            shell.env("pid", broker.program.id().to_string());
        }
        Program::start(&mut shell)
    }

    /// What `curl` would do, since `cargo test` must not need it. An error status is a failure.
    fn request(&mut self, arguments: &[String]) -> Result<String> {
        let path = arguments[0].strip_prefix("localhost:8672");
        let path = path.context("its URL must name localhost:8672")?;
        let url = format!("http://{}{path}", self.broker()?.admin);
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .build()
            .new_agent();
        let response = match &arguments[1..] {
            [] => agent.get(url).call(),
            [flag, body] if flag == "--json" => {
                agent.post(url).content_type("application/json").send(body)
            }
            other => bail!("the test cannot replay {other:?}"),
        };
        Ok(response?.body_mut().read_to_string()?)
    }
}
