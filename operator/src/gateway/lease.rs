//! Taking over, handing back and watching. screend owns the lease; this says who is asking.

use super::{
    auth::Permit,
    desk::{Desk, IfStopped},
    reply::{Force, JsonBody, Params, Reply},
    run::STATUS_LAG,
    screens::Snapshot,
    tunnel, view,
    wake::Cause,
};
use crate::pods::Call;
use axum::{Json, extract::Request};
use botscreen_protocol::{
    Code,
    gateway::{Access, Screen},
    limits,
    status::{DesktopStatus, HandBack},
};
use http::Method;

pub async fn take_over(
    permit: Permit,
    Params(Force { force }): Params<Force>,
) -> Reply<Json<Screen>> {
    let desk = Desk::new(
        &permit,
        permit.person(Access::Control)?,
        IfStopped::Wake(Cause::Start),
    );
    let desktop = desk
        .json(&Call::new(Method::POST, format!("/lease?force={force}")))
        .await?;
    Ok(recorded(&permit, desktop).await)
}

pub async fn hand_back(
    permit: Permit,
    Params(Force { force }): Params<Force>,
    JsonBody(hand_back): JsonBody<HandBack>,
) -> Reply<Json<Screen>> {
    let desk = Desk::new(&permit, permit.person(Access::Control)?, IfStopped::Refuse);
    limits::check_chars(
        "note",
        hand_back.note.as_deref().unwrap_or_default(),
        limits::NOTE_CHARS,
    )?;
    let call = Call::new(Method::DELETE, format!("/lease?force={force}")).json(&hand_back);
    let desktop = desk.json(&call).await.map_err(|mut error| {
        if error.code == Code::NotRunning {
            error.message = "the screen is not running, so there is nothing to hand back".into();
        }
        error
    })?;
    Ok(recorded(&permit, desktop).await)
}

/// Waits for the controller, whose disruption budget is what makes a node drain respect the lease.
async fn recorded(permit: &Permit, desktop: DesktopStatus) -> Json<Screen> {
    let shown = |now: &Snapshot| now.is_recorded_as_held() == desktop.holder.is_some();
    permit.screen.until(STATUS_LAG, shown).await;
    Json(view::with(permit, Some(desktop)))
}

pub async fn rfb(permit: Permit, request: Request) -> Reply {
    let desk = Desk::new(&permit, permit.person(Access::View)?, IfStopped::Refuse);
    Ok(tunnel::open(&permit, &desk, "/rfb", request).await?)
}
