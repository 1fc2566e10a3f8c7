//! What a pod's status comes to, for a screen.

use super::pod::{PLACEMENT_LABEL, REVISION_ANNOTATION};
use crate::controller::{
    children::{Owner, Ownership, includes},
    outcome::Cause,
};
use botscreen_crds::{Placement, names};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use kube::{ResourceExt, api::ObjectMeta};
use std::net::IpAddr;

#[derive(Clone, Debug)]
pub struct PodView {
    pub name: String,
    pub uid: String,
    pub ip: Option<IpAddr>,
    pub node: String,
    pub placement: Placement,
    /// Made from the spec as it is now.
    pub current: bool,
    /// It is current, and a label of ours has been changed by hand.
    pub mislabelled: bool,
    pub state: PodState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PodState {
    /// With the scheduler's word, once it has found no node.
    Unscheduled(Option<String>),
    Creating,
    /// The kubelet keeps trying, and may yet succeed.
    Failing(Cause),
    /// Trying again cannot help.
    Broken(Cause),
    Started {
        since: Timestamp,
        node_ready: bool,
    },
    /// screend stopped of its own accord, and nobody was there to hear why.
    Finished,
    /// Evicted, or ended by its node.
    Lost(String),
    /// It belongs to an earlier screen of this name.
    Inherited,
    Deleting {
        deadline: Timestamp,
    },
}

impl PodView {
    /// `desired` is the metadata that a new pod would get, if the screen can run.
    pub fn new(pod: &Pod, owner: &Owner, desired: Option<&ObjectMeta>) -> Self {
        let revision =
            |meta: &ObjectMeta| meta.annotations.as_ref()?.get(REVISION_ANNOTATION).cloned();
        let current = desired.filter(|desired| revision(desired) == revision(&pod.metadata));
        let labels = current.and_then(|desired| desired.labels.as_ref());
        let placement = labels.unwrap_or(pod.labels()).get(PLACEMENT_LABEL);
        Self {
            name: pod.name_any(),
            uid: pod.uid().unwrap_or_default(),
            ip: pod
                .status
                .as_ref()
                .and_then(|status| status.pod_ip.as_ref()?.parse().ok()),
            node: pod
                .spec
                .as_ref()
                .and_then(|spec| spec.node_name.clone())
                .unwrap_or_default(),
            placement: match placement == Some(&Placement::Gateway.to_string()) {
                true => Placement::Gateway,
                false => Placement::Sandbox,
            },
            current: current.is_some(),
            mislabelled: labels.is_some_and(|labels| !includes(pod.labels(), labels)),
            state: state(pod, owner),
        }
    }
}

fn state(pod: &Pod, owner: &Owner) -> PodState {
    if let Some(deadline) = &pod.metadata.deletion_timestamp {
        return PodState::Deleting {
            deadline: deadline.0,
        };
    }
    if owner.ownership(pod) != Ownership::Owned {
        return PodState::Inherited;
    }
    let status = pod.status.clone().unwrap_or_default();
    let condition = |kind: &str, value: &str| -> Option<&PodCondition> {
        status
            .conditions
            .iter()
            .flatten()
            .find(|c| c.type_ == kind && c.status == value)
    };
    let disruption = condition("DisruptionTarget", "True");
    match status.phase.as_deref() {
        Some("Succeeded") if disruption.is_none() => return PodState::Finished,
        Some("Succeeded" | "Failed") => {
            let why = status
                .message
                .clone()
                .or_else(|| disruption?.message.clone());
            return PodState::Lost(why.unwrap_or_else(|| "its node ended it".into()));
        }
        _ => {}
    }
    if pod
        .spec
        .as_ref()
        .is_none_or(|spec| spec.node_name.is_none())
    {
        return PodState::Unscheduled(
            condition("PodScheduled", "False").and_then(|c| c.message.clone()),
        );
    }
    let mut containers = status.container_statuses.iter().flatten();
    let Some(container) = containers.find(|c| c.name == names::DESKTOP_CONTAINER) else {
        return PodState::Creating;
    };
    match container
        .state
        .as_ref()
        .and_then(|state| state.running.as_ref())
    {
        Some(running) => PodState::Started {
            since: running
                .started_at
                .as_ref()
                .map_or(Timestamp::UNIX_EPOCH, |time| time.0),
            // For a lost node, the pod is marked not ready while its containers' last word stays.
            node_ready: condition("Ready", "False").is_none()
                || condition("ContainersReady", "True").is_none(),
        },
        None => not_running(&pod.name_any(), container),
    }
}

fn not_running(pod: &str, container: &ContainerStatus) -> PodState {
    let state = container.state.clone().unwrap_or_default();
    let waiting = state.waiting.unwrap_or_default();
    let detail = waiting.message.unwrap_or_default();
    let pull = || {
        Cause::new(
            "ImagePullFailed",
            format!("image {} cannot be pulled: {detail}", container.image),
        )
    };
    match waiting.reason.as_deref() {
        Some("InvalidImageName" | "ErrImageNeverPull") => return PodState::Broken(pull()),
        Some("ErrImagePull" | "ImagePullBackOff" | "RegistryUnavailable" | "ImageInspectError") => {
            return PodState::Failing(pull());
        }
        Some("CreateContainerConfigError" | "CreateContainerError" | "RunContainerError") => {
            let message = format!("the desktop's container cannot be started: {detail}");
            return PodState::Failing(Cause::new("ContainerFailed", message));
        }
        _ => {}
    }
    let ended = state
        .terminated
        .or_else(|| container.last_state.clone()?.terminated);
    match ended.filter(|ended| ended.exit_code != 0) {
        // Its last words stay in the log: they come from the sandbox, and could hold anything.
        Some(ended) => PodState::Failing(Cause::new(
            "DesktopCrashed",
            format!(
                "the desktop exited with code {} ({}); see `kubectl logs --previous {pod}`",
                ended.exit_code,
                ended.reason.unwrap_or_default()
            ),
        )),
        None => PodState::Creating,
    }
}
