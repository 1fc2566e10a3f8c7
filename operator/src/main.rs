//! BotScreen's operator: one binary, whose subcommands never import each other.
//!
//! ```text
//! bots, people ──> gateway ──── pods (mTLS) ────> screend, a runner, or a relay and then screend
//!                     │ run-request                  ^
//!                     v                              │ pods (mTLS)
//!                 API server <──── controller ───────┘
//!                     │               │ writes
//!                     └─ identity <───┘
//! ```

mod budget;
mod controller;
mod fence;
mod gateway;
mod identity;
mod pods;
mod relay;
mod telemetry;
mod watch;

use clap::Parser;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Turns BotScreen resources into pods, volumes and policies
    Controller(controller::Args),
    /// Serves bots, people and the console
    Gateway(gateway::Args),
    /// Stands in a screen's pod for a desktop in a Docker, SSH or Singularity sandbox
    Relay(relay::Args),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    #[expect(
        deprecated,
        reason = "the other provider, AWS-LC, is minutes of C to build"
    )]
    rustls::crypto::ring::default_provider()
        .install_default()
        .expect("no other provider is installed before this");
    let command = Command::parse();
    telemetry::init_logs();
    match command {
        Command::Controller(args) => controller::run(args).await,
        Command::Gateway(args) => gateway::run(args).await,
        Command::Relay(args) => relay::run(args).await,
    }
}
