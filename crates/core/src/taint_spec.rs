//! Changes to a node's taints, written as `kubectl taint` takes them.

use std::{fmt, str::FromStr};

use crate::{
    Str,
    syntax::{KEY_RULE, VALUE_RULE, is_key, is_value},
    taint::{Effect, Taint},
};

/// One change.
#[derive(Clone, Debug, PartialEq)]
pub enum TaintSpec {
    /// `key=value:Effect` or `key:Effect`.
    Add(Taint),
    /// `key:Effect-`, or `key-` for every effect. A value is checked, then ignored.
    Remove(Str, Option<Effect>),
}

/// A change is malformed, or cannot be made.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TaintSpecError {
    /// It has none of the forms.
    #[error("invalid taint spec: {0}; write key=value:Effect, key:Effect, key:Effect- or key-")]
    Form(String),
    /// The effect is unknown.
    #[error("invalid taint effect: {0}; use NoSchedule, PreferNoSchedule or NoExecute")]
    Effect(Str),
    /// The key or the value is malformed.
    #[error("invalid taint spec: {0}; the {1} {2}")]
    Syntax(String, &'static str, &'static str),
    /// Two changes name one taint.
    #[error("{0} and {1} name the same taint; give only one")]
    Overlap(String, String),
    /// The taint to remove is not there.
    #[error("taint \"{0}\" not found")]
    NotFound(String),
}

impl FromStr for TaintSpec {
    type Err = TaintSpecError;

    fn from_str(text: &str) -> Result<Self, TaintSpecError> {
        let (body, remove) = text
            .strip_suffix('-')
            .map_or((text, false), |body| (body, true));
        let (pair, effect) = match body.split(':').collect::<Vec<_>>()[..] {
            [key] if remove && !key.contains('=') => (key, None),
            [pair, effect] if pair.matches('=').count() < 2 => {
                (pair, Some(Effect::from(Str::from(effect))))
            }
            _ => return Err(TaintSpecError::Form(text.into())),
        };
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        match effect {
            Some(Effect::Other(effect)) => Err(TaintSpecError::Effect(effect)),
            _ if !is_value(value) => Err(TaintSpecError::Syntax(text.into(), "value", VALUE_RULE)),
            _ if !is_key(key) => Err(TaintSpecError::Syntax(text.into(), "key", KEY_RULE)),
            Some(effect) if !remove => Ok(Self::Add(Taint::new(key, value, effect))),
            effect => Ok(Self::Remove(key.into(), effect)),
        }
    }
}

impl fmt::Display for TaintSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Add(taint) => taint.fmt(f),
            Self::Remove(key, Some(effect)) => write!(f, "{key}:{effect}-"),
            Self::Remove(key, None) => write!(f, "{key}-"),
        }
    }
}

impl TaintSpec {
    /// Whether it would replace or remove this taint.
    pub(crate) fn names(&self, taint: &Taint) -> bool {
        match self {
            Self::Add(own) => own.same_slot(taint),
            Self::Remove(key, effect) => {
                *key == taint.key && effect.as_ref().is_none_or(|e| *e == taint.effect)
            }
        }
    }
}

/// The taints after all of `specs`, in kubectl's order: the added ones first. An added taint
/// replaces one of the same key and effect.
pub fn apply(specs: &[TaintSpec], taints: &[Taint]) -> Result<Vec<Taint>, TaintSpecError> {
    let mut result = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        match spec {
            TaintSpec::Add(taint) => {
                let mut others = specs
                    .iter()
                    .enumerate()
                    .filter(|(other, _)| *other != index);
                if let Some((_, other)) = others.find(|(_, other)| other.names(taint)) {
                    return Err(TaintSpecError::Overlap(spec.to_string(), other.to_string()));
                }
                result.push(taint.clone());
            }
            TaintSpec::Remove(..) if !taints.iter().any(|taint| spec.names(taint)) => {
                return Err(TaintSpecError::NotFound(
                    spec.to_string().trim_end_matches('-').into(),
                ));
            }
            TaintSpec::Remove(..) => {}
        }
    }
    result.extend(
        taints
            .iter()
            .filter(|taint| !specs.iter().any(|spec| spec.names(taint)))
            .cloned(),
    );
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::joined;

    #[test]
    fn changes_apply_at_once() {
        let taints = [
            Taint::new("a", "1", Effect::NoSchedule),
            Taint::new("a", "", Effect::NoExecute),
        ];
        for (specs, expected) in [
            ("b=:NoExecute", "b:NoExecute a=1:NoSchedule a:NoExecute"),
            ("a=2:NoExecute", "a=2:NoExecute a=1:NoSchedule"),
            ("a=other:NoSchedule-", "a:NoExecute"),
            ("a- b:NoSchedule", "b:NoSchedule"),
            ("b-", "taint \"b\" not found"),
            (
                "a- a:NoExecute",
                "a:NoExecute and a- name the same taint; give only one",
            ),
        ] {
            let specs: Vec<TaintSpec> =
                specs.split(' ').map(|spec| spec.parse().unwrap()).collect();
            let outcome =
                apply(&specs, &taints).map_or_else(|e| e.to_string(), |taints| joined(taints, " "));
            assert_eq!(outcome, expected);
        }
    }

    #[test]
    fn what_kubectl_refuses_is_refused() {
        for text in [
            "",
            "-",
            "k",
            "k=v",
            "k=v-",
            "k:",
            "k:-",
            "k=v=w:NoSchedule",
            "k:noschedule",
            "a:NoSchedule,b:NoSchedule",
            "k=a b:NoSchedule",
        ] {
            assert!(text.parse::<TaintSpec>().is_err(), "{text}");
        }
    }
}
