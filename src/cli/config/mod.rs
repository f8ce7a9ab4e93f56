//! The commands that look at a config file without starting a broker.

pub mod check;
pub mod explain;
mod links;
pub mod migrate;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::access::AccessFlags;
use super::defines::DefineFlags;
use super::exit::unless_unread;
use crate::config::{self, Loaded, without_controls};

#[derive(clap::Args)]
pub struct Input {
    /// A TOML file, an activemq.xml or a broker.xml
    file: PathBuf,
    #[command(flatten)]
    defines: DefineFlags,
    #[command(flatten)]
    access: AccessFlags,
}

impl Input {
    fn read(&self) -> anyhow::Result<Loaded> {
        let mut loaded = config::read(&self.file, &self.defines.defines())?;
        self.access.apply(&mut loaded.config)?;
        Ok(loaded)
    }

    fn read_despite_refusals(&self) -> anyhow::Result<Loaded> {
        let loaded = self.read()?;
        for refusal in loaded.refusals() {
            eprintln!("warning: {refusal}");
        }
        if loaded.refusals().next().is_some() {
            eprintln!("warning: `serve` would refuse this file; what follows comes from the rest");
        }
        Ok(loaded)
    }

    /// `file:line`, with the file's path taken from the directory of this one.
    fn place(&self, file: &Path, line: usize) -> String {
        let near = (self.file.parent()).and_then(|directory| file.strip_prefix(directory).ok());
        without_controls(&format!("{}:{line}", near.unwrap_or(file).display())).into()
    }
}

fn print(text: &str) -> io::Result<()> {
    unless_unread(io::stdout().write_all(text.as_bytes()))
}
