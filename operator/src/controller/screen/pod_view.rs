//! What a pod's status comes to, for a screen.

use super::pod::{PLACEMENT_LABEL, REVISION_ANNOTATION};
pub use crate::controller::pod_state::PodState;
use crate::controller::{
    children::{Owner, includes},
    pod_state::{self, Program},
};
use botscreen_crds::{Placement, names};
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::ObjectMeta};
use std::net::IpAddr;

const DESKTOP: Program = Program {
    container: names::DESKTOP_CONTAINER,
    noun: "desktop",
    crashed: "DesktopCrashed",
};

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
            state: pod_state::state(pod, owner, &DESKTOP),
        }
    }
}
