//! `server list` reads resources alone, and starts nothing.

use super::{
    fetch,
    report::{self, Report},
};
use crate::{
    args::Options,
    cluster::Cluster,
    name,
    output::{self, Data, Format},
};
use anyhow::Result;
use botscreen_crds::PackageServer;
use kube::{Api, api::ListParams, core::DeserializeGuard};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// Only this server
    #[arg(value_name = "NAME", value_parser = name::server, conflicts_with_all = ["all_namespaces", "selector"])]
    server_name: Option<String>,
    /// Only this screen's servers
    #[arg(long = "screen", value_name = "SCREEN", value_parser = name::screen)]
    screen_ref: Option<String>,
    /// List the servers of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only servers whose labels match, such as botscreen.dev/registered-by=bot
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Leave out the row of titles
    #[arg(long)]
    no_headers: bool,
}

pub async fn run(args: Args, options: &Options) -> Result<()> {
    let cluster = Cluster::connect(&options.cluster).await?;
    let mut servers = match &args.server_name {
        Some(name) => vec![Report::from(&fetch(&cluster, name).await?)],
        None => all(&cluster, &args).await?,
    };
    servers.retain(|server| args.screen_ref.is_none() || server.screen == args.screen_ref);
    match options.output {
        Some(Format::Json) => Data::Json.print(&json!({"servers": servers})),
        Some(Format::Yaml) => Data::Yaml.print(&json!({"servers": servers})),
        Some(Format::Name) => servers
            .iter()
            .try_for_each(|server| output::line(server.qualified_name())),
        _ if servers.is_empty() => {
            output::say(match args.all_namespaces {
                true => "No servers found.".into(),
                false => format!("No servers found in namespace {}.", cluster.namespace),
            });
            Ok(())
        }
        format => {
            let table = report::rows(&servers, args.all_namespaces, format.is_some());
            table
                .lines()
                .skip(args.no_headers.into())
                .try_for_each(output::line)
        }
    }
}

async fn all(cluster: &Cluster, args: &Args) -> Result<Vec<Report>> {
    // One server that this release cannot read must not hide the others.
    let api: Api<DeserializeGuard<PackageServer>> = match args.all_namespaces {
        true => Api::all(cluster.client.clone()),
        false => cluster.api(),
    };
    let params = ListParams {
        label_selector: args.selector.clone(),
        ..Default::default()
    };
    let mut reports = Vec::new();
    for server in cluster.call("list servers", api.list(&params)).await? {
        match server.0 {
            Ok(server) => reports.push(Report::from(&server)),
            Err(invalid) => {
                let name = invalid.metadata.name.unwrap_or_default();
                output::say(format!(
                    "warning: cannot read server {name}: {}",
                    invalid.error
                ));
            }
        }
    }
    Ok(reports)
}
