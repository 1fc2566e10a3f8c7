//! The one Chromium, shared by the dock and every CDP client.

use crate::{app::App, control::RunningFlag, paths::Paths, process::Children};
use axum::Router;
use botscreen_protocol::{Code, Error, settings::Settings};
use std::sync::Arc;

pub struct Context {
    pub settings: Settings,
    pub paths: Paths,
    pub children: Children,
    pub running: RunningFlag,
}

pub struct Browser {}

impl Browser {
    pub fn new(_context: Context) -> Self {
        Self {}
    }

    pub async fn detach_bots(&self) {}

    pub async fn flush_logins(&self) {}

    pub async fn close(&self) {}

    pub async fn open_from_dock(&self, _url: Option<String>) -> Result<(), Error> {
        Err(Error::new(Code::Unavailable, "there is no browser"))
    }
}

pub fn routes() -> Router<Arc<App>> {
    Router::new()
}
