//! The PackageServer controller, and the watches that wake it.
//!
//! ```text
//! spec ─> resolve pod ─> lock (ConfigMap) ─> test pod ─> status.served ─> serving pod, on request
//!          lockRef ──────^       └─> login pod ─^
//! ```

mod blueprint;
mod findings;
mod inputs;
mod locks;
mod mounts;
mod observed;
mod plan;
mod pod;
mod provision;
mod reconcile;
mod settings;
#[cfg(test)]
mod tests;
mod turns;
mod watched;

pub use settings::Packages;

use super::{
    Args,
    authority::Authority,
    children::{self, Child, Children},
    follow::Followers,
    metrics,
    retry::Retries,
};
use crate::{pods::Pods, telemetry};
use botscreen_crds::{BotScreen, PackageServerSpec, server::names::SERVER_LABEL};
use botscreen_protocol::runner::RunnerStatus;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, channel::mpsc, stream};
use k8s_openapi::api::{
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret},
    networking::v1::NetworkPolicy,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    core::PartialObjectMeta,
    runtime::{
        Controller, WatchStreamExt,
        controller::{self, Action},
        reflector::{self, ObjectRef, Store},
        watcher,
    },
};
use observed::TASKS;
use std::{fmt::Debug, sync::Arc, time::Instant};
use turns::Turns;
use watched::Watched;

const CONCURRENCY: u16 = 32;

struct Context {
    client: Client,
    args: Args,
    authority: Arc<Authority>,
    runners: Pods,
    servers: Store<Watched>,
    /// One for each of [`TASKS`].
    followers: Vec<Followers<Watched, RunnerStatus>>,
    turns: Turns,
    retries: Retries,
    pods: Children<Pod>,
    secrets: Children<Secret>,
    maps: Children<ConfigMap>,
    claims: Children<PersistentVolumeClaim>,
    policies: Children<NetworkPolicy>,
}

impl Context {
    fn forget(&self, server: &Watched) {
        let uid = server.uid().unwrap_or_default();
        self.followers.iter().for_each(|all| all.forget(&uid));
        self.retries.forget(&uid);
        self.turns.leave(&ObjectRef::from_obj(server));
    }

    fn forget_the_missing(&self) {
        let exists = |server: &ObjectRef<Watched>| self.servers.get(server).is_some();
        self.followers.iter().for_each(|all| all.retain(exists));
        self.turns.retain(exists);
    }
}

/// Runs until the process is told to end.
pub async fn run(client: Client, args: Args, authority: Arc<Authority>, runners: Pods) {
    let (pods, pod_changes) = Children::watch_labelled(&client, SERVER_LABEL);
    let (secrets, secret_changes) = Children::watch_labelled(&client, SERVER_LABEL);
    let (maps, map_changes) = Children::watch_labelled(&client, SERVER_LABEL);
    let (claims, claim_changes) = Children::watch_labelled(&client, SERVER_LABEL);
    let (policies, policy_changes) = Children::watch_labelled(&client, SERVER_LABEL);
    let followers = TASKS.map(|_| Followers::new(runners.clone()));
    let (followers, runner_changes): (Vec<_>, Vec<_>) = followers.into_iter().unzip();
    let (wake, woken) = mpsc::unbounded();
    let (servers, writer) = reflector::store::<Watched>();
    let context = Arc::new(Context {
        client: client.clone(),
        turns: Turns::new(args.packages.concurrent_tests.into(), wake.clone()),
        args,
        authority,
        runners,
        servers: servers.clone(),
        followers,
        retries: Retries::default(),
        pods,
        secrets,
        maps,
        claims,
        policies,
    });

    let (known, cleaner) = (servers.clone(), context.clone());
    let server_changes = watcher(Api::<Watched>::all(client.clone()), Default::default())
        .default_backoff()
        .modify(|server| {
            server.metadata.managed_fields = None;
            server.metadata.annotations = None;
        })
        // Before the store has the event, so that it still shows what was.
        .inspect_ok(move |event| {
            for rival in watched::affected_rivals(&known, event) {
                // It fails only while the controller shuts down.
                let _ = wake.unbounded_send(rival);
            }
        })
        .reflect(writer)
        .inspect_ok(move |event| match event {
            watcher::Event::Delete(server) => cleaner.forget(server),
            // A deletion may have been missed while the watch was down.
            watcher::Event::InitDone => cleaner.forget_the_missing(),
            _ => {}
        })
        .applied_objects();

    let secret_users = users_of(&servers, |spec, name| {
        spec.secret_keys().any(|key| key.name == name)
    });
    let lock_users = users_of(&servers, |spec, name| {
        spec.lock_ref.iter().any(|lock| lock.name == name)
    });
    let screen_users = users_of(&servers, |spec, name| spec.screen() == Some(name));
    let filled = caches_filled(context.clone()).boxed().shared();
    Controller::for_stream(server_changes, servers)
        .with_config(controller::Config::default().concurrency(CONCURRENCY))
        .watches_stream(pod_changes, server_of)
        .watches_stream(secret_changes, server_of)
        .watches_stream(map_changes, server_of)
        .watches_stream(claim_changes, server_of)
        .watches_stream(policy_changes, server_of)
        .watches_stream(names::<Secret>(&client), secret_users)
        .watches_stream(names::<ConfigMap>(&client), lock_users)
        .watches_stream(names::<BotScreen>(&client), screen_users)
        .reconcile_on(stream::select_all(
            runner_changes.into_iter().map(StreamExt::boxed),
        ))
        .reconcile_on(woken)
        .graceful_shutdown_on(telemetry::shutdown_signal().boxed().shared())
        .run(
            move |server, context| {
                filled
                    .clone()
                    .then(|()| measured_reconcile(server, context))
            },
            on_error,
            context,
        )
        .for_each(async |result| {
            if let Err(controller::Error::QueueError(error)) = result {
                tracing::warn!(%error, "a watch failed");
            }
        })
        .await;
}

