//! The controller's metrics. No label holds an object's name.

use prometheus::{HistogramVec, register_histogram_vec};
use std::{sync::LazyLock, time::Duration};

static RECONCILES: LazyLock<HistogramVec> = LazyLock::new(|| {
    register_histogram_vec!(
        "botscreen_reconcile_duration_seconds",
        "How long reconciles took",
        &["kind", "result"]
    )
    .expect("registered once")
});

pub fn reconciled(kind: &str, succeeded: bool, took: Duration) {
    let result = if succeeded { "ok" } else { "error" };
    RECONCILES
        .with_label_values(&[kind, result])
        .observe(took.as_secs_f64());
}
