//! Other tools' configuration, as TaintGates.

use serde::Deserialize;
use serde_json::{Value, json};
use taintgate_gate::Gate;
use taintgate_model::well_known::ISTIO_NOT_READY;

use crate::{Value as TreeValue, manifest::Manifest, problem::Problem, tree::Tree};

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
pub fn import(manifest: &Manifest) -> Result<Option<Imported>, Problem> {
    let object = manifest.tree();
    let imported = match manifest.type_meta().1 {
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

/// One installation of Istio: its Helm values, and the IstioOperator spec around them, if any.
struct Istio<'t> {
    values: &'t Tree,
    operator: Option<&'t Tree>,
}

impl<'t> Istio<'t> {
    /// istiod's chart lays everything under `pilot` over the top level, except what is empty.
    fn value(&self, path: &str) -> Option<&'t Tree> {
        let paths = [format!("pilot.{path}"), path.into()];
        let mut found = paths.iter().flat_map(|path| self.values.select(path));
        found.find(|tree| tree.value != TreeValue::Null && tree.scalar() != Some(""))
    }

    fn text(&self, path: &str) -> Option<&'t str> {
        self.value(path)?.scalar()
    }

    fn in_operator(&self, path: &str) -> Option<&'t str> {
        self.operator?.text(path).filter(|text| !text.is_empty())
    }

    /// As Helm's `if` sees it, for which even the text "false" is true.
    fn is_enabled(&self) -> bool {
        self.value("taint.enabled").is_some_and(|tree| {
            !matches!(tree.value, TreeValue::Bool(false, _)) && tree.scalar() != Some("0")
        })
    }

    /// A variable of istiod's, where the last to be written counts: `env`, `envVarFrom`, then
    /// `from_the_chart`, and over those the operator's own.
    fn variable(&self, name: &str, from_the_chart: Option<&'t str>) -> Option<&'t str> {
        (self.in_operator(&format!("components.pilot.k8s.env.{name}")))
            .or(from_the_chart)
            .or_else(|| self.text(&format!("envVarFrom.{name}")))
            .or_else(|| self.text(&format!("env.{name}")))
    }

    /// `--cniNamespace`, where `extraContainerArgs` come after the chart's own.
    fn watched_namespace(&self) -> Option<&'t str> {
        let extra = self.value("extraContainerArgs").into_iter();
        let arguments = extra.flat_map(|list| list.items());
        let mut given = arguments.filter_map(|tree| tree.scalar()?.strip_prefix("--cniNamespace="));
        given.next_back().or(self.text("taint.namespace"))
    }

    /// Where istio-cni runs, if the configuration says, and the setting that says so.
    fn cni_namespace(&self) -> Option<(&'t str, String)> {
        let own = self.in_operator("components.cni.namespace");
        // Helm's values do not place another chart, but OpenShift admits this one nowhere else.
        let of_values = ["profile", "global.profile", "platform", "global.platform"]
            .map(|path| self.values.text(path).filter(|_| self.operator.is_none()));
        let mut profiles = of_values
            .into_iter()
            .chain([self.in_operator("profile")])
            .flatten();
        let openshift = profiles.find(|name| ["openshift", "openshift-ambient"].contains(name));
        (own.map(|namespace| (namespace, "components.cni.namespace".into())))
            .or_else(|| Some(("kube-system", format!("The profile {}", openshift?))))
    }
}

fn istio(values: &Tree, operator: Option<&Tree>) -> Option<Imported> {
    let istio = Istio { values, operator };
    let (enabled, named) = (istio.is_enabled(), istio.text("taint.name"));
    let switch = istio.variable(ENABLE, enabled.then_some("true"));
    let watched = istio.watched_namespace();
    switch
        .or(named)
        .or(watched)
        .or(istio.text("taint.enabled"))?;
    let runs =
        switch.is_some_and(|on| ["1", "t", "true", "yes", "on"].contains(&&*on.to_lowercase()));

    let mut notes = vec![format!(
        "To turn istiod's controller off, unset both pilot.taint.enabled and {ENABLE}."
    )];
    if !runs {
        notes.push("istiod's controller is off in this configuration; the gate lifts the taint all the same.".into());
    }
    let from_the_chart = enabled.then(|| named.unwrap_or(ISTIO_NOT_READY));
    let key = (istio.variable(TAINT_NAME, from_the_chart))
        .or(named.filter(|_| !runs))
        .unwrap_or(ISTIO_NOT_READY);
    if let Some(other) = istio
        .variable(TAINT_NAME, None)
        .filter(|other| *other != key)
    {
        notes.push(format!("The variable {TAINT_NAME} names {other}, but the chart writes pilot.taint.name after it, so istiod lifts {key}."));
    } else if let Some(other) = named.filter(|other| *other != key) {
        notes.push(format!(
            "pilot.taint.name is {other}, but in this configuration istiod lifts {key}."
        ));
    }

    let home = (istio.in_operator("components.pilot.namespace"))
        .or(istio.text("global.istioNamespace"))
        .or(istio.in_operator("namespace"))
        .unwrap_or("istio-system");
    let cni = istio.cni_namespace();
    let namespace = watched.or(cni.as_ref().map(|cni| cni.0)).unwrap_or(home);
    notes.extend(match (watched, cni) {
        (None, None) => Some(format!("pilot.taint.namespace is not set, so this assumes that istio-cni runs beside istiod, in {home}.")),
        (None, Some((own, setting))) if own != home => Some(format!("{setting} puts istio-cni in {own}, so the gate looks there. istiod looks in {home}, since pilot.taint.namespace is not set.")),
        (Some(_), Some((own, setting))) if own != namespace => Some(format!("{setting} puts istio-cni in {own} and not in {namespace}, so neither istiod nor this gate would find the agent. Correct the namespace.")),
        _ => None,
    });
    let pod =
        json!({"namespace": namespace, "selector": {"matchLabels": {"k8s-app": "istio-cni-node"}}});
    Some(Imported {
        name: "istio".into(),
        spec: json!({"taint": {"key": key}, "requires": [{"pod": pod}]}),
        notes,
    })
}

fn readiness_rule(rule: &Tree) -> Result<Imported, Problem> {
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
