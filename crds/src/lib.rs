//! BotScreen's custom resources, their validation and the placement table.
//!
//! ```text
//! screen, pod, egress, units ── manifest ──> the chart's CRD ──> the API server validates
//! BotScreen ── placement, run_request, names ──> controller, gateway, CLI
//! ```
//!
//! Nothing here does I/O.

pub mod egress;
pub mod manifest;
pub mod names;
pub mod placement;
pub mod pod;
pub mod run_request;
pub mod screen;
pub mod units;

pub use placement::{Placement, PlacementRefused, Site};
pub use run_request::{RUN_REQUEST_ANNOTATION, RunAction, RunRequest};
pub use screen::spec::*;
pub use screen::status::*;
pub use units::Geometry;
