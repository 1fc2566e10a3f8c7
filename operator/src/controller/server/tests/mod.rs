//! The plan, run against a small model of a cluster.

mod cases;
mod pods;
mod world;
