//! Each port that the login listens on, under the same number on this machine's loopback: the
//! address that a provider sends the browser back to cannot be changed.

use crate::cluster::Cluster;
use anyhow::{Context, Result};
use botscreen_protocol::runner::{CONTAINER, PORTS_COMMAND};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use std::{
    io::{IsTerminal, Write},
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet},
};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    task::TaskTracker,
};

/// The package picks the ports, so it gets few, and none of the system's.
const MOST_PORTS: usize = 8;
const LOWEST_PORT: u16 = 1024;
/// A program often exits as soon as it has answered, and its page is still on the way.
const LAST_ANSWER: Duration = Duration::from_secs(2);

pub struct Forwards {
    listening: JoinHandle<()>,
    connections: TaskTracker,
}

#[derive(Clone)]
struct Target {
    cluster: Cluster,
    pod: String,
    connections: TaskTracker,
}

impl Forwards {
    pub async fn start(cluster: &Cluster, pod: &str) -> Result<Self> {
        let (pods, params) = (
            cluster.api::<Pod>(),
            AttachParams::default().container(CONTAINER).stderr(false),
        );
        let mut watcher = cluster
            .call(
                "watch the login's ports",
                pods.exec(pod, PORTS_COMMAND, &params),
            )
            .await?;
        let ports = watcher
            .stdout()
            .context("the login's ports cannot be read")?;
        let mut ports = FramedRead::new(ports, LinesCodec::new_with_max_length(16));
        let connections = TaskTracker::new();
        let target = Target {
            cluster: cluster.clone(),
            pod: pod.into(),
            connections: connections.clone(),
        };
        let listening = tokio::spawn(async move {
            let (_watcher, mut listeners, mut count) = (watcher, JoinSet::new(), 0);
            while let Some(Ok(line)) = ports.next().await {
                let Ok(port) = line.parse::<u16>() else {
                    continue;
                };
                count += 1;
                if port < LOWEST_PORT || count > MOST_PORTS {
                    say(&format!(
                        "warning: port {port} is not forwarded: a login gets {MOST_PORTS} ports, from {LOWEST_PORT} up"
                    ));
                    continue;
                }
                match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
                    Ok(listener) => drop(listeners.spawn(target.clone().serve(listener, port))),
                    Err(error) => {
                        say(&format!(
                            "warning: cannot listen on 127.0.0.1:{port}: {error}. Your browser will not reach the login; free that port and log in again."
                        ));
                        continue;
                    }
                }
                // `localhost` may mean either, and not every machine has this one.
                if let Ok(listener) =
                    TcpListener::bind((IpAddr::from(Ipv6Addr::LOCALHOST), port)).await
                {
                    listeners.spawn(target.clone().serve(listener, port));
                }
                say(&format!("Forwarding localhost:{port} to the login."));
            }
            listeners.join_all().await;
        });
        Ok(Self {
            listening,
            connections,
        })
    }

    pub async fn finish(self) {
        self.listening.abort();
        self.connections.close();
        let _ = tokio::time::timeout(LAST_ANSWER, self.connections.wait()).await;
    }
}

impl Target {
    async fn serve(self, listener: TcpListener, port: u16) {
        while let Ok((socket, _)) = listener.accept().await {
            self.connections.spawn(self.clone().carry(socket, port));
        }
    }

    async fn carry(self, mut socket: TcpStream, port: u16) {
        let (pods, ports) = (self.cluster.api::<Pod>(), [port]);
        match self
            .cluster
            .call("forward the callback", pods.portforward(&self.pod, &ports))
            .await
        {
            Ok(mut tunnel) => {
                if let Some(mut stream) = tunnel.take_stream(port) {
                    // Either side may hang up at any time, and the browser sees that for itself.
                    let _ = tokio::io::copy_bidirectional(&mut socket, &mut stream).await;
                }
                tunnel.abort();
            }
            Err(error) => say(&crate::output::text::one_line(&format!(
                "warning: {error:#}"
            ))),
        }
    }
}

/// A raw terminal does not return the carriage by itself.
fn say(words: &str) {
    let mut stderr = std::io::stderr();
    let end = if stderr.is_terminal() { "\r\n" } else { "\n" };
    let _ = write!(stderr, "{words}{end}");
}
