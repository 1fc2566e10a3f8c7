//! The BotScreen kind. Comments on its fields are what `kubectl explain` prints.

pub mod isolation;
pub mod spec;
pub mod status;
