//! The objects that a resource owns: whose they are, and keeping them as they should be.

use super::{
    MANAGER,
    cache::{Cache, Tagger},
    credentials,
    outcome::{Cause, Outcome, UNWATCHED},
};
use crate::watch::Source;
use botscreen_crds::names::{self, MANAGED_BY, MANAGED_BY_LABEL};
use futures::{Stream, StreamExt, stream};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, ServiceAccount},
        networking::v1::NetworkPolicy,
        policy::v1::PodDisruptionBudget,
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions},
    runtime::watcher,
};
use serde::{Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, fmt::Debug, sync::Arc};

/// A resource, as its children name it.
pub struct Owner {
    pub namespace: String,
    pub reference: OwnerReference,
    label: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Owned,
    /// Made for a resource of this name, and tied to none: a retained volume, say.
    Adoptable,
    /// Left by a deleted resource of this name, and about to be collected.
    Inherited,
    Foreign,
}

impl Owner {
    pub fn new<K: Resource<DynamicType = ()>>(resource: &K, label: &'static str) -> Self {
        Self {
            namespace: resource.namespace().unwrap_or_default(),
            reference: resource.controller_owner_ref(&()).unwrap_or_default(),
            label,
        }
    }

    pub fn name(&self) -> &str {
        &self.reference.name
    }

    /// The label that selects this resource's children.
    pub fn selector(&self) -> BTreeMap<String, String> {
        [(self.label.into(), names::label_value(self.name()))].into()
    }

    pub fn child(&self, name: String) -> ObjectMeta {
        let mut labels = self.selector();
        labels.insert(MANAGED_BY_LABEL.into(), MANAGED_BY.into());
        ObjectMeta {
            name: Some(name),
            namespace: Some(self.namespace.clone()),
            labels: Some(labels),
            annotations: Some([(names::OWNER_ANNOTATION.into(), self.name().into())].into()),
            owner_references: Some(vec![self.reference.clone()]),
            ..Default::default()
        }
    }

    pub fn ownership(&self, child: &impl ResourceExt) -> Ownership {
        let ours = &self.reference;
        match child
            .owner_references()
            .iter()
            .find(|r| r.controller == Some(true))
        {
            Some(theirs) if theirs.uid == ours.uid => Ownership::Owned,
            Some(theirs) if (&theirs.kind, &theirs.name) == (&ours.kind, &ours.name) => {
                Ownership::Inherited
            }
            None if includes(child.labels(), &self.selector()) => Ownership::Adoptable,
            _ => Ownership::Foreign,
        }
    }
}

/// The name of the resource that a child with this label was made for.
pub fn owner_name(child: &impl ResourceExt, label: &str) -> Option<String> {
    let short = child.labels().get(label)?;
    Some(
        child
            .annotations()
            .get(names::OWNER_ANNOTATION)
            .unwrap_or(short)
            .clone(),
    )
}

pub fn includes<V: PartialEq>(all: &BTreeMap<String, V>, some: &BTreeMap<String, V>) -> bool {
    some.iter().all(|(key, value)| all.get(key) == Some(value))
}

pub trait Child:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    /// Whether what lies below the metadata is as desired.
    fn satisfies(&self, _desired: &Self) -> bool {
        true
    }

    /// Drops what is not worth its room in the cache.
    fn slim(&mut self) {}

    fn describe(&self) -> String {
        format!("{} {}", Self::kind(&()), self.name_any())
    }
}

impl Child for Pod {}
impl Child for ServiceAccount {}

/// Their contents are told apart by name or annotation.
impl Child for ConfigMap {
    fn slim(&mut self) {
        self.data = None;
    }
}

impl Child for Secret {
    fn slim(&mut self) {
        credentials::forget_key(self);
    }

    fn satisfies(&self, desired: &Self) -> bool {
        self.data
            .as_ref()
            .zip(desired.data.as_ref())
            .is_some_and(|(all, ours)| includes(all, ours))
    }
}

impl Child for NetworkPolicy {
    fn satisfies(&self, desired: &Self) -> bool {
        self.spec == desired.spec
    }
}

impl Child for PodDisruptionBudget {
    fn satisfies(&self, desired: &Self) -> bool {
        self.spec == desired.spec
    }
}

impl Child for PersistentVolumeClaim {
    fn satisfies(&self, desired: &Self) -> bool {
        let resources = |claim: &Self| claim.spec.clone().and_then(|spec| spec.resources?.requests);
        resources(self) == resources(desired)
    }
}

/// Why a child is not as it should be.
#[derive(Debug)]
pub enum Setback {
    /// To be told in status.
    Obstacle(Outcome),
    /// To be retried.
    Api(kube::Error),
}

impl From<kube::Error> for Setback {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

impl Setback {
    pub fn of_refusal(child: &impl Child, error: kube::Error) -> Self {
        Outcome::of_refusal(&child.describe(), error).map_or_else(Self::Api, Self::Obstacle)
    }

    /// What needs a person is told before what passes by itself.
    pub fn gravest(all: impl IntoIterator<Item = Self>) -> kube::Result<Option<Outcome>> {
        let obstacles: kube::Result<Vec<_>> = all.into_iter().map(Self::into_outcome).collect();
        Ok(obstacles?
            .into_iter()
            .min_by_key(|outcome| !matches!(outcome, Outcome::Stalled(_))))
    }

    pub fn into_outcome(self) -> kube::Result<Outcome> {
        match self {
            Self::Obstacle(outcome) => Ok(outcome),
            Self::Api(error) => Err(error),
        }
    }
}

/// Parts what the status tells from what is retried.
pub fn told<T>(result: Result<T, Setback>) -> kube::Result<Result<T, Outcome>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(setback) => setback.into_outcome().map(Err),
    }
}

