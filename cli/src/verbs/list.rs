//! `list` reads resources alone, so it needs no gateway and wakes nothing.

use crate::{
    args::Options,
    cluster::Cluster,
    output::{self, Data, Format},
    report::{self, Report},
};
use anyhow::Result;
use botscreen_crds::BotScreen;
use kube::{Api, api::ListParams, core::DeserializeGuard};
use serde::Serialize;

#[derive(clap::Args)]
pub struct Args {
    /// List the screens of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only screens whose labels match, such as team=sales
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Leave out the row of titles
    #[arg(long)]
    no_headers: bool,
}

#[derive(Serialize)]
struct Listing {
    screens: Vec<Report>,
}

pub async fn run(args: Args, options: &Options) -> Result<()> {
    let cluster = Cluster::connect(&options.cluster).await?;
    let screens = fetch(&cluster, &args).await?;
    match options.output {
        Some(Format::Json) => Data::Json.print(&Listing { screens }),
        Some(Format::Yaml) => Data::Yaml.print(&Listing { screens }),
        Some(Format::Name) => screens
            .iter()
            .try_for_each(|screen| output::line(screen.qualified_name())),
        _ if screens.is_empty() => {
            output::say(match args.all_namespaces {
                true => "No screens found.".into(),
                false => format!("No screens found in namespace {}.", cluster.namespace),
            });
            Ok(())
        }
        format => {
            let table = report::rows(&screens, args.all_namespaces, format.is_some());
            let mut lines = table.lines().skip(args.no_headers.into());
            lines.try_for_each(output::line)
        }
    }
}

async fn fetch(cluster: &Cluster, args: &Args) -> Result<Vec<Report>> {
    // One screen that this release cannot read must not hide the others.
    let api: Api<DeserializeGuard<BotScreen>> = match args.all_namespaces {
        true => Api::all(cluster.client.clone()),
        false => cluster.api(),
    };
    let params = ListParams {
        label_selector: args.selector.clone(),
        ..Default::default()
    };
    let mut reports = Vec::new();
    for screen in cluster.call("list screens", api.list(&params)).await? {
        match screen.0 {
            Ok(screen) => reports.push(Report::from(&screen)),
            Err(invalid) => {
                let name = invalid.metadata.name.unwrap_or_default();
                output::say(format!(
                    "warning: cannot read screen {name}: {}",
                    invalid.error
                ));
            }
        }
    }
    Ok(reports)
}
