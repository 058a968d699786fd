//! Reads a live cluster into a snapshot. What cannot be listed is noted, and the rest goes on.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};
use taintgate_model::{
    Builder,
    object::{Kind, Object},
    selector::Selector,
};

use crate::{
    Api, ApiError, Backoff, Collection, Scope,
    collection::Served,
    page::{PAGE, Page},
};

/// For nodes and pods, whose pages are never held whole. In pages of 500 they cost the API server a
/// third more. A page must still arrive within the deadline over a slow link.
const LONG_PAGE: u32 = 2500;
/// How many lists are under way at once.
const CONCURRENCY: usize = 16;
/// How often a page is asked for again when the server fails without a `Retry-After`.
const UNINVITED_RETRIES: usize = 3;
/// How long a command waits for a custom resource that it can do without.
const ASIDE_DEADLINE: Duration = Duration::from_secs(5);

/// Who is told of each page.
#[derive(Clone, Copy)]
pub(crate) enum OnPage<'a> {
    /// Of its kind and its length.
    Count(&'a dyn Fn(Kind, usize)),
    /// Of its objects as they came, in JSON.
    Show(&'a dyn Fn(&Collection, &[Box<RawValue>])),
}

struct Reader<'a> {
    api: &'a Api,
    scope: &'a Scope,
    builder: RefCell<&'a mut Builder>,
    on_page: OnPage<'a>,
}

impl Api {
    /// Adds the cluster's objects to `builder`. `progress` is told of each page's kind and length.
    pub async fn read(
        &self,
        scope: &Scope,
        builder: &mut Builder,
        progress: &dyn Fn(Kind, usize),
    ) -> Result<(), ApiError> {
        self.read_pages(scope, builder, OnPage::Count(progress))
            .await
    }

    pub(crate) async fn read_pages(
        &self,
        scope: &Scope,
        builder: &mut Builder,
        on_page: OnPage<'_>,
    ) -> Result<(), ApiError> {
        let reader = Reader {
            api: self,
            scope,
            builder: RefCell::new(builder),
            on_page,
        };
        let mut done = BTreeSet::new();
        loop {
            let mut lists = scope.collections(reader.builder.borrow().peek());
            lists.retain(|list| done.insert(list.clone()));
            if lists.is_empty() {
                return Ok(());
            }
            let reads = stream::iter(&lists).map(Ok);
            reads
                .try_for_each_concurrent(CONCURRENCY, |list| reader.read(list))
                .await?;
        }
    }
}

impl Reader<'_> {
    async fn read(&self, list: &Collection) -> Result<(), ApiError> {
        let read = self.list_as_served(list);
        let outcome = if self.scope.is_an_aside(list.kind) {
            self.api
                .within(self.api.deadline(ASIDE_DEADLINE), read)
                .await
        } else {
            read.await
        };
        if outcome.is_ok() && list.is_whole() {
            self.builder.borrow_mut().listed(list.kind);
        }
        outcome.or_else(|error| {
            (self.scope).note_failure(&mut self.builder.borrow_mut(), list.kind, error)
        })
    }

    async fn list_as_served(&self, list: &Collection) -> Result<(), ApiError> {
        let Err(error) = self.list(list).await else {
            return Ok(());
        };
        match self.api.served(list, &error).await {
            Served::No => {
                self.builder.borrow_mut().unserved(list.kind);
                Ok(())
            }
            Served::As(other) => self.list(&other).await,
            Served::Unknown => Err(error),
        }
    }

    async fn list(&self, collection: &Collection) -> Result<(), ApiError> {
        match (self.on_page, collection.kind) {
            (OnPage::Count(_), Kind::Node) => return self.records(collection, Object::Node).await,
            (OnPage::Count(_), Kind::Pod) => return self.records(collection, Object::Pod).await,
            _ => {}
        }
        let mut add = |items: Vec<Box<RawValue>>| {
            match self.on_page {
                OnPage::Count(count) => count(collection.kind, items.len()),
                OnPage::Show(show) => show(collection, &items),
            }
            let mut builder = self.builder.borrow_mut();
            items
                .iter()
                .try_for_each(|item| collection.decode(item).map(|object| builder.add(object)))
        };
        self.api.pages(collection, PAGE, &mut add).await
    }

    /// For the kinds that are most of a cluster, and are decoded as they arrive.
    async fn records<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        object: fn(T) -> Object,
    ) -> Result<(), ApiError> {
        let mut add = |items: Vec<T>| {
            if let OnPage::Count(count) = self.on_page {
                count(collection.kind, items.len());
            }
            let mut builder = self.builder.borrow_mut();
            items.into_iter().for_each(|item| builder.add(object(item)));
            Ok(())
        };
        let collection = collection.clone().into_records();
        self.api.pages(&collection, LONG_PAGE, &mut add).await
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
        self.pages(collection, PAGE, &mut each).await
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
        let selected = Collection::all(Kind::Node).with_labels(selector);
        self.pages(&selected, PAGE, &mut add).await.map(|()| nodes)
    }

    async fn pages<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        length: u32,
        each: &mut dyn FnMut(Vec<T>) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let mut params = collection.list_params(length);
        loop {
            let mut uninvited = 0..UNINVITED_RETRIES;
            let retries = |error: &ApiError| {
                error.invites_a_retry()
                    || matches!(error.code(), Some(429 | 500..)) && uninvited.next().is_some()
            };
            let read = || self.page(collection, &params, self.read_deadline());
            let Page { metadata, items } = Backoff::default().retry(retries, read).await?;
            each(items.unwrap_or_default())?;
            if metadata.next.is_empty() {
                return Ok(());
            }
            params.continue_token = Some(metadata.next);
        }
    }
}
