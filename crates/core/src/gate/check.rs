//! Checks a spec and turns it into a [`Policy`].
//!
//! The CRD makes the API server refuse nearly all of this. It is checked again because a gate may
//! come from a file, or have been stored under another version's CRD.

use std::time::Duration;

use serde_json::Value;
use smol_str::{ToSmolStr, format_smolstr};

use super::{
    ADDED_VALUE, Discovery, MAX_REQUIREMENTS, MaxNodes, Policy, Requirement, Retaint, Timeout,
    schema::{self, DURATION_RULE, MANAGED_RULE, MAX_NODES_RULE, POSITIVE_RULE},
    spec::{AllDaemonSetsSpec, RequirementSpec, RetaintSpec, SelectorSpec, Spec, TimeoutSpec},
};
use crate::{
    Str,
    decision::PodQuery,
    quantity::Quantity,
    selector::{Expression, Selector},
    syntax::{self, KEY_RULE, VALUE_RULE},
    taint::{Effect, Taint},
    time::parse_duration,
    well_known::is_managed_by_kubernetes,
};

/// Why a gate cannot be understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidGate {
    /// The path of the field, such as `spec.requires[0].pod.namespace`.
    pub field: Str,
    /// What is wrong with it.
    pub problem: Str,
}

type Checked<T> = Result<T, InvalidGate>;

fn invalid(field: &str, problem: &str) -> InvalidGate {
    InvalidGate {
        field: field.into(),
        problem: problem.into(),
    }
}

fn ensure(holds: bool, field: &str, problem: &str) -> Checked<()> {
    holds.then_some(()).ok_or_else(|| invalid(field, problem))
}

pub(super) fn policy(spec: &Value) -> Checked<Policy> {
    let spec: Spec = serde_path_to_error::deserialize(spec).map_err(|error| {
        let field = format!("spec.{}", error.path());
        invalid(field.trim_end_matches('.'), &error.inner().to_string())
    })?;
    taint_key("spec.taint.key", &spec.taint.key)?;
    effect("spec.taint.effect", spec.taint.effect)?;
    selector("spec.nodeSelector", spec.node_selector)?;
    let requires = requirements("spec.requires", spec.requires)?;
    let total = requires.iter().map(|r| r.alternatives().len()).sum();
    let within_limit = (1..=MAX_REQUIREMENTS).contains(&total);
    ensure(within_limit, "spec.requires", &schema::total_rule())?;
    Ok(Policy {
        requires,
        stable_for: duration("spec.stableFor", spec.stable_for.as_deref().unwrap_or("0s"))?,
        timeout: spec.timeout.map(timeout).transpose()?,
        retaint: (spec.retaint.map(|r| retaint(r, spec.taint.key))).transpose()?,
    })
}

pub(super) fn taint_key(field: &str, key: &str) -> Checked<()> {
    ensure(syntax::is_key(key), field, KEY_RULE)?;
    ensure(!is_managed_by_kubernetes(key), field, MANAGED_RULE)
}

fn effect(field: &str, effect: Option<Effect>) -> Checked<Effect> {
    let known = !matches!(effect, Some(Effect::Other(_)));
    ensure(
        known,
        field,
        "must be NoSchedule, PreferNoSchedule or NoExecute",
    )?;
    Ok(effect.unwrap_or(Effect::NoSchedule))
}

fn duration(field: &str, text: &str) -> Checked<Duration> {
    parse_duration(text).ok_or_else(|| invalid(field, DURATION_RULE))
}

fn namespace(field: &str, name: &str) -> Checked<()> {
    let rule = "must be the name of a namespace: lower-case letters, digits and '-'";
    ensure(syntax::is_namespace(name), field, rule)
}

fn label(field: &str, key: &str, values: &[Str]) -> Checked<()> {
    ensure(
        syntax::is_key(key),
        field,
        &format!("the key {key:?} {KEY_RULE}"),
    )?;
    match values.iter().find(|value| !syntax::is_value(value)) {
        Some(value) => Err(invalid(field, &format!("the value {value:?} {VALUE_RULE}"))),
        None => Ok(()),
    }
}

/// Selectors become queries to the API server, so no key or value may carry query syntax.
pub(super) fn selector(field: &str, spec: Option<SelectorSpec>) -> Checked<Selector> {
    let Some(spec) = spec else {
        return Ok(Selector::default());
    };
    let labels = spec.match_labels.unwrap_or_default();
    for (key, value) in &labels {
        label(
            &format!("{field}.matchLabels"),
            key,
            std::slice::from_ref(value),
        )?;
    }
    let mut match_expressions = Vec::new();
    for (index, spec) in spec.match_expressions.into_iter().flatten().enumerate() {
        let field = format!("{field}.matchExpressions[{index}]");
        let values = spec.values.unwrap_or_default();
        label(&field, &spec.key, &values)?;
        let takes_values = match spec.operator.as_str() {
            "In" | "NotIn" => true,
            "Exists" | "DoesNotExist" => false,
            _ => {
                return Err(invalid(
                    &field,
                    "must use In, NotIn, Exists or DoesNotExist",
                ));
            }
        };
        ensure(
            takes_values != values.is_empty(),
            &field,
            schema::VALUES_RULE,
        )?;
        match_expressions.push(Expression {
            key: spec.key,
            operator: spec.operator,
            values,
        });
    }
    Ok(Selector {
        match_labels: labels.into_iter().collect(),
        match_expressions,
    })
}

fn requirements(field: &str, specs: Vec<RequirementSpec>) -> Checked<Vec<Requirement>> {
    ensure(
        !specs.is_empty(),
        field,
        "must have at least one requirement",
    )?;
    (specs.into_iter().enumerate())
        .map(|(index, spec)| requirement(&format!("{field}[{index}]"), spec))
        .collect()
}

