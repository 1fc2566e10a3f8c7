//! `purge` deletes what `whenDeleted: Retain` kept: a screen's logins and files.

use crate::{
    args::Options,
    cluster::Cluster,
    failure::Kind,
    name::ScreenName,
    output::{self, Data, Format, table},
};
use anyhow::{Result, bail};
use botscreen_crds::{BotScreen, names};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim as Claim, Pod};
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Preconditions},
};
use serde_json::json;
use std::{
    io::{IsTerminal, stdin},
    time::Duration,
};
use tokio::time::{Instant, sleep};

/// A claim goes only after the deleted screen's pod has.
const DELETION_WAIT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    screen: ScreenName,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Only say what would be deleted
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, options: &Options) -> Result<()> {
    let format = Data::chosen(options.output.filter(|format| *format != Format::Name))?;
    let name = &args.screen.name;
    let cluster = Cluster::connect(&options.cluster).await?;
    let claims = kept_claims(&cluster, name).await?;
    check_unused(&cluster, name, &claims).await?;
    if claims.is_empty() {
        return Err(Kind::NotFound.because(format!(
            "no screen \"{name}\" has left volumes in namespace {}",
            cluster.namespace
        )));
    }
    if !args.dry_run {
        if !args.yes {
            confirm(&cluster, name, &claims)?;
            // The question may have stood for a long time.
            check_unused(&cluster, name, &claims).await?;
        }
        delete(&cluster, name, &claims).await?;
    }

    let claims: Vec<String> = claims.iter().map(ResourceExt::name_any).collect();
    if let Some(format) = format {
        return format.print(&json!({"claims": claims, "deleted": !args.dry_run}));
    }
    let fate = match options.output {
        Some(_) => "",
        None if args.dry_run => " would be deleted",
        None => " deleted",
    };
    let line = |claim| output::line(format!("persistentvolumeclaim/{claim}{fate}"));
    claims.iter().try_for_each(line)
}

/// Both the labels and the name must be the controller's: a copy of a claim keeps the labels, and
/// a user's own claim may have the name.
async fn kept_claims(cluster: &Cluster, screen: &str) -> Result<Vec<Claim>> {
    let ours = [names::PROFILE, names::WORKSPACE].map(|volume| names::child_name(screen, volume));
    let params = ListParams::default().labels(&names::volume_selector(screen));
    let api = cluster.api::<Claim>();
    let mut claims = cluster.call("list volumes", api.list(&params)).await?.items;
    claims.retain(|claim| ours.contains(&claim.name_any()));
    Ok(claims)
}

async fn check_unused(cluster: &Cluster, name: &str, claims: &[Claim]) -> Result<()> {
    let (screens, pods) = (cluster.api::<BotScreen>(), cluster.api::<Pod>());
    let all = ListParams::default();
    let screens = cluster.call("list screens", screens.list(&all)).await?;
    if screens.iter().any(|screen| screen.name_any() == name) {
        return Err(Kind::Refused.because(format!(
            "screen {name} still exists\nDelete it first: kubectl delete botscreen {name} -n {}",
            cluster.namespace
        )));
    }
    let doing = "check that no pod uses the volumes";
    let pods = cluster.call(doing, pods.list(&all)).await?;
    for claim in claims.iter().map(ResourceExt::name_any) {
        let screen = screens.iter().find(|screen| refers_to(screen, &claim));
        let pod = pods
            .iter()
            .find(|pod| mounts(pod, &claim) && !belongs_to(pod, name));
        let screen = screen.map(|screen| format!("screen {}", screen.name_any()));
        if let Some(user) = screen.or(pod.map(|pod| format!("pod {}", pod.name_any()))) {
            let message = format!("{user} uses {claim}, so nothing was deleted");
            return Err(Kind::Refused.because(message));
        }
    }
    Ok(())
}

fn refers_to(screen: &BotScreen, claim: &str) -> bool {
    let volumes = [&screen.spec.profile, &screen.spec.workspace];
    volumes
        .iter()
        .any(|v| v.existing_claim_name.as_deref() == Some(claim))
}

fn mounts(pod: &Pod, claim: &str) -> bool {
    let volumes = pod.spec.iter().flat_map(|spec| &spec.volumes).flatten();
    let mut claims = volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref());
    claims.any(|source| source.claim_name == claim)
}

/// The deleted screen's own pod may still be on its way out.
fn belongs_to(pod: &Pod, screen: &str) -> bool {
    pod.labels().get(names::SCREEN_LABEL) == Some(&names::label_value(screen))
}

fn confirm(cluster: &Cluster, name: &str, claims: &[Claim]) -> Result<()> {
    if !stdin().is_terminal() {
        return Err(Kind::Usage.because("there is no terminal to ask on: give -y to purge"));
    }
    let row = |claim: &Claim| {
        let capacity = claim.status.as_ref().and_then(|s| s.capacity.as_ref());
        let size = capacity.and_then(|capacity| capacity.get("storage"));
        let size = size.map(|size| size.0.clone()).unwrap_or_default();
        vec![format!("  {}", claim.name_any()), size]
    };
    output::say(format!(
        "This deletes the logins and files of {}/{name} for good:\n{}\nGo on? [y/N]",
        cluster.namespace,
        table::columns(&claims.iter().map(row).collect::<Vec<_>>())
    ));
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("nothing was deleted");
    }
    Ok(())
}

/// Returns once they are gone, so that a new screen of that name starts afresh.
async fn delete(cluster: &Cluster, name: &str, claims: &[Claim]) -> Result<()> {
    let api = cluster.api::<Claim>();
    for claim in claims {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: claim.uid(),
            resource_version: None,
        });
        let claim = claim.name_any();
        let doing = format!("delete {claim}");
        match cluster.call(&doing, api.delete(&claim, &params)).await {
            Err(error) if Kind::of(&error) != Kind::NotFound => return Err(error),
            _ => {}
        }
    }
    let deadline = Instant::now() + DELETION_WAIT;
    loop {
        let mut left = kept_claims(cluster, name).await?.into_iter();
        match left.find(|left| claims.iter().any(|claim| claim.uid() == left.uid())) {
            None => return Ok(()),
            Some(_) if Instant::now() < deadline => sleep(Duration::from_millis(250)).await,
            Some(left) => {
                return Err(Kind::Unavailable.because(format!(
                    "{} is marked for deletion, but still held by: {}",
                    left.name_any(),
                    left.finalizers().join(", ")
                )));
            }
        }
    }
}
