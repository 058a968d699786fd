//! When a gate opens and closes nodes, read from its spec.

use std::time::Duration;

use serde_json::Value;
use taintgate_model::{
    Str,
    syntax::{self, KEY_RULE},
    taint::Taint,
};

use crate::{
    names::{ADDED_VALUE, MAX_REQUIREMENTS},
    requirement::Requirement,
    schema::{
        self, LOOP_RULE, MAX_NODES_RULE, MAX_REPLACED_RULE, MOST_REPLACED, OWN_CONDITION_RULE,
        POSITIVE_RULE, REPLACE_RULE,
    },
    selector::selector,
    spec::{RetaintSpec, Spec, TimeoutAction, TimeoutSpec, Trigger},
    validate::{Checked, decode, duration, effect, ensure, invalid, taint_key},
};

/// When a gate opens a node, and when it closes it again.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// All of these must hold.
    pub requires: Vec<Requirement>,
    /// For this long.
    pub stable_for: Duration,
    /// Unless this runs out first.
    pub timeout: Option<Timeout>,
    /// `None` for a gate that only ever removes.
    pub retaint: Option<Retaint>,
}

/// How long a node may be held.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeout {
    /// Counted from the taint.
    pub after: Duration,
    /// What happens then.
    pub action: TimeoutAction,
    /// The type of the Node condition that is True from then on.
    pub condition: Option<Str>,
    /// How many nodes of a pool may be deleted in a row. Only `Replace` has one.
    pub max_replaced: Option<usize>,
}

/// When and how an open node is tainted again.
#[derive(Clone, Debug, PartialEq)]
pub struct Retaint {
    /// What sets it off.
    pub when: Vec<Trigger>,
    /// How long a failure must last.
    pub after: Duration,
    /// How many nodes may carry the taint at once.
    pub max_nodes: MaxNodes,
    /// The taint to add.
    pub taint: Taint,
}

/// The cap on re-tainted nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaxNodes {
    /// This many.
    Count(usize),
    /// This share of the selected nodes.
    Percent(usize),
}

impl MaxNodes {
    /// The cap for a gate that selects this many nodes.
    pub fn of(self, selected: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (selected * percent / 100).max(1),
        }
    }
}

impl Policy {
    pub(crate) fn read(spec: &Value) -> Checked<Self> {
        let spec: Spec = decode("spec", spec)?;
        taint_key("spec.taint.key", &spec.taint.key)?;
        effect("spec.taint.effect", spec.taint.effect)?;
        selector("spec.nodeSelector", spec.node_selector)?;
        let requires = Requirement::read_all("spec.requires", &spec.requires)?;
        let total = requires.iter().map(|r| r.alternatives().count()).sum();
        let within_limit = (1..=MAX_REQUIREMENTS).contains(&total);
        ensure(within_limit, "spec.requires", &schema::total_rule())?;
        let timeout = spec.timeout.map(timeout).transpose()?;
        if let Some(own) = timeout
            .as_ref()
            .and_then(|timeout| timeout.condition.as_ref())
        {
            let mut checks = requires.iter().flat_map(Requirement::alternatives);
            let loops = checks.any(|check| check.condition().is_some_and(|(kind, _)| kind == own));
            ensure(!loops, "spec.timeout.condition", LOOP_RULE)?;
        }
        Ok(Self {
            requires,
            stable_for: duration("spec.stableFor", spec.stable_for.as_deref().unwrap_or("0s"))?,
            timeout,
            retaint: (spec.retaint.map(|r| retaint(r, spec.taint.key))).transpose()?,
        })
    }
}

fn timeout(spec: TimeoutSpec) -> Checked<Timeout> {
    let after = duration("spec.timeout.after", &spec.after)?;
    ensure(!after.is_zero(), "spec.timeout.after", POSITIVE_RULE)?;
    let action = spec.action.unwrap_or_default();
    if let Some(kind) = &spec.condition {
        ensure(syntax::is_key(kind), "spec.timeout.condition", KEY_RULE)?;
        let own = schema::kubernetes_conditions().all(|theirs| kind != theirs);
        ensure(own, "spec.timeout.condition", OWN_CONDITION_RULE)?;
    }
    let (replaces, field) = (action == TimeoutAction::Replace, "spec.timeout.maxReplaced");
    ensure(replaces || spec.max_replaced.is_none(), field, REPLACE_RULE)?;
    let max_replaced = usize::try_from(spec.max_replaced.unwrap_or(3)).unwrap_or_default();
    ensure(
        (1..=MOST_REPLACED).contains(&max_replaced),
        field,
        MAX_REPLACED_RULE,
    )?;
    Ok(Timeout {
        after,
        action,
        condition: spec.condition,
        max_replaced: replaces.then_some(max_replaced),
    })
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
