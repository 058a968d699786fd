//! Reads a live cluster into a snapshot. What cannot be listed is noted, and the rest goes on.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};
use taintgate_core::{
    Str,
    decision::Source,
    object::{Kind, Lease, Object},
    selector::Selector,
    snapshot::{Builder, Snapshot},
};

use crate::{Api, ApiError, Backoff, Collection, page::Page};

const PAGE: u32 = 500;
const PAGE_DEADLINE: Duration = Duration::from_secs(60);
/// How often a page is asked for when the server is busy.
const ATTEMPTS: usize = 4;

/// How much of a cluster to read. Nodes, pools, gates and what gates are judged from always are.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Which other pods.
    pub pods: Pods,
    /// Workloads of these kinds, in this namespace or in all.
    pub workloads: (Vec<Kind>, Option<Str>),
    /// Whether to read what admission depends on.
    pub admission: bool,
    /// Whether to read disruption budgets.
    pub budgets: bool,
    /// Whether to read the controller's Lease.
    pub lease: bool,
}

/// Which pods to read, besides the gates' agents.
#[derive(Clone, Debug, Default)]
pub enum Pods {
    /// No others.
    #[default]
    Agents,
    /// Those on this node.
    On(Str),
    /// All or, if that is denied, those of this namespace.
    All(Str),
}

struct Reader<'a> {
    api: &'a Api,
    builder: RefCell<&'a mut Builder>,
    progress: &'a dyn Fn(Kind, usize),
}

impl Scope {
    pub(crate) fn first_lists(&self) -> Vec<Collection> {
        let mut lists = [Kind::Node, Kind::NodePool, Kind::TaintGate, Kind::DaemonSet]
            .map(Collection::all)
            .to_vec();
        let (kinds, namespace) = &self.workloads;
        let others = kinds.iter().filter(|kind| **kind != Kind::DaemonSet);
        lists.extend(others.map(|kind| Collection::all(*kind).within(namespace.clone())));
        if self.admission {
            lists.extend(
                [Kind::RuntimeClass, Kind::Namespace, Kind::LimitRange].map(Collection::all),
            );
        }
        lists.extend(
            self.lease
                .then(|| Collection::all(Kind::Lease).with_field("metadata.name", Lease::NAME)),
        );
        lists.extend(
            self.budgets
                .then(|| Collection::all(Kind::PodDisruptionBudget)),
        );
        match &self.pods {
            Pods::Agents => {}
            Pods::On(node) => {
                lists.push(Collection::all(Kind::Pod).with_field("spec.nodeName", node))
            }
            Pods::All(_) => lists.push(Collection::all(Kind::Pod)),
        }
        lists
    }

    /// What the first lists show to be needed: the gates' sources, and second tries at what was denied.
    pub(crate) fn follow_ups(&self, so_far: &Snapshot) -> Vec<Collection> {
        let facts = so_far.daemon_set_facts();
        let sources = so_far
            .gates
            .iter()
            .flat_map(|gate| facts.sources_of(gate))
            .filter(|source| match source {
                Source::Pods(_) => !matches!(self.pods, Pods::All(_)),
                Source::DaemonSets(_) => false,
                Source::CsiNodes => true,
            });
        let mut lists: BTreeSet<_> = sources.map(|source| Collection::of(&source)).collect();
        if let Pods::All(namespace) = &self.pods {
            let again = [Kind::Pod, Kind::DaemonSet]
                .into_iter()
                .filter(|kind| so_far.unread.contains_key(kind));
            lists.extend(again.map(|kind| Collection::all(kind).within(Some(namespace.clone()))));
        }
        lists.into_iter().collect()
    }
}

impl Api {
    /// Adds the cluster's objects to `builder`. `progress` is told of each page's kind and length.
    pub async fn read(
        &self,
        scope: &Scope,
        builder: &mut Builder,
        progress: &dyn Fn(Kind, usize),
    ) -> Result<(), ApiError> {
        let reader = Reader {
            api: self,
            builder: RefCell::new(builder),
            progress,
        };
        reader.read(scope.first_lists()).await?;
        let follow_ups = scope.follow_ups(reader.builder.borrow().peek());
        reader.read(follow_ups).await
    }
}

/// A missing right is noted in the snapshot. Any other failure is returned.
pub(crate) fn note_denial(
    builder: &mut Builder,
    list: &Collection,
    error: ApiError,
) -> Result<(), ApiError> {
    if error.code() != Some(403) {
        return Err(error);
    }
    builder.unread(
        list.kind,
        format!("this account may not list {}", list.kind.resource()),
    );
    Ok(())
}

impl Reader<'_> {
    async fn read(&self, lists: Vec<Collection>) -> Result<(), ApiError> {
        let outcomes = join_all(lists.iter().map(|list| self.list(list))).await;
        for (list, outcome) in lists.iter().zip(outcomes) {
            if let Err(error) = outcome
                && !self.api.lacks(list, &error).await
            {
                note_denial(&mut self.builder.borrow_mut(), list, error)?;
            }
        }
        Ok(())
    }

    async fn list(&self, collection: &Collection) -> Result<(), ApiError> {
        let mut add = |items: Vec<Box<RawValue>>| {
            (self.progress)(collection.kind, items.len());
            let mut builder = self.builder.borrow_mut();
            items
                .iter()
                .try_for_each(|item| collection.decode(item).map(|object| builder.add(object)))
        };
        self.api.pages(collection, &mut add).await
    }
}

impl Api {
    /// Gives `sink` each object of the collection.
    pub async fn list(
        &self,
        collection: &Collection,
        sink: &mut dyn FnMut(Object),
    ) -> Result<(), ApiError> {
        let mut each = |items: Vec<Box<RawValue>>| {
            items
                .iter()
                .try_for_each(|item| collection.decode(item).map(&mut *sink))
        };
        self.pages(collection, &mut each).await
    }

    /// The selected nodes, whole.
    pub async fn whole_nodes(&self, selector: &Selector) -> Result<Vec<Value>, ApiError> {
        let mut nodes = Vec::new();
        let mut add = |items: Vec<serde_json::Map<String, Value>>| {
            // A list's items name no kind.
            let header = [("apiVersion", "v1"), ("kind", "Node")]
                .map(|(key, value)| (key.to_owned(), value.into()));
            nodes.extend(
                items
                    .into_iter()
                    .map(|node| Value::Object(node.into_iter().chain(header.clone()).collect())),
            );
            Ok(())
        };
        self.pages(&Collection::all(Kind::Node).with_labels(selector), &mut add)
            .await
            .map(|()| nodes)
    }

    async fn pages<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        each: &mut dyn FnMut(Vec<T>) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let (mut params, mut backoff, mut attempts) =
            (collection.list_params(PAGE), Backoff::default(), 1);
        loop {
            match self.page(collection, &params, PAGE_DEADLINE).await {
                Ok(Page { metadata, items }) => {
                    each(items.unwrap_or_default())?;
                    if metadata.next.is_empty() {
                        return Ok(());
                    }
                    (params.continue_token, attempts) = (Some(metadata.next), 1);
                }
                Err(error) if attempts < ATTEMPTS && matches!(error.code(), Some(429 | 500..)) => {
                    attempts += 1;
                    tokio::time::sleep(backoff.after(&error).min(PAGE_DEADLINE / 6)).await;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
