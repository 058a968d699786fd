//! The rules by which the API server refuses a bad gate, attached to the fields in `spec`.
//!
//! CEL gives the better message, but its cost estimate multiplies by the bound of every enclosing
//! list, so fields inside `requires` mostly use patterns.

use schemars::Schema;
use serde_json::{Value, json};
use taintgate_model::{
    syntax::{DNS_LABEL_PATTERN, KEY_PATTERN, KEY_RULE, VALUE_PATTERN},
    text::joined,
    time::DURATION_PATTERN,
    well_known::{KUBELET_CONDITIONS, KUBERNETES_PREFIX},
};

use crate::names::MAX_REQUIREMENTS;

pub(crate) const DURATION_RULE: &str = "must be a duration in ms, s, m or h, such as 30s or 1h30m";
pub(crate) const POSITIVE_RULE: &str = "must be longer than 0s; for no timeout, leave timeout out";
pub(crate) const MANAGED_RULE: &str =
    "Kubernetes manages node.kubernetes.io/* itself; use a key of your own";
pub(crate) const MAX_NODES_RULE: &str =
    "must be a count of at least 1, without quotes, or from 1% to 100%";
pub(crate) const VALUES_RULE: &str = "In and NotIn need values; Exists and DoesNotExist take none";
pub(crate) const SELECTOR_RULE: &str = "must have matchLabels or matchExpressions";
pub(crate) const OWN_CONDITION_RULE: &str =
    "Kubernetes manages this condition itself; use a type of your own, such as GateFailed";
pub(crate) const LOOP_RULE: &str = "timeout.condition must not be a condition that the gate requires, since the gate would then write its own evidence";
pub(crate) const REPLACE_RULE: &str =
    "maxReplaced needs action: Replace; set that, or leave maxReplaced out";
pub(crate) const MAX_REPLACED_RULE: &str =
    "must be from 1 to 1000; to replace no node, use action: Hold";
pub(crate) const MOST_REPLACED: usize = 1000;
pub(crate) const AT_LEAST_RULE: &str = "must be at least 1";

/// The Node conditions that Kubernetes acts on. The chart's policy has the same list.
pub(crate) fn kubernetes_conditions() -> impl Iterator<Item = &'static str> {
    KUBELET_CONDITIONS.into_iter().chain(["NetworkUnavailable"])
}

fn set(schema: &mut Schema, keywords: Value) {
    if let Value::Object(keywords) = keywords {
        schema.ensure_object().extend(keywords);
    }
}

fn rule(schema: &mut Schema, rule: &str, message: &str) {
    let rules = schema.ensure_object().entry("x-kubernetes-validations");
    if let Value::Array(rules) = rules.or_insert(json!([])) {
        rules.push(json!({"rule": rule, "message": message}));
    }
}

fn string(pattern: &str, max_length: usize) -> Value {
    json!({"type": "string", "pattern": pattern, "maxLength": max_length})
}

fn subdomain() -> String {
    format!("{DNS_LABEL_PATTERN}([.]{DNS_LABEL_PATTERN})*")
}

fn int_or_string(schema: &mut Schema) {
    schema.remove("type");
    set(schema, json!({"x-kubernetes-int-or-string": true}));
}

pub(crate) fn key(schema: &mut Schema) {
    set(schema, string(KEY_PATTERN, 317));
}

fn qualified_name(schema: &mut Schema) {
    set(schema, json!({"maxLength": 317}));
    let well_formed = format!("self.matches('{KEY_PATTERN}') && self.indexOf('/') <= 253");
    rule(schema, &well_formed, KEY_RULE);
}

pub(crate) fn own_condition(schema: &mut Schema) {
    qualified_name(schema);
    let others = kubernetes_conditions().map(|kind| format!("self != '{kind}'"));
    rule(schema, &joined(others, " && "), OWN_CONDITION_RULE);
}

pub(crate) fn timeout(schema: &mut Schema) {
    let paired = "!has(self.maxReplaced) || has(self.action) && self.action == 'Replace'";
    rule(schema, paired, REPLACE_RULE);
}

pub(crate) fn max_replaced(schema: &mut Schema) {
    let in_range = format!("self >= 1 && self <= {MOST_REPLACED}");
    rule(schema, &in_range, MAX_REPLACED_RULE);
}

pub(crate) fn at_least_one(schema: &mut Schema) {
    rule(schema, "self >= 1", AT_LEAST_RULE);
}

pub(crate) fn no_loop(schema: &mut Schema) {
    let differs = |entry: &str| {
        format!("(!has({entry}.condition) || {entry}.condition.type != self.timeout.condition)")
    };
    let none = format!(
        "!has(self.timeout) || !has(self.timeout.condition) \
         || self.requires.all(r, {} && (!has(r.anyOf) || r.anyOf.all(a, {})))",
        differs("r"),
        differs("a"),
    );
    rule(schema, &none, LOOP_RULE);
}

