//! The routes of [`botscreen_protocol::screend`].

mod error;
mod extract;

pub use error::{ApiError, ApiResult};
pub use extract::{Body, Params, Who};

use crate::{app::App, browser, files};
use axum::Router;
use std::sync::Arc;

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .merge(browser::routes())
        .merge(files::routes())
        .with_state(app)
}
