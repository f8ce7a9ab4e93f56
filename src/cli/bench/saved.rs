//! The file that `--save` writes and `compare` reads.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::report::{Percentiles, Report};
use super::sweep::{Bound, Sweep};
use crate::cli::text_file;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Document<R> {
    freshmq_bench: u32,
    runs: R,
}

pub struct Saver {
    path: PathBuf,
    runs: Vec<Value>,
}

impl Saver {
    /// Finds out now whether the file can be written, and keeps what it holds until a run ends.
    pub fn new(path: &Path) -> Result<Self> {
        (File::options().create(true).append(true).open(path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            runs: Vec::new(),
        })
    }

    /// With a sweep, `report` is the step that stands for it.
    pub fn add(
        &mut self,
        name: Option<&str>,
        report: &Report,
        sweep: Option<&Sweep>,
    ) -> Result<()> {
        self.runs.push(json!({
            "name": name,
            "url": report.url,
            "report": report,
            "sweep": sweep,
            "latency_histogram": report.latency.as_ref().map(encode).transpose()?,
        }));
        let text = serde_json::to_string_pretty(&Document {
            freshmq_bench: FORMAT,
            runs: &self.runs,
        })?;
        std::fs::write(&self.path, text + "\n")
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// As much of a saved run as a comparison shows.
#[derive(Deserialize)]
pub struct SavedRun {
    pub name: Option<String>,
    pub url: String,
    pub report: SavedReport,
    pub sweep: Option<SavedSweep>,
    /// In nanoseconds.
    #[serde(deserialize_with = "decode")]
    pub latency_histogram: Option<Histogram<u64>>,
}

#[derive(Deserialize)]
pub struct SavedReport {
    void: bool,
    pub unsent: u64,
    pub deliveries_per_second: f64,
    pub deliveries_per_broker_cpu_second: Option<f64>,
    pub confirmed_per_second: Option<f64>,
    pub latency_us: Option<Percentiles>,
    pub confirm_latency_us: Option<Percentiles>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

#[derive(Deserialize)]
pub struct SavedSweep {
    void: bool,
    pub highest_rate: Option<u64>,
    #[serde(flatten)]
    pub bound: Bound,
}

impl SavedRun {
    /// Why its figures must not be shown.
    pub fn flaw(&self) -> Option<&'static str> {
        match &self.sweep {
            Some(sweep) if sweep.void => Some("void"),
            Some(sweep) if sweep.highest_rate.is_none() => Some("no rate passed"),
            _ => self.report.void.then_some("void"),
        }
    }
}

pub fn read(path: &Path) -> Result<Vec<SavedRun>> {
    let (name, text) = (path.display(), text_file::read(path)?);
    let foreign = |error| anyhow!("{name} is not as `freshmq bench --save` writes it: {error}");
    // The version first, since another may have other members.
    let Document::<serde::de::IgnoredAny> { freshmq_bench, .. } =
        serde_json::from_str(&text).map_err(foreign)?;
    ensure!(
        freshmq_bench == FORMAT,
        "{name} has format {freshmq_bench}, and this freshmq reads {FORMAT}"
    );
    let Document::<Vec<SavedRun>> { runs, .. } = serde_json::from_str(&text).map_err(foreign)?;
    ensure!(!runs.is_empty(), "{name} has no runs");
    for (index, run) in runs.iter().enumerate() {
        ensure!(
            runs[..index].iter().all(|other| other.name != run.name),
            "run {} of {name} has the name of an earlier one; rename it",
            index + 1
        );
    }
    Ok(runs)
}

fn encode(histogram: &Histogram<u64>) -> Result<String> {
    let mut bytes = Vec::new();
    V2DeflateSerializer::new().serialize(histogram, &mut bytes)?;
    Ok(BASE64_STANDARD.encode(bytes))
}

fn decode<'a, D: serde::Deserializer<'a>>(from: D) -> Result<Option<Histogram<u64>>, D::Error> {
    let decode = |text| -> Result<_> {
        let bytes = BASE64_STANDARD.decode(text)?;
        Ok(Deserializer::new().deserialize(&mut &bytes[..])?)
    };
    let histogram = Option::<String>::deserialize(from)?.map(decode).transpose();
    histogram.map_err(|error| serde::de::Error::custom(format!("a damaged histogram ({error})")))
}
