//! The plan's tests: a table of cases, and random lives of a screen.

mod cases;
mod lives;
mod relays;
mod world;
