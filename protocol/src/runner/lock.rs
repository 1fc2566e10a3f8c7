//! The stored form of a pin.

use super::Registry;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// A package's whole tree, with hashes and without any registry's address. People keep it in git.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    /// [`Lock::FORMAT`].
    pub format: u32,
    pub registry: Registry,
    pub package: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extras: Vec<String>,
    pub version: String,
    /// npm: the entries of package-lock.json, by path, each with its `integrity`.
    /// PyPI: `name==version` to its `hashes`. The runner checks them at each install.
    pub packages: BTreeMap<String, Value>,
}

impl Lock {
    pub const FORMAT: u32 = 1;

    pub fn parse(text: &str) -> Result<Self, String> {
        let unreadable = |error| format!("the lock cannot be read: {error}");
        let value: Value = serde_json::from_str(text).map_err(unreadable)?;
        match value["format"].as_u64() {
            Some(format) if format > Self::FORMAT.into() => Err(format!(
                "the lock has format {format}, which needs a later release of BotScreen"
            )),
            _ => serde_json::from_value(value).map_err(unreadable),
        }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("a lock is plain data") + "\n"
    }

    pub fn digest(&self) -> String {
        digest(serde_json::to_value(self).expect("a lock is plain data"))
    }
}

/// `sha256:` and 64 hex digits, whatever the layout and the order of keys.
pub fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    let hash = ring::digest::digest(&ring::digest::SHA256, value.to_string().as_bytes());
    let hex = hash.as_ref().iter().map(|byte| format!("{byte:02x}"));
    format!("sha256:{}", hex.collect::<String>())
}