/// Before that, each child of each server would be looked up in the API server.
async fn caches_filled(context: Arc<Context>) {
    // They fail only when the watches have ended, and the controller with them.
    let _ = tokio::try_join!(
        context.secrets.cache.wait_until_ready(),
        context.maps.cache.wait_until_ready(),
        context.claims.cache.wait_until_ready(),
        context.policies.cache.wait_until_ready(),
    );
}

/// The metadata of every object of a kind as it changes. None of it is kept.
fn names<K>(client: &Client) -> impl Stream<Item = watcher::Result<PartialObjectMeta<K>>> + use<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static,
{
    let config = watcher::Config::default().page_size(100);
    watcher(Api::<PartialObjectMeta<K>>::all(client.clone()), config)
        .default_backoff()
        .touched_objects()
}

/// Maps an object to the servers whose spec `uses` its name.
fn users_of<K: Resource>(
    servers: &Store<Watched>,
    uses: fn(&PackageServerSpec, &str) -> bool,
) -> impl Fn(K) -> Vec<ObjectRef<Watched>> + use<K> {
    let servers = servers.clone();
    move |object| {
        let name = object.name_any();
        let all = servers.state().into_iter();
        all.filter(|server| server.metadata.namespace == object.meta().namespace)
            .filter(|server| server.spec.iter().any(|spec| uses(spec, &name)))
            .map(|server| ObjectRef::from_obj(&*server))
            .collect()
    }
}

fn server_of(child: impl Child) -> Option<ObjectRef<Watched>> {
    let name = children::owner_name(&child, SERVER_LABEL)?;
    Some(ObjectRef::new(&name).within(&child.namespace()?))
}

async fn measured_reconcile(server: Arc<Watched>, context: Arc<Context>) -> kube::Result<Action> {
    let began = Instant::now();
    let namespace = server.namespace().unwrap_or_default();
    let result = reconcile::reconcile(&context, &namespace, &server.name_any()).await;
    metrics::reconciled("PackageServer", result.is_ok(), began.elapsed());
    if context
        .servers
        .get(&ObjectRef::from_obj(&*server))
        .is_none()
    {
        // It was deleted meanwhile, and this reconcile may have taken a turn since.
        context.forget(&server);
    }
    let recheck = result?;
    context.retries.forget(&server.uid().unwrap_or_default());
    Ok(recheck.map_or_else(Action::await_change, Action::requeue))
}

fn on_error(server: Arc<Watched>, error: &kube::Error, context: Arc<Context>) -> Action {
    context.retries.after_error(&*server, error)
}
