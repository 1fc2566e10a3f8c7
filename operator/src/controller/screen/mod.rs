//! The BotScreen controller, and the watches that wake it.

mod blueprint;
mod fate;
mod fence;
mod follow;
mod isolation;
mod notices;
mod observed;
mod plan;
mod pod;
mod pod_view;
mod provision;
mod reconcile;
mod secrets;
mod standing;
#[cfg(test)]
mod tests;

use super::{
    Args,
    authority::Authority,
    children::{self, Child, Children},
    metrics,
    retry::Retries,
};
use crate::{pods::Pods, telemetry};
use botscreen_crds::{BotScreen, names::SCREEN_LABEL};
use follow::Followers;
use futures::{FutureExt, StreamExt, TryStreamExt};
use k8s_openapi::api::{
    core::v1::{PersistentVolumeClaim, Pod, Secret, ServiceAccount},
    networking::v1::NetworkPolicy,
    policy::v1::PodDisruptionBudget,
};
use kube::{
    Api, Client, ResourceExt,
    core::PartialObjectMeta,
    runtime::{
        Controller, WatchStreamExt,
        controller::{self, Action},
        reflector::{self, ObjectRef},
        watcher,
    },
};
use std::{sync::Arc, time::Instant};

/// A reconcile may wait for a silent pod; this many keep the other screens moving meanwhile.
const CONCURRENCY: u16 = 32;

/// Only metadata is watched: it is small, and it can be decoded whatever the spec holds.
type Watched = PartialObjectMeta<BotScreen>;

struct Context {
    client: Client,
    args: Args,
    authority: Arc<Authority>,
    screend: Pods,
    followers: Followers,
    fences: fence::Fences,
    retries: Retries,
    pods: Children<Pod>,
    secrets: Children<Secret>,
    claims: Children<PersistentVolumeClaim>,
    policies: Children<NetworkPolicy>,
    budgets: Children<PodDisruptionBudget>,
    accounts: Children<ServiceAccount>,
}

/// Runs until the process is told to end.
pub async fn run(client: Client, args: Args, authority: Arc<Authority>, screend: Pods) {
    let (pods, pod_changes) = Children::watch(&client);
    let (secrets, secret_changes) = Children::watch(&client);
    let (claims, claim_changes) = Children::watch(&client);
    let (policies, policy_changes) = Children::watch(&client);
    let (budgets, budget_changes) = Children::watch(&client);
    let (accounts, account_changes) = Children::watch(&client);
    let (followers, desktop_changes) = Followers::new(screend.clone());
    let (fences, fence_changes) = fence::Fences::new(client.clone(), screend.clone(), &args);
    let context = Arc::new(Context {
        client: client.clone(),
        args,
        authority,
        screend,
        followers,
        fences,
        retries: Retries::default(),
        pods,
        secrets,
        claims,
        policies,
        budgets,
        accounts,
    });

    let (screens, writer) = reflector::store::<Watched>();
    let cleaner = context.clone();
    let listed = screens.clone();
    let screen_changes = watcher(Api::<Watched>::all(client), watcher::Config::default())
        .default_backoff()
        .modify(|screen| {
            screen.metadata.managed_fields = None;
            screen.metadata.annotations = None;
        })
        .reflect(writer)
        .inspect_ok(move |event| match event {
            watcher::Event::Delete(screen) => {
                let uid = screen.uid().unwrap_or_default();
                cleaner.followers.forget(&uid);
                cleaner.retries.forget(&uid);
            }
            // A deletion may have been missed while the watch was down.
            watcher::Event::InitDone => cleaner
                .followers
                .retain(|screen| listed.get(screen).is_some()),
            _ => {}
        })
        .applied_objects();
    let neighbours = screens.clone();
    // The console's account is shared, so any screen of its namespace can put it back.
    let any_neighbour = move |account: ServiceAccount| {
        let screen =
            neighbours.find(|screen| screen.metadata.namespace == account.metadata.namespace);
        screen.map(|screen| ObjectRef::from_obj(&*screen))
    };

    let filled = caches_filled(context.clone()).boxed().shared();

    Controller::for_stream(screen_changes, screens)
        .with_config(controller::Config::default().concurrency(CONCURRENCY))
        .watches_stream(pod_changes, screen_of)
        .watches_stream(secret_changes, screen_of)
        .watches_stream(claim_changes, screen_of)
        .watches_stream(policy_changes, screen_of)
        .watches_stream(budget_changes, screen_of)
        .watches_stream(account_changes, any_neighbour)
        .reconcile_on(desktop_changes)
        .reconcile_on(fence_changes)
        .graceful_shutdown_on(telemetry::shutdown_signal().boxed().shared())
        .run(
            move |screen, context| {
                filled
                    .clone()
                    .then(|()| measured_reconcile(screen, context))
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

/// Before that, each child of each screen would be looked up in the API server.
async fn caches_filled(context: Arc<Context>) {
    // They fail only when the watches have ended, and the controller with them.
    let _ = tokio::try_join!(
        context.pods.cache.wait_until_ready(),
        context.secrets.cache.wait_until_ready(),
        context.claims.cache.wait_until_ready(),
        context.policies.cache.wait_until_ready(),
        context.budgets.cache.wait_until_ready(),
        context.accounts.cache.wait_until_ready(),
    );
}

fn screen_of(child: impl Child) -> Option<ObjectRef<Watched>> {
    let name = children::owner_name(&child, SCREEN_LABEL)?;
    Some(ObjectRef::new(&name).within(&child.namespace()?))
}

async fn measured_reconcile(screen: Arc<Watched>, context: Arc<Context>) -> kube::Result<Action> {
    let began = Instant::now();
    let namespace = screen.namespace().unwrap_or_default();
    let result = reconcile::reconcile(&context, &namespace, &screen.name_any()).await;
    metrics::reconciled("BotScreen", result.is_ok(), began.elapsed());
    let recheck = result?;
    context.retries.forget(&screen.uid().unwrap_or_default());
    Ok(recheck.map_or_else(Action::await_change, Action::requeue))
}

fn on_error(screen: Arc<Watched>, error: &kube::Error, context: Arc<Context>) -> Action {
    context.retries.after_error(&*screen, error)
}
