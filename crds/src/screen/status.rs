//! What the controller measured of a screen.

use super::{isolation::IsolationStatus, spec::BotScreen};
use crate::{Placement, RunAction};
use botscreen_protocol::{status::Help, timeline::Entry};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// The conditions' types.
pub mod condition {
    /// As the spec asks: a screen that is off on purpose is Ready.
    pub const READY: &str = "Ready";
    /// The desktop answers.
    pub const RUNNING: &str = "Running";
    /// A person must act. Present only while true.
    pub const STALLED: &str = "Stalled";
    /// On its way to what the spec asks. Present only while true.
    pub const RECONCILING: &str = "Reconciling";
}

/// The reasons that other programs act on. docs/troubleshooting.md lists them all.
pub mod reason {
    pub const HUMAN_HAS_CONTROL: &str = "HumanHasControl";
    pub const NODE_LOST: &str = "NodeLost";
    pub const RUN_POLICY: &str = "RunPolicy";
    pub const INSUFFICIENT_MEMORY: &str = "InsufficientMemory";
    pub const SHELL_CRASHED: &str = "ShellCrashed";
    pub const SHELL_FAILED: &str = "ShellFailed";
    pub const PLACEMENT_REFUSED: &str = "PlacementRefused";
}

/// What the controller measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BotScreenStatus {
    /// The generation of the spec that this status describes.
    #[serde(default = "never_observed")]
    pub observed_generation: i64,
    /// Running is said only when the desktop answers, and Blocked only when waiting cannot help:
    /// callers then fail at once, with the reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// Whether the screen is meant to be on. A pod that is lost meanwhile is replaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wanted: bool,
    /// sandbox: inside the sandbox's fence. gateway: outside it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// The desktop's pod, while there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_name: Option<String>,
    /// The UID of the pod that serves the screen. Absent for a pod on its way out.
    #[serde(default, rename = "podUID", skip_serializing_if = "Option::is_none")]
    pub pod_uid: Option<String>,
    /// The serving pod's address, as soon as it has one.
    #[serde(default, rename = "podIP", skip_serializing_if = "Option::is_none")]
    pub pod_ip: Option<String>,
    /// The UID of a pod that has been given up and is not yet gone.
    #[serde(
        default,
        rename = "retiredPodUID",
        skip_serializing_if = "Option::is_none"
    )]
    pub retired_pod_uid: Option<String>,
    /// The SHA-256 of BOTSCREEN_TOKEN, in hexadecimal. The gateway checks tokens by it, and so
    /// reads no Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bot_token_hash: Option<String>,
    /// The SHA-256 of the token in BOTSCREEN_CDP_URL, in hexadecimal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cdp_token_hash: Option<String>,
    /// Who has the screen. While the desktop is silent, its last word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<LeaseStatus>,
    /// How the desktop was found to be confined. A stopped screen keeps that of its last start,
    /// until its spec changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<IsolationStatus>,
    /// The bot's standing request for help.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "help_schema")]
    pub help: Option<Help>,
    /// The answer to the latest botscreen.dev/run-request annotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_request: Option<RunAnswer>,
    /// The id of the latest forced stop. It ends a lease even if the desktop did not answer then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forced_stop: Option<String>,
    /// The timeline's last 30 entries, from a stop until the desktop runs again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "timeline_schema")]
    pub timeline: Vec<Entry>,
    /// Ready, Reconciling and Running, and while it is true, Stalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

fn never_observed() -> i64 {
    -1
}

impl BotScreenStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|c| c.type_ == kind)
    }

    /// Its reason and message name what a starting or blocked screen waits for.
    pub fn ready(&self) -> Option<&Condition> {
        self.condition(condition::READY)
    }
}

impl BotScreen {
    /// `Stopped` until the controller has said otherwise.
    pub fn phase(&self) -> Phase {
        let phase = self.status.as_ref().and_then(|status| status.phase);
        phase.unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Stopped,
    Starting,
    Running,
    Stopping,
    Blocked,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeaseStatus {
    pub holder: LeaseHolder,
    /// The name of the person who took over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// When the person took over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LeaseHolder {
    #[default]
    Agent,
    Human,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunAnswer {
    /// The request's id.
    pub id: String,
    /// Absent if the request could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<RunAction>,
    pub outcome: RunOutcome,
    /// Why it was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunOutcome {
    Accepted,
    Refused,
}

fn help_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "required": ["reason", "since", "expires"],
        "properties": {
            "reason": {"type": "string"},
            "since": {"type": "string", "format": "date-time"},
            "expires": {"type": "string", "format": "date-time"}
        }
    })
}

fn timeline_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "items": {
            "type": "object",
            "required": ["id", "time", "kind", "actor", "summary"],
            "properties": {
                "id": {"type": "integer", "format": "int64"},
                "time": {"type": "string", "format": "date-time"},
                "kind": {"type": "string"},
                "actor": {"type": "string"},
                "summary": {"type": "string"}
            }
        }
    })
}

/// Shows an enum as it is written in a manifest.
macro_rules! display_as_written {
    ($($kind:ty),*) => {$(
        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
pub(crate) use display_as_written;
display_as_written!(Phase, LeaseHolder, Placement, RunAction);
display_as_written!(
    crate::RunPolicy,
    crate::Backend,
    crate::terminal::PullPolicy
);
