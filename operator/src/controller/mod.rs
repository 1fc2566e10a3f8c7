//! The controller: it turns resources into pods, volumes and policies, and reports what it measures.
//!
//! ```text
//! watches, the pods' long polls ─> observe ─> plan (pure) ─> apply ─> one status write ─> Events
//!                                                ^─── answers ─┘
//! ```
//!
//! The modules beside `screen` and `server` know no particular kind.

mod authority;
mod children;
mod credentials;
mod events;
mod follow;
mod metrics;
mod network;
mod outcome;
mod pod_state;
mod retry;
mod screen;
mod server;
mod status;
mod volumes;
mod workload;

use crate::{identity, pods::Pods, telemetry};
use anyhow::Context;
use botscreen_crds::BotScreen;
use kube::{Api, api::ListParams};
use std::net::IpAddr;

/// The name under which the controller owns fields and reports Events.
const MANAGER: &str = "botscreen-controller";

#[derive(clap::Args, Clone, Debug)]
pub struct Args {
    /// The operator's own namespace
    #[arg(long, env = "POD_NAMESPACE")]
    namespace: String,
    /// The gateway's address inside the cluster
    #[arg(long, env = "BOTSCREEN_GATEWAY_URL")]
    gateway_url: String,
    /// The image of a screen that names none
    #[arg(long, env = "BOTSCREEN_DESKTOP_IMAGE")]
    desktop_image: String,
    /// The pull policy of that image
    #[arg(long, env = "BOTSCREEN_PULL_POLICY", default_value = "IfNotPresent")]
    pull_policy: String,
    /// Secrets for pulling that image, looked for in each screen's namespace
    #[arg(long, env = "BOTSCREEN_PULL_SECRETS", value_delimiter = ',')]
    pull_secrets: Vec<String>,
    /// Whether open pods and RuntimeClass overrides are allowed
    #[arg(long, env = "BOTSCREEN_ALLOW_UNSANDBOXED", default_value_t = true, action = clap::ArgAction::Set)]
    allow_unsandboxed: bool,
    /// The RuntimeClass of sandbox pods
    #[arg(long, env = "BOTSCREEN_SANDBOX_RUNTIME_CLASS")]
    sandbox_runtime_class: Option<String>,
    /// The DNS servers that a sandbox may reach [default: those of /etc/resolv.conf]
    #[arg(long, env = "BOTSCREEN_NAME_SERVERS", value_delimiter = ',')]
    name_servers: Vec<IpAddr>,
    #[command(flatten)]
    packages: server::Packages,
}

pub async fn run(mut args: Args) -> anyhow::Result<()> {
    let readiness = telemetry::serve().await?;
    let client = kube::Client::try_default().await?;
    Api::<BotScreen>::all(client.clone())
        .list_metadata(&ListParams::default().limit(1))
        .await
        .context("cannot list BotScreens; is their CustomResourceDefinition installed?")?;
    if args.name_servers.is_empty() {
        let resolver = tokio::fs::read_to_string("/etc/resolv.conf").await;
        args.name_servers = network::name_servers(&resolver.unwrap_or_default());
    }
    let authority = authority::establish(&client, &args.namespace).await?;
    let pods = Pods::new(identity::follow(client.clone(), &args.namespace).await?);
    readiness.set(true);
    tracing::info!("the controller has started");
    tokio::join!(
        server::run(
            client.clone(),
            args.clone(),
            authority.clone(),
            pods.clone()
        ),
        screen::run(client, args, authority, pods)
    );
    Ok(())
}

#[cfg(test)]
impl Args {
    fn example() -> Self {
        Self {
            namespace: "botscreen-system".into(),
            gateway_url: "http://gateway".into(),
            desktop_image: "desktop:1".into(),
            pull_policy: "IfNotPresent".into(),
            pull_secrets: Vec::new(),
            allow_unsandboxed: true,
            sandbox_runtime_class: None,
            name_servers: Vec::new(),
            packages: server::Packages::example(),
        }
    }
}
