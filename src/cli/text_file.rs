//! Reads a file that a command is given: a feed, a scenario or a saved run.

use std::path::Path;

use anyhow::{Context, Result, anyhow};

use crate::config::decode;

pub fn read(path: &Path) -> Result<String> {
    let name = path.display();
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
    decode(&bytes).map_err(|cause| anyhow!("{name}:{}: {cause}", cause.line))
}
