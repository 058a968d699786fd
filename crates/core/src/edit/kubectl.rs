//! The arguments of `kubectl taint`, and what they do to one node. Scripts match on kubectl's
//! messages, so these are its own, as of 1.34; a test compares them with the real thing.

use crate::{
    syntax::{is_subdomain, is_value},
    taint::{Effect, Taint},
    taint_spec::{TaintSpec, TaintSpecError},
    text::joined,
};

const NAME_RULE: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";
const VALUE_RULE: &str = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex used for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";
const PREFIX_RULE: &str = r"a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";

/// kubectl would refuse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// In kubectl's words.
    pub message: String,
    /// Whether kubectl goes on to point at its help.
    pub points_at_help: bool,
}

fn refusal(message: impl Into<String>) -> Refusal {
    Refusal {
        message: message.into(),
        points_at_help: false,
    }
}

/// The positional arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    /// The word that should mean `nodes`.
    pub resource: String,
    /// The nodes that are named.
    pub names: Vec<String>,
    /// The changes.
    pub edit: Edit,
}

/// The changes to each node.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    /// The taints to add, in order.
    pub add: Vec<Taint>,
    /// The taints to remove.
    pub remove: Vec<TaintSpec>,
}

/// What an edit makes of one node's taints.
#[derive(Clone, Debug, PartialEq)]
pub struct Edited {
    /// The new list.
    pub taints: Vec<Taint>,
    /// `tainted`, `untainted` or `modified`.
    pub operation: &'static str,
}

impl Invocation {
    /// Splits the arguments into the resource, the names and the changes.
    pub fn parse(args: &[String]) -> Result<Self, Refusal> {
        let is_change = |arg: &String| arg.contains(['=', ':']) || arg.ends_with('-');
        let (resources, changes) =
            args.split_at(args.iter().position(is_change).unwrap_or(args.len()));
        if let Some(late) = changes.iter().find(|arg| !is_change(arg)) {
            return Err(refusal(format!(
                "all resources must be specified before taint changes: {late}"
            )));
        }
        let [resource, names @ ..] = resources else {
            return Err(refusal(
                "one or more resources must be specified as <resource> <name>",
            ));
        };
        if changes.is_empty() {
            return Err(refusal("at least one taint update is required"));
        }
        let edit = Edit::parse(changes).map_err(|message| Refusal {
            message,
            points_at_help: true,
        })?;
        Ok(Self {
            resource: resource.clone(),
            names: names.to_vec(),
            edit,
        })
    }
}

impl Edit {
    fn parse(changes: &[String]) -> Result<Self, String> {
        let (mut add, mut remove) = (Vec::<Taint>::new(), Vec::new());
        for text in changes {
            match text.parse().map_err(|error| malformed(text, error))? {
                TaintSpec::Add(taint) if add.iter().any(|earlier| earlier.same_slot(&taint)) => {
                    let Taint {
                        key, value, effect, ..
                    } = taint;
                    return Err(format!(
                        "duplicated taints with the same key and effect: {{{key} {value} {effect} <nil>}}"
                    ));
                }
                TaintSpec::Add(taint) => add.push(taint),
                removal => remove.push(removal),
            }
        }
        Ok(Self { add, remove })
    }

    /// Refuses to add and remove one taint.
    pub fn check_overlap(&self) -> Result<(), Refusal> {
        let pairs = self
            .add
            .iter()
            .flat_map(|taint| self.remove.iter().filter(|spec| spec.names(taint)));
        let overlaps = pairs.filter_map(|spec| match spec {
            TaintSpec::Remove(key, effect) => Some(format!(
                "{key}={}",
                effect.as_ref().map_or("", Effect::as_str)
            )),
            TaintSpec::Add(_) => None,
        });
        match joined(overlaps, ", ") {
            none if none.is_empty() => Ok(()),
            list => Err(refusal(format!(
                "can not both modify and remove the following taint(s) in the same command: {list}"
            ))),
        }
    }

