//! `import` makes resources from the settings of an agent or an MCP client.

use super::server::{self, register};
use crate::{
    args::Options,
    failure::Kind,
    vendor::{self, text},
};
use anyhow::Result;

#[derive(clap::Args)]
#[group(id = "import")]
pub struct Args {
    #[command(flatten)]
    servers: server::import::Args,
}

pub async fn run(args: Args, options: &Options) -> Result<()> {
    let source = &args.servers.source;
    let unreadable = |error| Kind::Usage.because(format!("cannot import {source}: {error:#}"));
    let blocks = text::blocks(&text::decode(&source.read()?).map_err(unreadable)?);
    let entries = args
        .servers
        .chosen(vendor::entries(blocks).map_err(unreadable)?)?;
    register::run(entries, &args.servers.settings, options).await
}
