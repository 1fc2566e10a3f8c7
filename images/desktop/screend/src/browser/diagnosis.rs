//! Asks the browser about itself, in a page that has no window and no origin.

use super::cdp::{Failure, Link, Owner};
use super::{Browser, link_to};
use botscreen_protocol::{Error, isolation::Diagnosis};
use serde_json::json;
use std::time::Duration;

/// The first WebGL context starts the GPU process.
const PATIENCE: Duration = Duration::from_secs(30);
const RENDERER: &str = "(() => {
    const gl = document.createElement('canvas').getContext('webgl');
    const names = gl?.getExtension('WEBGL_debug_renderer_info');
    return gl?.getParameter(names?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
})()";

impl Browser {
    /// Starts Chromium if need be. With no window and no client it soon ends again.
    pub async fn diagnose(&self) -> Result<Diagnosis, Error> {
        let browser = self.clone();
        // A task of its own, so that a caller who gives up leaves no launch half done.
        let asked = tokio::spawn(async move {
            let turn = browser.0.turn.lock().await;
            let hub = browser.ensure_running().await?;
            let mut link = link_to(&hub, Owner::Screend).await?;
            drop(turn);
            let version = link.browser("Browser.getVersion", json!({})).await?;
            let webgl_renderer = webgl_renderer(&mut link).await?;
            // The hidden page lasts as long as the link, so there is a renderer to look at.
            let sandbox = match browser.latest() {
                Some(instance) => instance.sandbox.await,
                None => None,
            };
            Ok(Diagnosis {
                browser: version["product"].as_str().unwrap_or_default().into(),
                browser_sandbox: sandbox.unwrap_or_default(),
                webgl_renderer,
            })
        });
        asked.await.map_err(Error::internal)?
    }
}

async fn webgl_renderer(link: &mut Link) -> Result<Option<String>, Failure> {
    let params = json!({"url": "about:blank", "hidden": true, "background": true});
    let page = link.browser("Target.createTarget", params).await?;
    let session = link
        .attach(page["targetId"].as_str().unwrap_or_default())
        .await?;
    let script = json!({"expression": RENDERER, "returnByValue": true});
    let answer = link.call_within(PATIENCE, &session, "Runtime.evaluate", script);
    let answer = answer.await?;
    match answer["result"]["description"].as_str() {
        Some(exception) => Err(Failure::Refused(exception.into())),
        None => Ok(answer["result"]["value"].as_str().map(Into::into)),
    }
}
