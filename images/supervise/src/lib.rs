//! What screend and the runner both need as PID 1 of a pod.
//!
//! ```text
//! operator ── mTLS ──> server ──> the program's routes
//! the program ──> reaper ──> children, and their orphans
//! ```

pub mod reaper;
pub mod server;
