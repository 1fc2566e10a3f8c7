//! `kubectl botscreen`: screens and package servers from the command line.
//!
//! ```text
//! args ─> verbs ─┬─> cluster ─> API server: resources, logs, volumes, tokens, commands in pods
//!                ├─> gateway ─> its URL, its Service, or a port-forward of our own ─> a screen
//!                ├─> vendor ──> a pasted command or a client's settings, read into resources
//!                └─> output ──> results on stdout, words on stderr
//! ```
//!
//! Each verb is one module of [`verbs`]. It ends with a [`failure::Failure`] to pick the exit code.

mod args;
mod cluster;
mod complete;
mod failure;
mod gateway;
mod listing;
mod name;
mod output;
mod report;
mod terminal;
mod vendor;
mod verbs;

use clap::Parser;

#[tokio::main(worker_threads = 2)]
async fn main() {
    // This fails only if a provider is installed already.
    #[expect(
        deprecated,
        reason = "the other provider, AWS-LC, is minutes of C to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let outcome = match complete::requested_words() {
        Some(words) => complete::run(words).await,
        None => {
            let cli = args::Cli::parse();
            cli.verb.run(&cli.options).await
        }
    };
    // Returning would wait for whatever the runtime still has in flight.
    std::process::exit(outcome.map_or_else(|error| failure::report(&error), |()| 0));
}
