//! screend: supervises one desktop and owns its lease.
#![allow(dead_code, unused_imports)]

mod api;
mod app;
mod browser;
mod control;
mod files;
mod paths;
mod process;
mod timeline;

fn main() {}
