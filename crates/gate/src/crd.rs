//! The CustomResourceDefinition, generated from the types.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use crate::{
    names::{API_VERSION, GROUP, KIND, PLURAL},
    spec::Spec,
    status::GateStatus,
};

/// The CustomResourceDefinition of TaintGate.
pub fn crd() -> Value {
    let column = |name: &str, kind: &str, path: &str, priority: u8| json!({"name": name, "type": kind, "jsonPath": path, "priority": priority});
    let condition = |kind: &str| format!(".status.conditions[?(@.type==\"{kind}\")].status");
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{PLURAL}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Cluster",
            "names": {"kind": KIND, "plural": PLURAL, "singular": "taintgate", "shortNames": ["tg"]},
            "versions": [{
                "name": API_VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Taint", "string", ".spec.taint.key", 0),
                    column("Ready", "string", &condition("Ready"), 0),
                    column("Selected", "integer", ".status.nodes.selected", 0),
                    column("Open", "integer", ".status.nodes.open", 0),
                    column("Held", "integer", ".status.nodes.held", 0),
                    column("Timed-Out", "integer", ".status.nodes.timedOut", 0),
                    column("Retainted", "integer", ".status.nodes.retainted", 0),
                    column("Deadlocked", "string", &condition("Deadlocked"), 1),
                    column("Dry-Run", "boolean", ".spec.dryRun", 1),
                    column("Age", "date", ".metadata.creationTimestamp", 0),
                    column("Cause", "string", ".status.summary", 0),
                ],
                "schema": {"openAPIV3Schema": {
                    "description": "A TaintGate lifts a taint from each node once that node meets its requirements.",
                    "type": "object",
                    "required": ["spec"],
                    "properties": {"spec": schema_of::<Spec>(), "status": schema_of::<GateStatus>()},
                }},
            }],
        },
    })
}

/// The fields and values of this release that an installed CRD would drop or refuse. What a later
/// release has added is no matter.
pub fn missing_from_crd(installed: &Value) -> Vec<String> {
    let mut versions = installed["spec"]["versions"]
        .as_array()
        .into_iter()
        .flatten();
    let Some(theirs) = versions.find(|version| version["name"] == API_VERSION) else {
        return vec![format!("the version {API_VERSION}")];
    };
    let (ours, mut missing) = (&crd()["spec"]["versions"][0], Vec::new());
    let [ours, theirs] = [ours, theirs].map(|version| &version["schema"]["openAPIV3Schema"]);
    compare(ours, theirs, "", &mut missing);
    missing
}

fn compare(ours: &Value, theirs: &Value, path: &str, missing: &mut Vec<String>) {
    if let (Some(wanted), Some(known)) = (ours["enum"].as_array(), theirs["enum"].as_array()) {
        let unknown = wanted.iter().filter(|value| !known.contains(value));
        missing.extend(unknown.map(|value| format!("{value} in {path}")));
    }
    if let Some(items) = ours.get("items") {
        compare(items, &theirs["items"], &format!("{path}[]"), missing);
    }
    for (name, field) in ours["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        match theirs["properties"].get(name) {
            Some(installed) => compare(field, installed, &path, missing),
            None => missing.push(path),
        }
    }
}

fn schema_of<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft07()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(make_structural));
    settings.into_generator().into_root_schema_for::<T>()
}

/// Rewrites what JSON Schema allows and a CRD does not.
fn make_structural(schema: &mut Schema) {
    for keyword in ["title", "default"] {
        schema.remove(keyword);
    }
    // The API server prunes unknown fields, and nulls, by itself.
    if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
        schema.remove("additionalProperties");
    }
    if let Some(kinds) = schema.get_mut("type")
        && let Some(kind) = kinds.get(0).cloned()
    {
        *kinds = kind;
    }
    if schema.get("format").is_some_and(|format| format == "uint") {
        schema.insert("format".into(), "int64".into());
    }
    // `kubectl explain` wraps lines itself.
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

#[cfg(test)]
mod tests {

    #[test]
    fn no_rule_builds_a_list_whose_cost_an_older_api_server_cannot_bound() {
        let crd = super::crd().to_string();
        assert!(crd.contains("x-kubernetes-validations"));
        assert!(!crd.contains(".map(") && !crd.contains(".filter("));
    }
}
