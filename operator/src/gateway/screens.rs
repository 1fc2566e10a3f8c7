//! What this replica knows of each screen: its resource, from a watch, and its desktop's status,
//! from a long poll.

use crate::pods::{Pods, Target};
use anyhow::Context;
use botscreen_crds::{BotScreen, Phase};
use botscreen_protocol::{
    Code, Error,
    status::{DesktopState, DesktopStatus},
};
use futures::StreamExt;
use kube::{
    Api, ResourceExt,
    core::DeserializeGuard,
    runtime::{WatchStreamExt, watcher},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, RwLock},
    time::{Duration, Instant},
};
use tokio::sync::{Semaphore, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

/// Calls in flight on one screen, for bots and for people each, so that a flood on one screen
/// starves neither the others nor the person who comes to stop it.
pub const CALLS_IN_FLIGHT: usize = 256;
/// The pause between polls of a desktop: the least, and the most for one that stays silent.
const POLL_PAUSE: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(1));

type Key = (String, String);

#[derive(Clone)]
pub struct Snapshot {
    pub resource: Arc<BotScreen>,
    /// Absent unless the current pod's screend answers.
    pub desktop: Option<Arc<DesktopStatus>>,
}

impl Snapshot {
    /// The pod that serves the screen, whether or not it answers.
    pub fn target(&self) -> Option<Target> {
        let ip = self
            .resource
            .status
            .as_ref()?
            .pod_ip
            .as_ref()?
            .parse()
            .ok()?;
        Some(Target {
            uid: self.resource.uid()?,
            ip,
        })
    }

    /// Tells a pod from a later one that got the same address.
    fn pod(&self) -> Option<(Target, Option<String>)> {
        Some((
            self.target()?,
            self.resource.status.as_ref()?.pod_uid.clone(),
        ))
    }

    pub fn state(&self) -> Option<DesktopState> {
        self.desktop.as_ref().map(|desktop| desktop.state)
    }

    /// The pod, for a call that does not wake the screen.
    pub fn running_target(&self) -> Result<Target, Error> {
        let on = matches!(self.resource.phase(), Phase::Running | Phase::Starting)
            || self.desktop.is_some();
        self.target()
            .filter(|_| on)
            .ok_or_else(|| Error::new(Code::NotRunning, "the screen is not running"))
    }
}

/// One resource. A later one of the same name is another `Screen`.
pub struct Screen {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub bot_calls: Arc<Semaphore>,
    pub person_calls: Arc<Semaphore>,
    /// The resource version on which this replica last wrote a run request.
    pub requested_on: tokio::sync::Mutex<Option<String>>,
    pub help_announced: Mutex<Option<Instant>>,
    state: watch::Receiver<Snapshot>,
}

impl Screen {
    pub fn now(&self) -> Snapshot {
        self.state.borrow().clone()
    }

    /// It closes when the screen is deleted.
    pub fn follow(&self) -> watch::Receiver<Snapshot> {
        let mut receiver = self.state.clone();
        receiver.mark_unchanged();
        receiver
    }

    /// The first snapshot that passes `test`, if one comes within `patience`.
    pub async fn until(
        &self,
        patience: Duration,
        test: impl FnMut(&Snapshot) -> bool,
    ) -> Option<Snapshot> {
        let mut receiver = self.follow();
        let found = tokio::time::timeout(patience, receiver.wait_for(test)).await;
        Some(found.ok()?.ok()?.clone())
    }
}

pub fn deleted() -> Error {
    Error::new(Code::NotFound, "the screen was deleted")
}

struct Entry {
    screen: Arc<Screen>,
    state: watch::Sender<Snapshot>,
    poll: Option<AbortOnDropHandle<()>>,
}

pub struct Screens {
    entries: RwLock<BTreeMap<Key, Entry>>,
    changes: watch::Sender<()>,
    pods: Pods,
}