pub fn name_taken(child: &impl Child) -> Outcome {
    let message = format!(
        "{} exists and was not made for this resource; it is left alone, so delete it or choose another name",
        child.describe()
    );
    Outcome::Stalled(Cause::new("NameTaken", message).recheck(UNWATCHED))
}

/// The children of one kind. The cache holds only what carries the controller's label.
pub struct Children<K: Child> {
    client: Client,
    pub cache: Arc<Cache<K>>,
}

impl<K: Child> Children<K> {
    /// The cache fills while the stream of changes is polled. It takes the children that have `label`,
    /// or all if there is none.
    pub fn watch(
        source: &Source,
        label: Option<&str>,
    ) -> (Self, impl Stream<Item = watcher::Result<K>> + use<K>) {
        Self::watch_tagged(source, label, |_| None)
    }

    pub fn watch_tagged(
        source: &Source,
        label: Option<&str>,
        tagger: Tagger<K>,
    ) -> (Self, impl Stream<Item = watcher::Result<K>> + use<K>) {
        let mut selector = format!("{MANAGED_BY_LABEL}={MANAGED_BY}");
        selector.extend(label.map(|label| format!(",{label}")));
        let cache = Arc::new(Cache::new(tagger));
        let children = Self {
            client: source.client.clone(),
            cache: cache.clone(),
        };
        let changes = source.changes(&selector);
        let news = changes.flat_map(move |change| stream::iter(cache.apply(change)));
        (children, news.map(Ok))
    }

    pub fn api(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    fn cached(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.cache.get(namespace, name).map(Arc::new)
    }

    /// What has this name, whoever made it. The cache alone cannot tell that nothing has.
    pub async fn any(&self, namespace: &str, name: &str) -> kube::Result<Option<Arc<K>>> {
        match self.cached(namespace, name) {
            Some(child) => Ok(Some(child)),
            None => {
                let mut found = self.api(namespace).get_opt(name).await?;
                found.iter_mut().for_each(K::slim);
                Ok(found.map(Arc::new))
            }
        }
    }

    /// The owner's child of this name, if the name is not in another's use.
    pub async fn find(&self, owner: &Owner, name: &str) -> Result<Option<Arc<K>>, Setback> {
        let Some(child) = self.any(&owner.namespace, name).await? else {
            return Ok(None);
        };
        let ownership = owner.ownership(&*child);
        if ownership == Ownership::Foreign {
            return Err(Setback::Obstacle(name_taken(&*child)));
        }
        if ownership == Ownership::Inherited || child.meta().deletion_timestamp.is_some() {
            let message = format!("the former {} is still being deleted", child.describe());
            return Err(Setback::Obstacle(Outcome::Waiting(Cause::new(
                "AwaitingDeletion",
                message,
            ))));
        }
        Ok(Some(child))
    }

    /// Applies `desired`, unless what was found is so already.
    pub async fn put(&self, found: Option<&K>, mut desired: K) -> Result<(), Setback> {
        let mut params = PatchParams::apply(MANAGER);
        if let Some(found) = found {
            if is_current(found, &desired) {
                return Ok(());
            }
            // Or a stale cache would bring a deleted child back, old tokens and all.
            desired.meta_mut().uid = found.uid();
            params = params.force();
        }
        let api = self.api(&desired.namespace().unwrap_or_default());
        match api
            .patch(&desired.name_any(), &params, &Patch::Apply(&desired))
            .await
        {
            Ok(_) => Ok(()),
            Err(error) => Err(Setback::of_refusal(&desired, error)),
        }
    }

    /// Unlike an apply, it fails if a child of this name exists.
    pub async fn create(&self, child: &K) -> Result<(), Setback> {
        let params = PostParams {
            field_manager: Some(MANAGER.into()),
            ..Default::default()
        };
        let api = self.api(&child.namespace().unwrap_or_default());
        let created = api.create(&params, child).await;
        created
            .map(drop)
            .map_err(|error| Setback::of_refusal(child, error))
    }

    pub async fn ensure(&self, owner: &Owner, desired: K) -> Result<(), Setback> {
        let found = self.find(owner, &desired.name_any()).await?;
        self.put(found.as_deref(), desired).await
    }

    /// One that the cache has yet to see causes another reconcile when it arrives.
    pub async fn ensure_absent(&self, owner: &Owner, name: &str) -> Result<(), Setback> {
        match self.cached(&owner.namespace, name) {
            Some(child) if owner.ownership(&*child) == Ownership::Owned => {
                self.delete(&child, None).await
            }
            _ => Ok(()),
        }
    }

    /// Deletes this very object, never a later one of its name, and if given only at `resource_version`.
    pub async fn delete(&self, child: &K, resource_version: Option<String>) -> Result<(), Setback> {
        let preconditions = Preconditions {
            uid: child.uid(),
            resource_version,
        };
        let params = DeleteParams::default().preconditions(preconditions);
        let api = self.api(&child.namespace().unwrap_or_default());
        match api.delete(&child.name_any(), &params).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            Err(error) => Err(Setback::of_refusal(child, error)),
            Ok(_) => Ok(()),
        }
    }
}

pub fn is_current<K: Child>(found: &K, desired: &K) -> bool {
    let controller = |child: &K| {
        let references = child.owner_references();
        references
            .iter()
            .find(|r| r.controller == Some(true))
            .map(|r| r.uid.clone())
    };
    includes(found.labels(), desired.labels())
        && includes(found.annotations(), desired.annotations())
        && controller(found) == controller(desired)
        && found.satisfies(desired)
}