    /// The added taints come first, then the old ones that stay. On any refusal nothing changes.
    pub fn apply(
        &self,
        node: &str,
        old: &[Taint],
        overwrite: bool,
    ) -> Result<Edited, Vec<Refusal>> {
        let replaced = |taint: &&Taint| self.add.iter().any(|added| added.same_slot(taint));
        let clashes = self
            .add
            .iter()
            .filter(|added| old.iter().any(|taint| taint.same_slot(added)));
        let clashes = joined(clashes.map(|taint| &taint.key), ",");
        if !overwrite && !clashes.is_empty() {
            let message = format!(
                "node {node} already has {clashes} taint(s) with same effect(s) and --overwrite is false"
            );
            return Err(vec![refusal(message)]);
        }
        let mut taints: Vec<Taint> = self
            .add
            .iter()
            .chain(old.iter().filter(|t| !replaced(t)))
            .cloned()
            .collect();
        let (added, mut missing) = (taints.len() != old.len(), Vec::new());
        for spec in &self.remove {
            if taints.extract_if(.., |taint| spec.names(taint)).count() == 0 {
                missing.push(refusal(format!(
                    "taint \"{}\" not found",
                    spec.to_string().trim_end_matches('-')
                )));
            }
        }
        let operation = match (added, self.remove.is_empty()) {
            _ if overwrite => "modified",
            (true, false) => "modified",
            (true, true) => "tainted",
            (false, _) => "untainted",
        };
        if missing.is_empty() {
            Ok(Edited { taints, operation })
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

fn malformed(text: &str, error: TaintSpecError) -> String {
    let spec = text.strip_suffix('-').unwrap_or(text);
    let pair = spec.split_once(':').map_or(spec, |(pair, _)| pair);
    let (key, value) = if spec.contains(':') {
        pair.split_once('=').unwrap_or((pair, ""))
    } else {
        (spec, "")
    };
    let reasons = match error {
        TaintSpecError::Effect(effect) => {
            return format!("invalid taint effect: {effect}, unsupported taint effect");
        }
        _ if spec.matches(':').count() > 1
            || spec.contains(':') && pair.matches('=').count() > 1 =>
        {
            return format!("invalid taint spec: {spec}");
        }
        _ if !is_value(value) => faults(value, 63, "", VALUE_RULE, is_value),
        _ => key_faults(key),
    };
    format!("invalid taint spec: {spec}, {}", reasons.join("; "))
}

fn key_faults(key: &str) -> Vec<String> {
    let (mut found, name) = match key.split('/').collect::<Vec<_>>()[..] {
        [name] => (Vec::new(), name),
        ["", name] => (vec!["prefix part must be non-empty".into()], name),
        [prefix, name] => (
            faults(prefix, 253, "prefix part ", PREFIX_RULE, is_subdomain),
            name,
        ),
        _ => {
            return vec![format!(
                "a qualified name {NAME_RULE} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')"
            )];
        }
    };
    found.extend(
        name.is_empty()
            .then(|| "name part must be non-empty".into()),
    );
    found.extend(faults(name, 63, "name part ", NAME_RULE, |name| {
        !name.is_empty() && is_value(name)
    }));
    found
}

/// Length and spelling are separate faults. `valid` judges both, so a long text is tried in pieces.
fn faults(text: &str, most: usize, part: &str, rule: &str, valid: fn(&str) -> bool) -> Vec<String> {
    let long = text.len() > most;
    let ends = |c: Option<char>| c.is_some_and(|c| valid(&c.to_string()));
    let spelt = match long {
        false => valid(text),
        true => {
            ends(text.chars().next())
                && ends(text.chars().last())
                && text.chars().all(|c| valid(&format!("a{c}a")))
        }
    };
    let found = [
        long.then(|| format!("must be no more than {most} characters")),
        (!spelt).then(|| rule.into()),
    ];
    found
        .into_iter()
        .flatten()
        .map(|fault| format!("{part}{fault}"))
        .collect()
}