pub(crate) fn driver_name(schema: &mut Schema) {
    set(schema, string(&format!("^{}$", subdomain()), 63));
}

pub(crate) fn taint_key(schema: &mut Schema) {
    qualified_name(schema);
    let unmanaged = format!("!self.startsWith('{KUBERNETES_PREFIX}')");
    rule(schema, &unmanaged, MANAGED_RULE);
}

pub(crate) fn effect(schema: &mut Schema) {
    let effects = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
    set(schema, json!({"enum": effects}));
}

pub(crate) fn triggers(schema: &mut Schema) {
    let items = json!({"type": "string", "enum": ["Reboot", "Failure"]});
    set(schema, json!({"items": items}));
}

pub(crate) fn duration(schema: &mut Schema) {
    set(schema, json!({"maxLength": 32}));
    let well_formed = format!("self.matches('{DURATION_PATTERN}')");
    rule(schema, &well_formed, DURATION_RULE);
}

pub(crate) fn positive_duration(schema: &mut Schema) {
    duration(schema);
    rule(schema, "!self.matches('^[0.msh]+$')", POSITIVE_RULE);
}

pub(crate) fn max_nodes(schema: &mut Schema) {
    int_or_string(schema);
    let in_range = "type(self) == int ? self >= 1 : self.matches('^([1-9][0-9]?|100)%$')";
    rule(schema, in_range, MAX_NODES_RULE);
}

pub(crate) fn quantity(schema: &mut Schema) {
    int_or_string(schema);
    let pattern = "^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$";
    set(
        schema,
        json!({"pattern": pattern, "maxLength": 64, "minimum": 0}),
    );
}

pub(crate) fn label_value(schema: &mut Schema) {
    set(schema, string(VALUE_PATTERN, 63));
}

pub(crate) fn label_values(schema: &mut Schema) {
    set(schema, json!({"items": string(VALUE_PATTERN, 63)}));
}

pub(crate) fn label_map(schema: &mut Schema) {
    let values = string(VALUE_PATTERN, 63);
    set(
        schema,
        json!({"maxProperties": 32, "additionalProperties": values}),
    );
}

pub(crate) fn namespace(schema: &mut Schema) {
    set(schema, string(&format!("^{DNS_LABEL_PATTERN}$"), 63));
}

pub(crate) fn namespaces(schema: &mut Schema) {
    let items = string(&format!("^{DNS_LABEL_PATTERN}$"), 63);
    set(schema, json!({"items": items}));
}

pub(crate) fn object_name(schema: &mut Schema) {
    set(schema, string(&format!("^{}$", subdomain()), 253));
}

pub(crate) fn object_ids(schema: &mut Schema) {
    let items = string(&format!("^{DNS_LABEL_PATTERN}/{}$", subdomain()), 317);
    set(schema, json!({"items": items}));
}

pub(crate) fn expression(schema: &mut Schema) {
    let paired =
        "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)";
    rule(schema, paired, VALUES_RULE);
}

pub(crate) fn non_empty_selector(schema: &mut Schema) {
    let any = "has(self.matchLabels) && size(self.matchLabels) > 0 \
               || has(self.matchExpressions) && size(self.matchExpressions) > 0";
    rule(schema, any, SELECTOR_RULE);
}

pub(crate) fn exactly_one(schema: &mut Schema) {
    let fields = schema.get("properties").and_then(Value::as_object);
    let fields: Vec<String> = fields.iter().flat_map(|f| f.keys().cloned()).collect();
    let set = joined(
        fields.iter().map(|f| format!("(has(self.{f}) ? 1 : 0)")),
        " + ",
    );
    let message = format!("must have exactly one of {}", fields.join(", "));
    rule(schema, &format!("{set} == 1"), &message);
}

/// The sum is written out term by term. Older API servers take the result of `map` to be of any
/// length, and refuse the whole CRD as too costly.
pub(crate) fn requirement_total(schema: &mut Schema) {
    let extra =
        |i| format!("(size(self) > {i} && has(self[{i}].anyOf) ? size(self[{i}].anyOf) - 1 : 0)");
    let extras = joined((0..MAX_REQUIREMENTS).map(extra), " + ");
    let within = format!("size(self) + {extras} <= {MAX_REQUIREMENTS}");
    rule(schema, &within, &total_rule());
}

pub(crate) fn total_rule() -> String {
    format!("must have from 1 to {MAX_REQUIREMENTS} requirements, counting those inside anyOf")
}
