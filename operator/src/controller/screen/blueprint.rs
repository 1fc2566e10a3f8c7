//! What a spec comes to in this installation, or why it cannot run here.

use crate::controller::{Args, outcome::Cause};
use botscreen_crds::{BotScreen, Placement, Site, Volume, names, reason};
use botscreen_protocol::settings::Settings;
use kube::ResourceExt;
use serde_json::json;

#[derive(Clone, Debug)]
pub struct Blueprint {
    pub placement: Placement,
    pub settings: Settings,
    pub runtime_class: Option<String>,
    pub profile_claim: String,
    pub workspace_claim: String,
    /// Differs when the spec asks for another pod. It is made of the spec alone, so neither a new
    /// release nor a new default image restarts a screen.
    pub revision: String,
}

impl Blueprint {
    pub fn new(screen: &BotScreen, args: &Args) -> Result<Self, Cause> {
        let spec = &screen.spec;
        let site = spec
            .site()
            .map_err(|refused| Cause::new(reason::PLACEMENT_REFUSED, refused.to_string()))?;
        let overridden = spec.pod.runtime_class_name.clone();
        let runtime_class = match site {
            Site::Remote(backend) => {
                let message = format!(
                    "this release cannot start a desktop in a {backend} sandbox; set `placement: gateway` to run it in this cluster"
                );
                return Err(Cause::new("BackendUnavailable", message));
            }
            Site::OpenPod if !args.allow_unsandboxed => {
                return Err(unsandboxed(
                    "`placement: gateway` and `terminal.backend: local`",
                ));
            }
            Site::OpenPod => overridden,
            Site::SandboxPod => overridden.or_else(|| args.sandbox_runtime_class.clone()),
        };
        if !args.allow_unsandboxed && runtime_class != args.sandbox_runtime_class {
            return Err(unsandboxed("`pod.runtimeClassName`"));
        }
        let mut settings = spec
            .settings()
            .map_err(|invalid| Cause::new("InvalidSpec", invalid.to_string()))?;
        let status = screen.status.as_ref();
        settings.forced_stop = status.and_then(|status| status.forced_stop.clone());
        let claim = |volume: &Volume, role| {
            let existing = volume.existing_claim_name.clone();
            existing.unwrap_or_else(|| names::child_name(&screen.name_any(), role))
        };
        let profile_claim = claim(&spec.profile, names::PROFILE);
        let workspace_claim = claim(&spec.workspace, names::WORKSPACE);
        if profile_claim == workspace_claim {
            let message = "spec.profile and spec.workspace name one claim, which would open the logins to the bot's file tools";
            return Err(Cause::new("InvalidSpec", message));
        }
        let placement = site.placement();
        let inputs = json!([
            placement,
            spec.geometry,
            spec.browser,
            spec.desktop,
            spec.pod,
            profile_claim,
            workspace_claim
        ]);
        let revision = names::digest(&inputs.to_string());
        Ok(Self {
            placement,
            settings,
            runtime_class,
            profile_claim,
            workspace_claim,
            revision,
        })
    }
}

fn unsandboxed(what: &str) -> Cause {
    let message = format!("this installation sets `allowUnsandboxed: false`, which refuses {what}");
    Cause::new("UnsandboxedNotAllowed", message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blueprint(spec: serde_json::Value, args: &Args) -> Result<Blueprint, Cause> {
        Blueprint::new(
            &BotScreen::new("a", serde_json::from_value(spec).unwrap()),
            args,
        )
    }

    #[test]
    fn without_allow_unsandboxed_only_the_charts_sandbox_runs() {
        let args = Args {
            allow_unsandboxed: false,
            sandbox_runtime_class: Some("gvisor".into()),
            ..Args::example()
        };
        for spec in [json!({}), json!({"pod": {"runtimeClassName": "gvisor"}})] {
            assert_eq!(
                blueprint(spec, &args).unwrap().runtime_class.unwrap(),
                "gvisor"
            );
        }
        for (spec, field) in [
            (json!({"placement": "gateway"}), "placement: gateway"),
            (
                json!({"terminal": {"backend": "local"}}),
                "terminal.backend: local",
            ),
            (
                json!({"pod": {"runtimeClassName": "runc"}}),
                "pod.runtimeClassName",
            ),
        ] {
            let cause = blueprint(spec, &args).unwrap_err();
            assert_eq!(cause.reason, "UnsandboxedNotAllowed");
            assert!(cause.message.contains(field), "{}", cause.message);
        }
    }

    #[test]
    fn only_what_shapes_the_pod_changes_the_revision() {
        let revision = |spec, args: &Args| blueprint(spec, args).unwrap().revision;
        let args = Args::example();
        let plain = revision(json!({}), &args);
        let upgraded = Args {
            desktop_image: "desktop:2".into(),
            ..Args::example()
        };
        let live = json!({"idleTimeout": "1m", "runPolicy": "Always", "minFreeMemory": 0, "egress": [{"cidr": "10.0.0.0/8"}]});
        assert_eq!(revision(live, &upgraded), plain);
        for spec in [
            json!({"geometry": "800x600"}),
            json!({"placement": "gateway"}),
            json!({"pod": {"image": "mine"}}),
        ] {
            assert_ne!(revision(spec, &args), plain);
        }
    }

    #[test]
    fn the_revision_is_made_alike_in_every_release() {
        let inputs = r#"["sandbox","1440x900",{},{},{},"a-profile","a-workspace"]"#;
        assert_eq!(
            blueprint(json!({}), &Args::example()).unwrap().revision,
            names::digest(inputs)
        );
    }
}
