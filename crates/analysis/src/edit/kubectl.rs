//! The arguments of `kubectl taint`, and what they do to one node. Scripts match on kubectl's
//! messages, so these are its own, as of 1.34; a test compares them with the real thing.

use taintgate_model::{
    object::Node,
    syntax::{is_subdomain, is_value},
    taint::{Effect, Taint},
    taint_spec::{TaintEdit, TaintSpec, TaintSpecError},
    text::joined,
};

const NAME_RULE: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";
const VALUE_RULE: &str = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex used for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";
const PREFIX_RULE: &str = r"a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";

/// kubectl would refuse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct KubectlError {
    /// In kubectl's words.
    pub message: String,
    /// Whether kubectl goes on to point at its help.
    pub points_at_help: bool,
}

fn error(message: impl Into<String>) -> KubectlError {
    KubectlError {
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
    pub edit: TaintEdit,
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
    pub fn parse(args: &[String]) -> Result<Self, KubectlError> {
        let is_change = |arg: &String| arg.contains(['=', ':']) || arg.ends_with('-');
        let (resources, changes) =
            args.split_at(args.iter().position(is_change).unwrap_or(args.len()));
        if let Some(late) = changes.iter().find(|arg| !is_change(arg)) {
            return Err(error(format!(
                "all resources must be specified before taint changes: {late}"
            )));
        }
        let [resource, names @ ..] = resources else {
            return Err(error(
                "one or more resources must be specified as <resource> <name>",
            ));
        };
        if changes.is_empty() {
            return Err(error("at least one taint update is required"));
        }
        let edit = parse_changes(changes).map_err(|message| KubectlError {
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

fn parse_changes(changes: &[String]) -> Result<TaintEdit, String> {
    let mut edit = TaintEdit::default();
    for text in changes {
        edit.push(text.parse().map_err(|error| malformed(text, error))?);
        if let Some(
            [
                _,
                Taint {
                    key, value, effect, ..
                },
            ],
        ) = edit.added_twice()
        {
            return Err(format!(
                "duplicated taints with the same key and effect: {{{key} {value} {effect} <nil>}}"
            ));
        }
    }
    Ok(edit)
}

/// Refuses to add and remove one taint.
pub fn check_overlap(edit: &TaintEdit) -> Result<(), KubectlError> {
    let overlaps = edit.overlaps().filter_map(|(_, spec)| match spec {
        TaintSpec::Remove(key, effect) => Some(format!(
            "{key}={}",
            effect.as_ref().map_or("", Effect::as_str)
        )),
        TaintSpec::Add(_) => None,
    });
    match joined(overlaps, ", ") {
        none if none.is_empty() => Ok(()),
        list => Err(error(format!(
            "can not both modify and remove the following taint(s) in the same command: {list}"
        ))),
    }
}

/// [`TaintEdit::apply`], with kubectl's errors and its word for what happened.
pub fn apply_as_kubectl(
    edit: &TaintEdit,
    node: &Node,
    overwrite: bool,
) -> Result<Edited, Vec<KubectlError>> {
    let clashes: Vec<_> = (edit
        .add
        .iter()
        .filter(|added| node.taints.iter().any(|taint| taint.same_slot(added))))
    .map(|taint| &taint.key)
    .collect();
    if !overwrite && !clashes.is_empty() {
        let (node, keys) = (&node.name, joined(clashes, ","));
        return Err(vec![error(format!(
            "node {node} already has {keys} taint(s) with same effect(s) and --overwrite is false"
        ))]);
    }
    let taints = (edit.apply(&node.taints)).map_err(|missing| {
        missing
            .iter()
            .map(|missing| error(missing.to_string()))
            .collect::<Vec<_>>()
    })?;
    let operation = match (edit.add.is_empty(), edit.remove.is_empty()) {
        _ if overwrite => "modified",
        (false, false) => "modified",
        (false, true) => "tainted",
        (true, _) => "untainted",
    };
    Ok(Edited { taints, operation })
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
