//! The rules. Each one's examples are its test, and docs/lint-rules.md is generated from them.

mod duplicate_taint;
mod duplicate_toleration;
mod eviction_loop;
mod examples;
mod exists_with_value;
mod fits_no_pool;
mod gate_deadlock;
mod gate_key_not_startup;
mod invalid_effect;
mod invalid_gate;
mod invalid_key;
mod invalid_value;
mod mesh_behind_gate;
mod misplaced_tolerations;
mod near_miss_toleration;
mod no_execute_startup_taint;
mod refused_by_pool;
mod retaint_not_tolerated;
mod seconds_without_no_execute;
mod shadowed_toleration;
mod startup_key_retaint;
mod startup_taint_not_lifted;
mod tolerates_everything;
mod toleration_without_affinity;
mod unknown_field;
mod unknown_operator;
mod unknown_rule;
mod unquoted_value;
mod unreadable;

use crate::rule::Rule;

pub(crate) const UNREADABLE: &str = unreadable::RULE.name;
pub(crate) const UNKNOWN_RULE: &str = unknown_rule::RULE.name;

/// Every rule: first what is refused, then what does not do what was meant.
pub static RULES: &[Rule] = &[
    unreadable::RULE,
    unknown_rule::RULE,
    unknown_operator::RULE,
    unquoted_value::RULE,
    exists_with_value::RULE,
    seconds_without_no_execute::RULE,
    invalid_key::RULE,
    invalid_value::RULE,
    invalid_effect::RULE,
    unknown_field::RULE,
    misplaced_tolerations::RULE,
    duplicate_taint::RULE,
    duplicate_toleration::RULE,
    invalid_gate::RULE,
    refused_by_pool::RULE,
    near_miss_toleration::RULE,
    shadowed_toleration::RULE,
    eviction_loop::RULE,
    tolerates_everything::RULE,
    toleration_without_affinity::RULE,
    fits_no_pool::RULE,
    startup_taint_not_lifted::RULE,
    gate_key_not_startup::RULE,
    no_execute_startup_taint::RULE,
    startup_key_retaint::RULE,
    retaint_not_tolerated::RULE,
    gate_deadlock::RULE,
    mesh_behind_gate::RULE,
];