impl Screens {
    /// Ends once the first list has been read.
    pub async fn watch(client: kube::Client, pods: Pods) -> anyhow::Result<Arc<Self>> {
        let screens = Arc::new(Self {
            entries: RwLock::default(),
            changes: watch::Sender::new(()),
            pods,
        });
        let (listed, first_list) = oneshot::channel();
        tokio::spawn(screens.clone().mirror(Api::all(client), listed));
        first_list.await.context("the watch of BotScreens ended")?;
        Ok(screens)
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<Screen>> {
        let entries = self.entries.read().expect("nothing panics under this lock");
        Some(
            entries
                .get(&(namespace.to_owned(), name.to_owned()))?
                .screen
                .clone(),
        )
    }

    /// By namespace, then by name.
    pub fn all(&self) -> Vec<Arc<Screen>> {
        let entries = self.entries.read().expect("nothing panics under this lock");
        entries.values().map(|entry| entry.screen.clone()).collect()
    }

    /// Fires for a change to any screen.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    async fn mirror(
        self: Arc<Self>,
        api: Api<DeserializeGuard<BotScreen>>,
        listed: oneshot::Sender<()>,
    ) {
        let key = |object: &DeserializeGuard<BotScreen>| {
            (object.namespace().unwrap_or_default(), object.name_any())
        };
        let mut listed = Some(listed);
        let mut relisted = BTreeSet::new();
        let mut events = watcher(api, watcher::Config::default())
            .default_backoff()
            .boxed();
        while let Some(event) = events.next().await {
            let mut entries = self
                .entries
                .write()
                .expect("nothing panics under this lock");
            match event {
                Ok(watcher::Event::Init) => relisted.clear(),
                Ok(watcher::Event::InitApply(object)) => {
                    relisted.insert(key(&object));
                    self.put(&mut entries, key(&object), object);
                }
                Ok(watcher::Event::InitDone) => {
                    entries.retain(|key, _| relisted.contains(key));
                    listed.take().map(|listed| listed.send(()));
                }
                Ok(watcher::Event::Apply(object)) => self.put(&mut entries, key(&object), object),
                Ok(watcher::Event::Delete(object)) => drop(entries.remove(&key(&object))),
                Err(error) => tracing::warn!(%error, "cannot watch BotScreens"),
            }
            self.changes.send_replace(());
        }
    }

    fn put(
        &self,
        entries: &mut BTreeMap<Key, Entry>,
        key: Key,
        object: DeserializeGuard<BotScreen>,
    ) {
        let Ok(mut resource) = object.0 else {
            tracing::warn!(
                namespace = key.0,
                name = key.1,
                "a BotScreen cannot be read and is not served"
            );
            entries.remove(&key);
            return;
        };
        resource.metadata.managed_fields = None;
        let uid = resource.uid().unwrap_or_default();
        let mut next = Snapshot {
            resource: Arc::new(resource),
            desktop: None,
        };
        if entries
            .get(&key)
            .is_some_and(|entry| entry.screen.uid != uid)
        {
            entries.remove(&key);
        }
        let entry = entries
            .entry(key.clone())
            .or_insert_with(|| Entry::new(key, uid, next.clone()));
        let pod = next.pod();
        entry.state.send_modify(|state| {
            match state.pod() == pod {
                true => next.desktop = state.desktop.take(),
                false => entry.poll = None,
            }
            *state = next;
        });
        if let (None, Some(pod)) = (&entry.poll, pod) {
            let poll = poll(
                self.pods.clone(),
                pod,
                entry.state.clone(),
                self.changes.clone(),
            );
            entry.poll = Some(AbortOnDropHandle::new(tokio::spawn(poll)));
        }
    }
}

impl Entry {
    fn new((namespace, name): Key, uid: String, first: Snapshot) -> Self {
        let (state, receiver) = watch::channel(first);
        let screen = Screen {
            namespace,
            name,
            uid,
            bot_calls: Arc::new(Semaphore::new(CALLS_IN_FLIGHT)),
            person_calls: Arc::new(Semaphore::new(CALLS_IN_FLIGHT)),
            requested_on: Default::default(),
            help_announced: Default::default(),
            state: receiver,
        };
        Self {
            screen: Arc::new(screen),
            state,
            poll: None,
        }
    }
}

async fn poll(
    pods: Pods,
    pod: (Target, Option<String>),
    state: watch::Sender<Snapshot>,
    changes: watch::Sender<()>,
) {
    let mut revision = None;
    let mut last_answer = Instant::now();
    loop {
        let desktop = pods.status(&pod.0, revision).await.ok();
        let desktop = desktop.filter(|desktop| botscreen_protocol::is_supported(desktop.protocol));
        revision = desktop.as_ref().map(|desktop| desktop.revision);
        if desktop.is_some() {
            last_answer = Instant::now();
        }
        let changed = state.send_if_modified(|state| {
            let news =
                state.pod().as_ref() == Some(&pod) && state.desktop.as_deref() != desktop.as_ref();
            if news {
                state.desktop = desktop.map(Arc::new);
            }
            news
        });
        if changed {
            changes.send_replace(());
        }
        // A caller may be waiting for a pod that has only just started, so it is asked often at first.
        tokio::time::sleep((last_answer.elapsed() / 20).clamp(POLL_PAUSE.0, POLL_PAUSE.1)).await;
    }
}
