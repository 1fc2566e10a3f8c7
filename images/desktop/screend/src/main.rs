//! screend: supervises one desktop and owns its lease.
//!
//! ```text
//! operator ── mTLS ──> server ──> api ──> handover ──> control (lease, clock, status) ──> profile volume
//!                                  │                      │ passes
//!                                  ├──> actions ──> display ── X ──> Xvnc <── session (supervisor)
//!                                  ├──> rfb ─────────────── RFB ──────┘
//!                                  ├──> browser ── CDP ──> Chromium <── dock (`screend browser`)
//!                                  └──> files ──> workspace volume
//! ```

mod actions;
mod api;
mod app;
mod browser;
mod control;
mod display;
mod dock;
mod files;
mod handover;
mod isolation;
mod paths;
mod process;
mod rfb;
mod session;
mod timeline;
mod volume;

use anyhow::Context;
use app::App;
use botscreen_protocol::{
    screend::{LINGER, PORT},
    settings::{SETTINGS_VARIABLE, Settings},
    status::{DesktopState, StopReason},
};
use botscreen_supervise::server;
use clap::Parser;
use paths::Paths;
use session::{Address, Session};
use std::path::PathBuf;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// Supervises a BotScreen desktop and owns its lease
#[derive(Parser)]
#[command(version, subcommand_negates_reqs = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The screen's settings, as JSON
    #[arg(long, env = SETTINGS_VARIABLE, required = true, hide_env_values = true)]
    settings: Option<String>,
    #[arg(long, default_value_t = PORT)]
    port: u16,
    #[command(flatten)]
    paths: Paths,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Shows this desktop's browser
    Browser {
        /// An address or a file to open in a new tab
        target: Option<String>,
        #[arg(long, env = dock::SOCKET_VARIABLE)]
        socket: Option<PathBuf>,
    },
    /// Tries the gateway's port, and tells by its exit code what came of it
    #[command(hide = true)]
    Probe { host: String, port: u16 },
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    if let Some(Command::Probe { host, port }) = &arguments.command {
        std::process::exit(isolation::probe::exit_code(host, *port));
    }
    if let Some(Command::Browser { target, socket }) = arguments.command {
        return dock::ask(&socket.unwrap_or(arguments.paths.dock_socket()), target);
    }
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into());
    let logs = tracing_subscriber::fmt().json().flatten_event(true);
    logs.with_env_filter(filter)
        .with_writer(std::io::stderr)
        .init();
    let settings = serde_json::from_str(&arguments.settings.unwrap_or_default())
        .with_context(|| format!("{SETTINGS_VARIABLE} is not valid"))?;
    // A large node must not cost every screen a thread for each of its cores.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(run(settings, arguments.paths, arguments.port));
    runtime.shutdown_background();
    result
}

async fn run(settings: Settings, paths: Paths, port: u16) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // First, so that a caller who wakes the screen is already waiting when it is drawn.
    let server = server::TlsServer::bind(port, &paths.tls).await?;
    paths.prepare_volumes()?;
    let records = paths.records();
    let _profile = tokio::select! {
        claimed = volume::claim(&records, volume::FORMER_DESKTOP) => claimed?,
        _ = terminate.recv() => return Ok(()),
    };
    (paths.reset_runtime()).with_context(|| format!("cannot make {}", paths.runtime.display()))?;
    session::write_settings(&paths).context("cannot write the desktop's settings")?;
    let address = Address::claim(&paths.x_authority())?;
    let environment = session::environment(&settings, &paths, &address);
    let children = process::Children::start(environment, paths.workspace.clone())?;
    let dock = tokio::net::UnixListener::bind(paths.dock_socket())?;

    let app = App::new(settings, paths, children);
    tokio::spawn(server.serve(api::router(app.clone())));
    tokio::spawn(dock::serve(app.clone(), dock));
    tokio::spawn(handover::keep_time(app.clone()));
    tokio::spawn(volume::watch(app.clone()));
    tokio::spawn(isolation::complete(app.clone()));
    let mut session = Session::new(app.clone(), address);
    let mut status = app.control.watch_status();
    let lingered = async {
        let _ = status.wait_for(|s| s.state == DesktopState::Stopping).await;
        tokio::time::sleep(LINGER).await;
    };
    tokio::select! {
        () = session.supervise() => {}
        () = lingered => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    let stopped = handover::stop(app, StopReason::Terminated).await;
    session.end().await;
    Ok(stopped?)
}

/// Property tests try the same cases at every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
