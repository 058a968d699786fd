//! Some objects of one kind, narrowed on the server, and one page of them.

use std::time::Duration;

use futures::TryStreamExt;
use http_body_util::BodyExt;
use kube::core::{
    Request,
    params::{ListParams, WatchParams},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use taintgate_core::{
    Str,
    decision::Source,
    object::{Kind, Object},
    selector::Selector,
};

use crate::{
    Api, ApiError,
    page::{Page, PageReader},
};

/// Some objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Collection {
    /// Their kind.
    pub kind: Kind,
    namespace: Option<Str>,
    labels: Option<String>,
    fields: Option<String>,
}

impl Collection {
    /// Every object of the kind.
    pub fn all(kind: Kind) -> Self {
        Self {
            kind,
            namespace: None,
            labels: None,
            fields: None,
        }
    }

    /// What a requirement is judged from.
    pub fn of(source: &Source) -> Self {
        match source {
            Source::Pods(query) => Self {
                labels: Some(query.selector.to_string()),
                ..Self::all(Kind::Pod).within(query.namespace.clone())
            },
            Source::DaemonSets(namespace) => Self::all(Kind::DaemonSet).within(namespace.clone()),
            Source::CsiNodes => Self::all(Kind::CsiNode),
        }
    }

    /// Only those in this namespace, if one is given.
    pub fn within(self, namespace: Option<Str>) -> Self {
        Self { namespace, ..self }
    }

    /// Only those with these labels.
    pub(crate) fn with_labels(self, selector: &Selector) -> Self {
        Self {
            labels: (!selector.is_empty()).then(|| selector.to_string()),
            ..self
        }
    }

    /// Only those whose field has this value.
    pub fn with_field(self, field: &str, value: &str) -> Self {
        Self {
            fields: Some(format!("{field}={value}")),
            ..self
        }
    }

    /// The collection's path, without its selectors.
    pub fn path(&self) -> String {
        let (version, resource) = (self.kind.api_version(), self.kind.resource());
        let root = if version.contains('/') { "apis" } else { "api" };
        match &self.namespace {
            Some(namespace) => format!("/{root}/{version}/namespaces/{namespace}/{resource}"),
            None => format!("/{root}/{version}/{resource}"),
        }
    }

    pub(crate) fn decode(&self, object: &RawValue) -> Result<Object, ApiError> {
        Ok(self
            .kind
            .decode(&mut serde_json::Deserializer::from_str(object.get()))?)
    }

    pub(crate) fn list_params(&self, page: u32) -> ListParams {
        ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            ..ListParams::default().limit(page)
        }
    }

    pub(crate) fn watch_params(&self, seconds: u32) -> WatchParams {
        WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            ..WatchParams::default().timeout(seconds)
        }
    }
}

#[derive(Deserialize)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    name: Str,
}

impl Api {
    pub(crate) async fn page<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        params: &ListParams,
        deadline: Duration,
    ) -> Result<Page<T>, ApiError> {
        let request = Request::new(collection.path())
            .list(params)
            .map_err(|e| self.broken(&e))?;
        let read = async {
            let mut body = self.send(Ok(request)).await?.into_body().into_data_stream();
            let mut reader = PageReader::new();
            while let Some(chunk) = body.try_next().await.map_err(|e| self.broken(&e))? {
                reader.push(&chunk);
            }
            Ok(reader.finish()?)
        };
        self.within(deadline, read).await
    }

    /// Whether a list failed because the cluster does not have the CRD.
    ///
    /// Neither code proves that: RBAC answers 403 before routing can answer 404, and a confused
    /// proxy answers 404 to everything. The list of groups, which every account may read, does,
    /// unless it lacks `apps` too: then it is from an API server that has yet to fill it.
    pub(crate) async fn lacks(&self, collection: &Collection, error: &ApiError) -> bool {
        let custom = matches!(collection.kind, Kind::TaintGate | Kind::NodePool);
        let group = collection
            .kind
            .api_version()
            .split('/')
            .next()
            .unwrap_or_default();
        let unlisted = |served: Groups| {
            let lists = |name: &str| served.groups.iter().any(|other| other.name == name);
            lists("apps") && !lists(group)
        };
        custom
            && matches!(error.code(), Some(403 | 404))
            && self.get("/apis").await.is_ok_and(unlisted)
    }
}
