//! Saves what predictions read of a cluster, and nothing else.
//!
//! There is no list of secret fields to keep current. Each object is decoded as it would be for a
//! prediction, and whatever its record passes over is dropped.

use serde_ignored::Path;
use serde_json::{Value, json, value::RawValue};
use taintgate_model::{
    Builder, Snapshot,
    object::{DumpInfo, Kind},
};

use crate::{Api, ApiError, Collection, Scope, snapshot::OnPage};

impl Api {
    /// Gives `sink` each object, and last a [`DumpInfo`]. Returns the snapshot that they make.
    pub async fn dump(
        &self,
        scope: &Scope,
        sink: &dyn Fn(Kind, &Value),
    ) -> Result<Snapshot, ApiError> {
        let mut builder = Builder::new(self.default_namespace());
        let on_page = |list: &Collection, items: &[Box<RawValue>]| {
            let reduced = items
                .iter()
                .filter_map(|item| reduce(list.kind, serde_json::from_str(item.get()).ok()?));
            reduced.for_each(|item| sink(list.kind, &typed(item, &list.version, list.kind)));
        };
        self.read_pages(scope, &mut builder, OnPage::Show(&on_page))
            .await?;
        let snapshot = builder.finish();
        // An object that cannot be decoded is left out, so its kind is not complete.
        let malformed = (snapshot.malformed.keys())
            .map(|id| (id.kind, format!("{id} could not be read").into()));
        let info = DumpInfo {
            listed: snapshot
                .listed
                .iter()
                .map(|kind| kind.resource().into())
                .collect(),
            unread: (malformed.chain(snapshot.unread.clone()))
                .map(|(kind, why)| (kind.resource().into(), why))
                .collect(),
        };
        sink(
            Kind::DumpInfo,
            &typed(json!(info), Kind::DumpInfo.api_version(), Kind::DumpInfo),
        );
        Ok(snapshot)
    }
}

fn typed(mut object: Value, version: &str, kind: Kind) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.extend([
            ("apiVersion".into(), version.into()),
            ("kind".into(), kind.name().into()),
        ]);
    }
    object
}

/// As a JSON pointer.
fn pointer(path: &Path<'_>) -> String {
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}/{index}", pointer(parent)),
        Path::Map { parent, key } => format!(
            "{}/{}",
            pointer(parent),
            key.replace('~', "~0").replace('/', "~1")
        ),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => pointer(parent),
    }
}

/// `None` if it cannot be decoded.
fn reduce(kind: Kind, mut object: Value) -> Option<Value> {
    let (mut unknown, mut unopened) = (Vec::new(), Vec::new());
    let mut passed_over = |path: Path<'_>| match path {
        Path::Map { parent, key } => unknown.push((pointer(parent), key)),
        // The record notes only that it is there.
        _ => unopened.push(pointer(&path)),
    };
    kind.decode(serde_ignored::Deserializer::new(&object, &mut passed_over))
        .ok()?;
    for (parent, key) in unknown {
        object.pointer_mut(&parent)?.as_object_mut()?.remove(&key);
    }
    for pointer in unopened {
        match object.pointer_mut(&pointer)? {
            Value::Object(fields) => fields.clear(),
            Value::Array(items) => items.clear(),
            Value::String(text) => text.clear(),
            _ => {}
        }
    }
    Some(object)
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use taintgate_model::object::Pod;

    use super::*;

    #[test]
    fn only_what_the_record_reads_is_left() {
        let secret = "hunter2";
        let container = json!({
            "name": "main",
            "args": [secret],
            "env": [{"name": "PASSWORD", "value": secret}],
            "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": secret}]}},
            "resources": {"requests": {"example.com/gpu": "1"}},
        });
        let pod = json!({
            "metadata": {"name": "p", "labels": {"a/b": "c"}, "annotations": {"note": secret, "kubernetes.io/config.mirror": secret}},
            "spec": {
                "containers": [container],
                "schedulingGates": [{"name": secret}],
                "volumes": [{"name": "a", "emptyDir": {"medium": secret}}, {"name": "b", "csi": {"volumeAttributes": {"key": secret}}}],
            },
            "status": {"containerStatuses": [{"state": {"terminated": {"reason": "Error", "message": secret}}}]},
        });
        let reduced = reduce(Kind::Pod, pod.clone()).unwrap();
        assert!(!reduced.to_string().contains(secret), "{reduced}");
        assert_eq!(
            Pod::deserialize(reduced).unwrap(),
            Pod::deserialize(pod).unwrap()
        );
    }
}
