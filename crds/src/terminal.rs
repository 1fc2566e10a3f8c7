//! Where the bot's terminal lives, and how a relay reaches it. Comments on the fields are what
//! `kubectl explain` prints.
//!
//! Several of these values become arguments of `ssh` or `apptainer`, so none may start with a dash.

use crate::pod::{Resources, Variable};
use crate::units::{self, InvalidValue};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Holds a [`RelayJob`] as JSON, in a relay pod.
pub const RELAY_VARIABLE: &str = "BOTSCREEN_RELAY";
/// Where a relay pod has the sandbox's Secret, one file for each key.
pub const SANDBOX_SECRET_DIRECTORY: &str = "/etc/botscreen/sandbox";

/// What a relay pod is told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RelayJob {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub terminal: Terminal,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = only_the_backends_settings()))]
pub struct Terminal {
    /// The kind of sandbox that the bot's terminal runs in.
    pub backend: Backend,
    /// A shell container for the bot, in the screen's pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<ShellContainer>,
    /// A container on a Docker engine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub docker: Option<DockerSandbox>,
    /// A host that is reached by SSH.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssh: Option<SshSandbox>,
    /// An Apptainer or Singularity container, on a host that is reached by SSH.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub singularity: Option<SingularitySandbox>,
}

/// Otherwise a forgotten `backend` would start the desktop somewhere else without a word.
fn only_the_backends_settings() -> Value {
    let rules = ["kubernetes", "docker", "ssh", "singularity"].map(|name| {
        json!({
            "rule": format!("!has(self.{name}) || self.backend == '{name}'"),
            "message": format!("these settings need `terminal.backend: {name}`"),
            "fieldPath": format!(".{name}"),
        })
    });
    json!(rules)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    #[default]
    Kubernetes,
    Local,
    Docker,
    Ssh,
    Singularity,
    Modal,
    Daytona,
    VercelSandbox,
}

/// The settings of a sandbox outside the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remote<'a> {
    Docker(&'a DockerSandbox),
    Ssh(&'a SshSandbox),
    Singularity(&'a SingularitySandbox),
}

impl Terminal {
    /// `None` if the backend is not a remote one, or its settings are missing.
    pub fn remote(&self) -> Option<Remote<'_>> {
        match self.backend {
            Backend::Docker => self.docker.as_ref().map(Remote::Docker),
            Backend::Ssh => self.ssh.as_ref().map(Remote::Ssh),
            Backend::Singularity => self.singularity.as_ref().map(Remote::Singularity),
            _ => None,
        }
    }
}

impl<'a> Remote<'a> {
    pub fn secret_name(self) -> &'a str {
        match self {
            Self::Docker(docker) => &docker.secret_name,
            Self::Ssh(ssh) => &ssh.login.secret_name,
            Self::Singularity(singularity) => &singularity.login.secret_name,
        }
    }

    /// The host and the TCP port that the relay connects to.
    pub fn address(self) -> (&'a str, u16) {
        match self {
            Self::Docker(docker) => docker.address(),
            Self::Ssh(SshSandbox { login, .. })
            | Self::Singularity(SingularitySandbox { login, .. }) => (&login.host, login.port),
        }
    }

    pub fn port(self) -> u16 {
        self.address().1
    }

    pub fn stay(self) -> &'a Stay {
        match self {
            Self::Docker(docker) => &docker.stay,
            Self::Ssh(ssh) => &ssh.stay,
            Self::Singularity(singularity) => &singularity.stay,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShellContainer {
    /// Any Linux image that has sh. Its entry point is not run.
    #[schemars(length(max = 512), regex(pattern = r"^\S+$"))]
    pub image: String,
    /// Always for the tag latest and IfNotPresent for any other, if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<PullPolicy>,
    /// The shell's variables. The desktop does not get them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 128),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub env: Vec<Variable>,
    /// Merged over the defaults: requests of 10m and 64Mi, and a memory limit of 2Gi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

/// How a desktop stays in a sandbox outside the cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Stay {
    /// The folder in the sandbox below which screend and the profile are kept.
    /// ~/.local/state/botscreen, if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512), extend("x-kubernetes-validations" = absolute_path()))]
    pub directory: Option<String>,
    /// The folder in the sandbox with the bot's files and downloads. One below directory, if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512), extend("x-kubernetes-validations" = absolute_path()))]
    pub workspace: Option<String>,
    /// The desktop ends by itself when no relay has been connected for this long. At least 5s.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^([0-9]{1,6}[hms]){1,3}$') && duration(self) >= duration('5s')",
        "message": "must be a duration in h, m and s of at least 5s, such as 90s or 10m"
    }]))]
    pub disconnect_timeout: String,
}

