//! `server import`: the servers in a file.

use super::{register, settings::Settings};
use crate::{
    args::Options,
    failure::Kind,
    vendor::{self, Entry, text::MOST_BYTES},
};
use anyhow::Result;
use std::{
    fmt,
    fs::File,
    io::{self, Read},
};

#[derive(clap::Args)]
pub struct Args {
    /// JSON, YAML, commands, or Markdown that holds them; - for stdin
    #[arg(value_name = "FILE")]
    pub source: Source,
    /// Only the entries with these names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    #[command(flatten)]
    pub settings: Settings,
}

pub async fn run(args: Args, options: &Options) -> Result<()> {
    let entries = vendor::read(&args.source.read()?).map_err(|error| {
        Kind::Usage.because(format!("cannot import {}: {error:#}", args.source))
    })?;
    register::run(args.chosen(entries)?, &args.settings, options).await
}

impl Args {
    pub fn picks_some(&self) -> bool {
        !self.only.is_empty()
    }

    pub fn chosen(&self, mut entries: Vec<Entry>) -> Result<Vec<Entry>> {
        let names: Vec<String> = entries
            .iter()
            .filter_map(|entry| entry.name.clone())
            .collect();
        if let Some(unknown) = self.only.iter().find(|name| !names.contains(name)) {
            return Err(Kind::Usage.because(format!(
                "{} has no entry {unknown}; it has: {}",
                self.source,
                names.join(", ")
            )));
        }
        entries.retain(|entry| {
            self.only.is_empty() || entry.name.iter().any(|name| self.only.contains(name))
        });
        Ok(entries)
    }
}

#[derive(Clone)]
pub enum Source {
    Stdin,
    File(String),
}

impl From<String> for Source {
    fn from(word: String) -> Self {
        if word == "-" {
            Self::Stdin
        } else {
            Self::File(word)
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stdin => f.write_str("stdin"),
            Self::File(path) => f.write_str(path),
        }
    }
}

impl Source {
    /// At most one byte past the limit, which is enough to be refused.
    pub fn read(&self) -> Result<Vec<u8>> {
        let (mut bytes, most) = (Vec::new(), MOST_BYTES as u64 + 1);
        let read = match self {
            Self::Stdin => io::stdin().take(most).read_to_end(&mut bytes),
            Self::File(path) => {
                File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes))
            }
        };
        read.map(|_| bytes).map_err(|error| {
            let kind = if error.kind() == io::ErrorKind::NotFound {
                Kind::NotFound
            } else {
                Kind::Other
            };
            kind.because(format!("cannot read {self}: {error}"))
        })
    }
}
