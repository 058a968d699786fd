//! Some objects of one kind, narrowed on the server, and one page of them.

use std::time::Duration;

use futures::TryStreamExt;
use http::{HeaderValue, header};
use http_body_util::BodyExt;
use kube::core::{
    Request,
    params::{ListParams, WatchParams},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use taintgate_gate::Source;
use taintgate_model::{
    Str,
    object::{Kind, Namespace, Object, ObjectId, ObjectMeta, group},
    selector::Selector,
};

use crate::{
    Api, ApiError,
    page::{Page, PageReader},
    protobuf::{
        self, ListReader,
        schema::{self, Message},
    },
};

const DISCOVERY_DEADLINE: Duration = Duration::from_secs(10);

/// Some objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Collection {
    /// Their kind.
    pub kind: Kind,
    /// The `apiVersion` to ask for.
    pub(crate) version: Str,
    namespace: Option<Str>,
    labels: Option<String>,
    fields: Option<String>,
    /// Whether only the fields of the model's records are wanted.
    as_records: bool,
}

impl Collection {
    /// Every object of the kind.
    pub fn all(kind: Kind) -> Self {
        Self {
            kind,
            version: kind.api_version().into(),
            namespace: None,
            labels: None,
            fields: None,
            as_records: false,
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
            Source::ResourceSlices(driver) => {
                Self::all(Kind::ResourceSlice).with_field("spec.driver", driver)
            }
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

    /// For a caller that decodes the model's records. Nodes and pods are then listed in protobuf.
    pub fn into_records(self) -> Self {
        Self {
            as_records: true,
            ..self
        }
    }

    fn message(&self) -> Option<Message> {
        match self.kind {
            Kind::Node if self.as_records => Some(schema::NODE),
            Kind::Pod if self.as_records => Some(schema::POD),
            _ => None,
        }
    }

    /// Whether it has every object of its kind.
    pub(crate) fn is_whole(&self) -> bool {
        self.namespace.is_none() && self.labels.is_none() && self.fields.is_none()
    }

    /// The collection's path, without its selectors.
    pub fn path(&self) -> String {
        let (version, resource) = (&self.version, self.kind.resource());
        let root = if version.contains('/') { "apis" } else { "api" };
        match &self.namespace {
            Some(namespace) => format!("/{root}/{version}/namespaces/{namespace}/{resource}"),
            None => format!("/{root}/{version}/{resource}"),
        }
    }

    pub(crate) fn decode(&self, object: &RawValue) -> Result<Object, ApiError> {
        match self
            .kind
            .decode(&mut serde_json::Deserializer::from_str(object.get()))
        {
            Err(error) if self.kind.is_auxiliary() => {
                let ObjectMeta {
                    namespace, name, ..
                } = serde_json::from_str::<Namespace>(object.get())?.metadata;
                Ok(Object::Malformed(
                    ObjectId {
                        kind: self.kind,
                        namespace,
                        name,
                    },
                    error.to_string().into(),
                ))
            }
            outcome => Ok(outcome?),
        }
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
#[serde(rename_all = "camelCase")]
struct Group {
    name: Str,
    preferred_version: Option<GroupVersion>,
    /// The most preferred first.
    #[serde(default)]
    versions: Vec<GroupVersion>,
}

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    name: Str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupVersion {
    group_version: Str,
}

/// What discovery says of a custom or optional resource whose list failed.
pub(crate) enum Served {
    /// The cluster does not have the kind.
    No,
    /// It has the kind under another version.
    As(Collection),
    /// Nothing that explains the failure.
    Unknown,
}

impl Api {
    pub(crate) async fn page<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        params: &ListParams,
        deadline: Duration,
    ) -> Result<Page<T>, ApiError> {
        let mut request = Request::new(collection.path())
            .list(params)
            .map_err(|e| self.broken(&e))?;
        if collection.message().is_some() {
            let accept = HeaderValue::from_static(protobuf::ACCEPT);
            request.headers_mut().insert(header::ACCEPT, accept);
        }
        let read = async {
            let response = self.send(Ok(request)).await?;
            let media_type = response.headers().get(header::CONTENT_TYPE);
            let is_protobuf = media_type.is_some_and(|own| own == protobuf::MEDIA_TYPE);
            let mut body = (response.into_body().into_data_stream()).map_err(|e| self.broken(&e));
            let Some(message) = collection.message().filter(|_| is_protobuf) else {
                let mut reader = PageReader::new();
                while let Some(chunk) = body.try_next().await? {
                    reader.push(&chunk);
                }
                return Ok(reader.finish()?);
            };
            let mut reader = ListReader::new(message);
            while let Some(chunk) = body.try_next().await? {
                reader.push(&chunk).map_err(|_| ApiError::DecodeProtobuf)?;
            }
            let (metadata, items) = reader.finish().map_err(|_| ApiError::DecodeProtobuf)?;
            let items = Some(items);
            Ok(Page { metadata, items })
        };
        self.within(deadline, read).await
    }

    /// Whether a list failed because the cluster lacks the CRD, or serves another version of it.
    ///
    /// Neither code proves that: RBAC answers 403 before routing can answer 404, and a confused
    /// proxy answers 404 to everything. The list of groups, which every account may read, does,
    /// unless it lacks `apps` too: then it is from an API server that has yet to fill it.
    pub(crate) async fn served(&self, collection: &Collection, error: &ApiError) -> Served {
        let varies =
            Kind::DEVICES.contains(&collection.kind) || Kind::POLICIES.contains(&collection.kind);
        let optional = varies || matches!(collection.kind, Kind::TaintGate | Kind::NodePool);
        if !optional || !matches!(error.code(), Some(403 | 404)) {
            return Served::Unknown;
        }
        let Ok(Groups { groups }) = self.within(DISCOVERY_DEADLINE, self.get("/apis")).await else {
            return Served::Unknown;
        };
        let find = |name: &str| groups.iter().find(|group| group.name == name);
        let found = find(group(&collection.version));
        if let Some(group) = found.filter(|_| varies) {
            return self.served_among(collection, &group.versions).await;
        }
        match found.map(|group| &group.preferred_version) {
            None if find("apps").is_some() => Served::No,
            // Karpenter's versions differ in nothing that is read here. A later TaintGate may.
            Some(Some(preferred))
                if collection.kind == Kind::NodePool
                    && preferred.group_version != collection.version =>
            {
                Served::As(Collection {
                    version: preferred.group_version.clone(),
                    ..collection.clone()
                })
            }
            _ => Served::Unknown,
        }
    }

    /// For a group whose versions each have only some of its kinds. The records read them all.
    async fn served_among(&self, collection: &Collection, versions: &[GroupVersion]) -> Served {
        for GroupVersion { group_version } in versions {
            let path = format!("/apis/{group_version}");
            let Ok(Resources { resources }) =
                self.within(DISCOVERY_DEADLINE, self.get(&path)).await
            else {
                return Served::Unknown;
            };
            if resources
                .iter()
                .any(|own| own.name == collection.kind.resource())
            {
                let version = group_version.clone();
                return match version == collection.version {
                    true => Served::Unknown,
                    false => Served::As(Collection {
                        version,
                        ..collection.clone()
                    }),
                };
            }
        }
        Served::No
    }
}