fn absolute_path() -> Value {
    json!([{
        "rule": "self.matches('^(/[^/[:cntrl:]]+)+/?$') && !self.matches('/[.][.]?(/|$)')",
        "message": "must be an absolute path below /, without . or .."
    }])
}

impl Default for Stay {
    fn default() -> Self {
        Self {
            directory: None,
            workspace: None,
            disconnect_timeout: "10m".into(),
        }
    }
}

impl Stay {
    pub fn disconnect_seconds(&self) -> Result<u64, InvalidValue> {
        units::seconds("disconnectTimeout", &self.disconnect_timeout)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.container) != has(self.image)",
        "message": "set either container or image"
    },
    {
        "rule": "!has(self.container) || !(has(self.network) || has(self.limits))",
        "message": "network and limits need image: an existing container is never changed"
    }
]))]
pub struct DockerSandbox {
    /// The engine, such as tcp://docker.example.com:2376. It is always reached over TLS.
    #[schemars(length(max = 300), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^tcp://([A-Za-z0-9][A-Za-z0-9._-]*|[[][0-9A-Fa-f:.]+[]])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$')",
        "message": "must be tcp://HOST:PORT, an engine that listens with TLS"
    }]))]
    pub host: String,
    /// A Secret in this namespace with ca.crt, tls.crt and tls.key, or ca.pem, cert.pem and key.pem.
    #[schemars(length(max = 253), regex(pattern = crate::names::PATTERN))]
    pub secret_name: String,
    /// The name of a running container of your own, which is never changed or removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"))]
    pub container: Option<String>,
    /// An image from which the relay creates a container, and later removes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512), regex(pattern = r"^[A-Za-z0-9]\S*$"))]
    pub image: Option<String>,
    /// USER or UID:GID, as for docker exec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = 128),
        regex(pattern = r"^[A-Za-z0-9_][A-Za-z0-9_.-]*(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?$")
    )]
    pub user: Option<String>,
    /// The Docker network of a created container. The engine's default, if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"))]
    pub network: Option<String>,
    /// The limits of a created container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<DockerLimits>,
    #[serde(flatten)]
    pub stay: Stay,
}

