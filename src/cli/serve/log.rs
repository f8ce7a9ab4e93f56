//! The broker's log on standard error, as text or JSON. Clients choose much of what it quotes, so
//! each event is made one harmless line here, and no caller has to.

use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value};
use tracing::{Dispatch, Event, Subscriber, dispatcher};
use tracing_appender::non_blocking::NonBlockingBuilder;
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::registry::LookupSpan;

use super::panics::exit_on_panic;
use crate::cli::exit::Logged;
use crate::cli::text::without_controls;

/// Lines that may wait for standard error. More are dropped, so that it never stalls a shard.
const LINES_MAX: usize = 4096;

#[derive(Clone, Copy, clap::Args)]
pub struct LogFlags {
    /// How the log is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// The least that is logged
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

impl LogFlags {
    /// Keeps the log while `work` runs. A panic is its last line, and ends the process.
    pub fn around(self, work: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
        let queue = NonBlockingBuilder::default().buffered_lines_limit(LINES_MAX);
        let (writer, queue) = queue.thread_name("log").finish(OneLine(io::stderr()));
        dispatcher::set_global_default(self.to(BoxMakeWriter::new(writer)))?;
        let queue = Arc::new(Mutex::new(Some(queue)));
        let flush = move || drop(queue.lock().map(|mut own| drop(own.take())));
        let flush_at_end = flush.clone();
        exit_on_panic(move |log| {
            flush();
            let direct = BoxMakeWriter::new(|| OneLine(io::stderr()));
            dispatcher::with_default(&self.to(direct), log);
        });
        let result = work().map_err(|error| match self.log_format {
            Format::Text => error,
            Format::Json => {
                tracing::error!("{error:#}");
                Logged.into()
            }
        });
        flush_at_end();
        result
    }

    fn to(self, writer: BoxMakeWriter) -> Dispatch {
        let log = tracing_subscriber::fmt().with_writer(writer);
        let log = log.with_max_level(match self.log_level {
            Level::Error => tracing::Level::ERROR,
            Level::Warn => tracing::Level::WARN,
            Level::Info => tracing::Level::INFO,
            Level::Debug => tracing::Level::DEBUG,
        });
        match self.log_format {
            Format::Text => log.with_target(false).with_ansi(false).into(),
            Format::Json => (log.fmt_fields(JsonFields::new()).event_format(FlatJson)).into(),
        }
    }
}

/// Takes each write for one event, as the subscriber and the queue hand them over.
struct OneLine<W>(W);

impl<W: Write> Write for OneLine<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event.strip_suffix(b"\n").unwrap_or(event));
        let line = format!("{}\n", without_controls(&text));
        self.0.write_all(line.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The stock JSON format writes a span's own name over its field `name`, which is the client's.
struct FlatJson;

#[derive(serde::Serialize)]
struct JsonLine {
    time: String,
    level: &'static str,
    message: Option<Value>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for FlatJson {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let parse = |text: &str| serde_json::from_str::<Map<_, _>>(text).map_err(|_| fmt::Error);
        let (mut time, mut own) = (String::new(), String::new());
        SystemTime.format_time(&mut Writer::new(&mut time))?;
        context.format_fields(Writer::new(&mut own), event)?;
        let mut fields = parse(&own)?;
        for span in context.event_scope().into_iter().flatten() {
            if let Some(text) = span.extensions().get::<FormattedFields<JsonFields>>() {
                for (key, value) in parse(text)? {
                    let key = format!("{}_{key}", span.name());
                    fields.entry(key).or_insert(value);
                }
            }
        }
        let line = JsonLine {
            time,
            level: event.metadata().level().as_str(),
            message: fields.remove("message"),
            fields,
        };
        let line = serde_json::to_string(&line).map_err(|_| fmt::Error)?;
        writeln!(out, "{line}")
    }
}
