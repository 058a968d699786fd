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
    pub fn names(&self, taint: &Taint) -> bool {
        match self {
            Self::Add(own) => own.same_slot(taint),
            Self::Remove(key, effect) => {
                *key == taint.key && effect.as_ref().is_none_or(|e| *e == taint.effect)
            }
        }
    }
}

/// Several changes, made at once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaintEdit {
    /// The taints to add. Each replaces one of the same key and effect.
    pub add: Vec<Taint>,
    /// The removals.
    pub remove: Vec<TaintSpec>,
}

impl TaintEdit {
    /// Takes in one more change.
    pub fn push(&mut self, spec: TaintSpec) {
        match spec {
            TaintSpec::Add(taint) => self.add.push(taint),
            removal => self.remove.push(removal),
        }
    }

    /// The first added taint that an earlier one shares its key and effect with, after that one.
    pub fn added_twice(&self) -> Option<[&Taint; 2]> {
        self.add.iter().enumerate().find_map(|(index, taint)| {
            let earlier = self.add[..index]
                .iter()
                .find(|other| other.same_slot(taint))?;
            Some([earlier, taint])
        })
    }

    /// Each added taint that is also removed, with that removal.
    pub fn overlaps(&self) -> impl Iterator<Item = (&Taint, &TaintSpec)> {
        self.add.iter().flat_map(|taint| {
            let removals = self.remove.iter().filter(|spec| spec.names(taint));
            removals.map(move |spec| (taint, spec))
        })
    }

    /// The taints afterwards, in kubectl's order: the added ones first. Or else an error for each
    /// removal that finds nothing.
    pub fn apply(&self, old: &[Taint]) -> Result<Vec<Taint>, Vec<TaintSpecError>> {
        let stays = |taint: &&Taint| !self.add.iter().any(|added| added.same_slot(taint));
        let mut taints: Vec<Taint> = self
            .add
            .iter()
            .chain(old.iter().filter(stays))
            .cloned()
            .collect();
        let missing: Vec<_> = (self.remove.iter())
            .filter(|spec| taints.extract_if(.., |taint| spec.names(taint)).count() == 0)
            .map(|spec| TaintSpecError::NotFound(spec.to_string().trim_end_matches('-').into()))
            .collect();
        if missing.is_empty() {
            Ok(taints)
        } else {
            Err(missing)
        }
    }

    /// The first step of a drain: the same, with NoSchedule standing in for NoExecute.
    pub fn softened(&self) -> Self {
        let mut add: Vec<Taint> = Vec::new();
        for taint in &self.add {
            let effect = if taint.effect == Effect::NoExecute {
                Effect::NoSchedule
            } else {
                taint.effect.clone()
            };
            let taint = Taint {
                effect,
                ..taint.clone()
            };
            if !add.iter().any(|earlier| earlier.same_slot(&taint)) {
                add.push(taint);
            }
        }
        // Removing a stand-in has to wait for the last step.
        let remove = self
            .remove
            .iter()
            .filter(|spec| !add.iter().any(|taint| spec.names(taint)))
            .cloned()
            .collect();
        Self { add, remove }
    }

    /// What is left of it on a node where some of it has been done, so that a drain can carry on.
    pub fn remainder(&self, taints: &[Taint]) -> Self {
        let done = |added: &Taint| {
            taints
                .iter()
                .any(|taint| taint.same_slot(added) && taint.value == added.value)
        };
        Self {
            add: self
                .add
                .iter()
                .filter(|added| !done(added))
                .cloned()
                .collect(),
            remove: self
                .remove
                .iter()
                .filter(|spec| taints.iter().any(|taint| spec.names(taint)))
                .cloned()
                .collect(),
        }
    }
}

/// [`TaintEdit::apply`], after refusing changes that name the same taint. Only the first error is given.
pub fn apply(specs: &[TaintSpec], taints: &[Taint]) -> Result<Vec<Taint>, TaintSpecError> {
    let mut edit = TaintEdit::default();
    specs.iter().for_each(|spec| edit.push(spec.clone()));
    let twice = edit.added_twice().map(|pair| pair.map(ToString::to_string));
    let overlap =
        (edit.overlaps().next()).map(|(taint, spec)| [taint.to_string(), spec.to_string()]);
    match twice.or(overlap) {
        Some([first, second]) => Err(TaintSpecError::Overlap(first, second)),
        None => edit
            .apply(taints)
            .map_err(|mut errors| errors.swap_remove(0)),
    }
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