impl DockerSandbox {
    /// The host as it is written in a URL, and the port.
    pub fn address(&self) -> (&str, u16) {
        let address = self.host.strip_prefix("tcp://").unwrap_or(&self.host);
        let with_port = address.rsplit_once(':');
        let with_port = with_port.and_then(|(host, port)| Some((host, port.parse().ok()?)));
        with_port.unwrap_or((address, 2376))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DockerLimits {
    /// Cores, such as 2 or 1500m. No limit, if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "units::cores_schema")]
    pub cpu: Option<Quantity>,
    /// 4Gi, if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "units::bytes_schema")]
    pub memory: Option<Quantity>,
    /// Processes and threads. 2048, if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 64, max = 4194304))]
    pub pids: Option<i64>,
}

impl DockerLimits {
    pub fn nano_cpus(&self) -> Result<Option<u64>, InvalidValue> {
        let read = |cpu: &Quantity| units::nano_cores("spec.terminal.docker.limits.cpu", &cpu.0);
        self.cpu.as_ref().map(read).transpose()
    }

    pub fn memory_bytes(&self) -> Result<Option<u64>, InvalidValue> {
        let read = |size: &Quantity| units::bytes("spec.terminal.docker.limits.memory", &size.0);
        self.memory.as_ref().map(read).transpose()
    }
}

/// How a host is reached by SSH.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SshLogin {
    /// A name or an address.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^([A-Za-z0-9][A-Za-z0-9._-]*|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)$')",
        "message": "must be a host name or an address, without a user or a port"
    }]))]
    pub host: String,
    /// The SSH server's port.
    #[serde(default = "ssh_port")]
    #[schemars(with = "i32", range(min = 1, max = 65535))]
    pub port: u16,
    /// The account that the desktop runs as.
    #[schemars(length(max = 128), regex(pattern = r"^[A-Za-z0-9_][A-Za-z0-9_.@-]*$"))]
    pub user: String,
    /// A Secret in this namespace with ssh-privatekey, a key without a passphrase.
    #[schemars(length(max = 253), regex(pattern = crate::names::PATTERN))]
    pub secret_name: String,
    /// The host's public key, as in its /etc/ssh/ssh_host_ed25519_key.pub. No other is accepted.
    #[schemars(length(max = 4096), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(256|384|521)) AAAA[A-Za-z0-9+/]+={0,2}( [^[:cntrl:]]*)?[[:space:]]*$')",
        "message": "must be one public key such as `ssh-ed25519 AAAA...`, with no host name before it"
    }]))]
    pub host_key: String,
}

fn ssh_port() -> u16 {
    22
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SshSandbox {
    #[serde(flatten)]
    pub login: SshLogin,
    #[serde(flatten)]
    pub stay: Stay,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.instance) != has(self.image)",
    "message": "set either instance or image"
}]))]
pub struct SingularitySandbox {
    /// The name of a running instance of your own, which is never stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$"))]
    pub instance: Option<String>,
    /// A SIF file, a sandbox folder or a URI, from which the relay starts an instance of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512), regex(pattern = r"^[A-Za-z0-9/][^\x00-\x1f]*$"))]
    pub image: Option<String>,
    #[serde(flatten)]
    pub login: SshLogin,
    #[serde(flatten)]
    pub stay: Stay,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_engines_port_is_2376_unless_it_is_given() {
        for (host, address) in [
            ("tcp://engine", ("engine", 2376)),
            ("tcp://10.0.0.1:443", ("10.0.0.1", 443)),
            ("tcp://[fd00::1]", ("[fd00::1]", 2376)),
            ("tcp://[fd00::1]:9", ("[fd00::1]", 9)),
        ] {
            let docker = DockerSandbox {
                host: host.into(),
                ..Default::default()
            };
            assert_eq!(docker.address(), address);
        }
    }

    #[test]
    fn settings_left_out_have_their_defaults() {
        let ssh = json!({"host": "h", "user": "u", "secretName": "s", "hostKey": "k"});
        let terminal = json!({"backend": "ssh", "ssh": ssh});
        let terminal: Terminal = serde_json::from_value(terminal).unwrap();
        let remote = terminal.remote().unwrap();
        assert_eq!((remote.port(), remote.secret_name()), (22, "s"));
        assert_eq!(remote.stay().disconnect_seconds(), Ok(600));
    }

    #[test]
    fn limits_are_read_as_kubernetes_reads_them() {
        for (cpu, nano) in [(json!(2), 2_000_000_000), (json!("250m"), 250_000_000)] {
            let limits = json!({"cpu": cpu, "memory": "1Gi"});
            let limits: DockerLimits = serde_json::from_value(limits).unwrap();
            assert_eq!(limits.nano_cpus(), Ok(Some(nano)));
            assert_eq!(limits.memory_bytes(), Ok(Some(1 << 30)));
        }
    }
}