fn requirement(field: &str, spec: RequirementSpec) -> Checked<Requirement> {
    let at = |path: &str| format!("{field}.{path}");
    let mut found = Vec::new();
    if let Some(pod) = spec.pod {
        namespace(&at("pod.namespace"), &pod.namespace)?;
        let selector = selector(&at("pod.selector"), Some(pod.selector))?;
        ensure(
            !selector.is_empty(),
            &at("pod.selector"),
            schema::SELECTOR_RULE,
        )?;
        found.push(Requirement::Pod(PodQuery {
            namespace: Some(pod.namespace),
            selector: selector.to_smolstr(),
        }));
    }
    if let Some(set) = spec.daemon_set {
        namespace(&at("daemonSet.namespace"), &set.namespace)?;
        let named = syntax::is_subdomain(&set.name);
        ensure(
            named,
            &at("daemonSet.name"),
            "must be the name of a DaemonSet",
        )?;
        found.push(Requirement::DaemonSet {
            id: format_smolstr!("{}/{}", set.namespace, set.name),
            namespace: set.namespace,
        });
    }
    if let Some(all) = spec.all_daemon_sets {
        found.push(Requirement::AllDaemonSets(discovery(
            &at("allDaemonSets"),
            all,
        )?));
    }
    if let Some(condition) = spec.condition {
        let status = condition.status.unwrap_or("True".into());
        let known = ["True", "False", "Unknown"].contains(&status.as_str());
        ensure(
            known,
            &at("condition.status"),
            "must be \"True\", \"False\" or \"Unknown\"",
        )?;
        let kind = condition.kind;
        ensure(!kind.is_empty(), &at("condition.type"), "must not be empty")?;
        found.push(Requirement::Condition { kind, status });
    }
    if let Some(driver) = spec.csi_driver {
        ensure(
            !driver.name.is_empty(),
            &at("csiDriver.name"),
            "must not be empty",
        )?;
        found.push(Requirement::CsiDriver(driver.name));
    }
    if let Some(resource) = spec.resource {
        let (name, at_least) = (
            resource.name,
            resource.at_least.unwrap_or(Quantity::units(1)),
        );
        ensure(syntax::is_key(&name), &at("resource.name"), KEY_RULE)?;
        let signless = at_least >= Quantity::default();
        ensure(signless, &at("resource.atLeast"), "must not be negative")?;
        found.push(Requirement::Resource { name, at_least });
    }
    if let Some(spec) = spec.label {
        let (key, value) = (spec.key, spec.value);
        label(&at("label"), &key, value.as_slice())?;
        found.push(Requirement::Label { key, value });
    }
    if let Some(specs) = spec.any_of {
        let flat = specs.iter().all(|spec| spec.any_of.is_none());
        ensure(flat, &at("anyOf"), "must not contain another anyOf")?;
        found.push(Requirement::AnyOf(requirements(&at("anyOf"), specs)?));
    }
    let kinds = "pod, daemonSet, allDaemonSets, condition, csiDriver, resource, label, anyOf";
    let [only] = <[Requirement; 1]>::try_from(found)
        .map_err(|_| invalid(field, &format!("must have exactly one of {kinds}")))?;
    Ok(only)
}

fn discovery(field: &str, spec: AllDaemonSetsSpec) -> Checked<Discovery> {
    let namespaces = spec.namespaces.unwrap_or_default();
    for name in &namespaces {
        namespace(&format!("{field}.namespaces"), name)?;
    }
    let exclude = spec.exclude.unwrap_or_default();
    let is_id = |id: &Str| {
        (id.split_once('/'))
            .is_some_and(|(space, name)| syntax::is_namespace(space) && syntax::is_subdomain(name))
    };
    let rule = "must list DaemonSets as namespace/name";
    ensure(exclude.iter().all(is_id), &format!("{field}.exclude"), rule)?;
    Ok(Discovery {
        namespaces,
        selector: selector(&format!("{field}.selector"), spec.selector)?,
        exclude,
    })
}

fn timeout(spec: TimeoutSpec) -> Checked<Timeout> {
    let after = duration("spec.timeout.after", &spec.after)?;
    ensure(!after.is_zero(), "spec.timeout.after", POSITIVE_RULE)?;
    let action = spec.action.unwrap_or_default();
    Ok(Timeout { after, action })
}

fn retaint(spec: RetaintSpec, startup_key: Str) -> Checked<Retaint> {
    let rule = "must list Reboot, Failure or both";
    ensure(!spec.when.is_empty(), "spec.retaint.when", rule)?;
    let key = spec.key.unwrap_or(startup_key);
    taint_key("spec.retaint.key", &key)?;
    Ok(Retaint {
        when: spec.when,
        after: duration("spec.retaint.after", spec.after.as_deref().unwrap_or("30s"))?,
        max_nodes: max_nodes(&spec.max_nodes.unwrap_or("10%".into()))
            .ok_or_else(|| invalid("spec.retaint.maxNodes", MAX_NODES_RULE))?,
        taint: Taint::new(
            key,
            ADDED_VALUE,
            effect("spec.retaint.effect", spec.effect)?,
        ),
    })
}

fn max_nodes(value: &Value) -> Option<MaxNodes> {
    match value.as_str() {
        Some(text) => {
            let percent = text.strip_suffix('%')?.parse().ok()?;
            (1..=100)
                .contains(&percent)
                .then_some(MaxNodes::Percent(percent))
        }
        None => {
            let count = usize::try_from(value.as_u64()?).ok()?;
            (count >= 1).then_some(MaxNodes::Count(count))
        }
    }
}
