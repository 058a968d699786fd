//! Other tools' configuration, as TaintGates.

use serde::Deserialize;
use serde_json::{Value, json};
use taintgate_core::{gate::Gate, well_known::ISTIO_NOT_READY};

use crate::{Problem, Tree};

const ENABLE: &str = "PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS";
const TAINT_NAME: &str = "PILOT_NODE_UNTAINT_CONTROLLERS_TAINT_NAME";

/// One gate, and what to know about it.
#[derive(Debug)]
pub struct Imported {
    /// The gate's name.
    pub name: String,
    /// Its spec.
    pub spec: Value,
    /// What does not carry over, and what to do next.
    pub notes: Vec<String>,
}

/// `None` if the object configures no tool that we know.
pub fn import(object: &Tree<'_>) -> Result<Option<Imported>, Problem> {
    let imported = match object.text("kind") {
        Some("NodeReadinessRule") => Some(readiness_rule(object)?),
        Some("IstioOperator") => object
            .get("spec")
            .and_then(|spec| istio(spec.get("values").unwrap_or(spec), Some(spec))),
        Some(_) => None,
        None => istio(object, None),
    };
    match imported
        .as_ref()
        .map(|imported| Gate::from_spec(&imported.name, &imported.spec).policy)
    {
        Some(Err(error)) => Err(Problem::at(
            object.at,
            format_args!("the gate would be invalid: {error}"),
        )),
        _ => Ok(imported),
    }
}

/// istiod's chart lays everything under `pilot` over the top level.
fn istio(values: &Tree<'_>, operator: Option<&Tree<'_>>) -> Option<Imported> {
    let value = |path: &str| {
        [format!("pilot.{path}"), path.into()]
            .iter()
            .find_map(|path| values.text(path).filter(|text| !text.is_empty()))
    };
    let in_operator = |path: &str| operator?.text(path);
    let variable = |name: &str| {
        in_operator(&format!("components.pilot.k8s.env.{name}"))
            .or_else(|| value(&format!("env.{name}")))
    };
    let switches = [value("taint.enabled"), variable(ENABLE)];
    switches
        .iter()
        .chain(&[value("taint.name"), value("taint.namespace")])
        .flatten()
        .next()?;

    let home = in_operator("components.pilot.namespace")
        .or(value("global.istioNamespace"))
        .or(in_operator("namespace"));
    let namespace = value("taint.namespace").or(home).unwrap_or("istio-system");
    let key = variable(TAINT_NAME)
        .or(value("taint.name"))
        .unwrap_or(ISTIO_NOT_READY);
    let mut notes = vec![format!(
        "To turn istiod's controller off, unset both pilot.taint.enabled and {ENABLE}."
    )];
    if !switches
        .iter()
        .flatten()
        .any(|switch| ["true", "yes", "on", "1"].contains(&switch.to_lowercase().as_str()))
    {
        notes.push("istiod's controller is off in this configuration; the gate lifts the taint all the same.".into());
    }
    if value("taint.namespace").is_none() {
        notes.push(format!("pilot.taint.namespace is not set, so this assumes that istio-cni runs beside istiod, in {namespace}."));
    }
    if in_operator("components.cni.namespace").is_some_and(|own| own != namespace) {
        notes.push(format!("components.cni.namespace is not {namespace}, so neither istiod nor this gate would find the agent. Correct the namespace."));
    }
    let pod =
        json!({"namespace": namespace, "selector": {"matchLabels": {"k8s-app": "istio-cni-node"}}});
    Some(Imported {
        name: "istio".into(),
        spec: json!({"taint": {"key": key}, "requires": [{"pod": pod}]}),
        notes,
    })
}

fn readiness_rule(rule: &Tree<'_>) -> Result<Imported, Problem> {
    let lacking = |field| {
        Problem::at(
            rule.at,
            format_args!("the NodeReadinessRule has no {field}"),
        )
    };
    let name = rule
        .text("metadata.name")
        .ok_or_else(|| lacking("metadata.name"))?;
    let spec = Value::deserialize(rule.get("spec").ok_or_else(|| lacking("spec"))?)?;
    let mut notes = vec![
        "taintgate does not taint nodes that join without the taint; have them register with it.".into(),
        "Stop the old controller before deleting the rule, or it lifts the taint from nodes that are not ready.".into(),
    ];
    let mut requires = Vec::new();
    for condition in spec["conditions"].as_array().into_iter().flatten() {
        requires.push(json!({"condition": {"type": condition["type"], "status": condition["requiredStatus"]}}));
        let unreported = condition
            .get("defaultStatus")
            .unwrap_or(&json!("Unknown"))
            .clone();
        if unreported == condition["requiredStatus"] {
            notes.push(format!("A missing condition {} passes the rule, but holds the gate: defaultStatus does not carry over.", condition["type"]));
        }
    }
    if spec["conditionPolicy"] == "anyOf" {
        requires = vec![json!({"anyOf": requires})];
    }
    let mut gate = json!({"taint": {"key": spec["taint"]["key"], "effect": spec["taint"]["effect"]}, "requires": requires});
    for field in ["nodeSelector", "dryRun"]
        .into_iter()
        .filter(|field| !spec[field].is_null())
    {
        gate[field] = spec[field].clone();
    }
    match spec["enforcementMode"].as_str() {
        Some("continuous") => notes.push(format!(
            "The rule is continuous. Once its controller is off, add `retaint: {{when: [Failure], after: 0s, maxNodes: 10%, effect: {}}}`; unlike the rule, that has a cap and the value taintgate.",
            spec["taint"]["effect"].as_str().unwrap_or("NoSchedule")
        )),
        _ => notes.push("Unlike a bootstrap-only rule, the gate also lifts the taint if someone puts it back.".into()),
    }
    let known = [
        "conditions",
        "conditionPolicy",
        "enforcementMode",
        "taint",
        "nodeSelector",
        "dryRun",
    ];
    let others = spec
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(field, _)| !known.contains(&field.as_str()));
    notes.extend(others.map(|(field, _)| format!("spec.{field} does not carry over.")));
    Ok(Imported {
        name: name.into(),
        spec: gate,
        notes,
    })
}
