//! The entries of `spec.requires`. Each kind is one file, and one line of [`KINDS`].

pub(crate) mod all_daemon_sets;
pub(crate) mod condition;
pub(crate) mod csi_driver;
pub(crate) mod daemon_set;
pub(crate) mod devices;
pub(crate) mod kind;
pub(crate) mod label;
pub(crate) mod pod;
pub(crate) mod resource;

use std::{borrow::Cow, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value};
use taintgate_model::text::joined;

use crate::{
    cause::Cause,
    inspection::{Check, Inspection},
    names::MAX_REQUIREMENTS,
    requirement::kind::{RequirementCheck, RequirementKind},
    schema,
    validate::{Checked, decode, ensure, invalid},
};

const KINDS: &[RequirementKind] = &[
    pod::KIND,
    daemon_set::KIND,
    all_daemon_sets::KIND,
    condition::KIND,
    csi_driver::KIND,
    resource::KIND,
    label::KIND,
    devices::KIND,
];

const ANY_OF: &str = "anyOf";

/// Something that must hold on a node: one check, or any of several.
#[derive(Clone, Debug)]
pub struct Requirement {
    spec: RequirementSpec,
    alternatives: Vec<Arc<dyn RequirementCheck>>,
}

/// An entry as it is written.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(transparent)]
pub(crate) struct RequirementSpec(Map<String, Value>);

impl PartialEq for Requirement {
    fn eq(&self, other: &Self) -> bool {
        self.spec == other.spec
    }
}

impl RequirementSpec {
    fn is_any_of(&self) -> bool {
        self.0.get(ANY_OF).is_some_and(|value| !value.is_null())
    }
}

impl Requirement {
    pub(crate) fn read_all(field: &str, specs: &[RequirementSpec]) -> Checked<Vec<Self>> {
        ensure(
            !specs.is_empty(),
            field,
            "must have at least one requirement",
        )?;
        (specs.iter().enumerate())
            .map(|(index, spec)| Self::read(&format!("{field}[{index}]"), spec))
            .collect()
    }

    fn read(entry: &str, spec: &RequirementSpec) -> Checked<Self> {
        let fields = || KINDS.iter().map(|kind| kind.field).chain([ANY_OF]);
        let mut found = Vec::new();
        for (name, value) in &spec.0 {
            let field = format!("{entry}.{name}");
            match KINDS.iter().find(|kind| kind.field == name) {
                // A later version's kind may make the gate stricter, so it cannot be passed over.
                None if name != ANY_OF => {
                    let known = joined(fields().map(|field| format!("`{field}`")), ", ");
                    let problem = format!("unknown field `{name}`, expected one of {known}");
                    return Err(invalid(&field, &problem));
                }
                _ if value.is_null() => {}
                Some(kind) => found.push(vec![(kind.read)(&field, value)?.into()]),
                None => {
                    let specs: Vec<RequirementSpec> = decode(&field, value)?;
                    let flat = !specs.iter().any(RequirementSpec::is_any_of);
                    ensure(flat, &field, "must not contain another anyOf")?;
                    let each = Self::read_all(&field, &specs)?.into_iter();
                    found.push(each.flat_map(|one| one.alternatives).collect());
                }
            }
        }
        let [alternatives] = <[_; 1]>::try_from(found).map_err(|_| {
            invalid(
                entry,
                &format!("must have exactly one of {}", joined(fields(), ", ")),
            )
        })?;
        Ok(Self {
            spec: spec.clone(),
            alternatives,
        })
    }

    /// The checks of which one must hold: those of an `anyOf`, or this entry's own.
    pub fn alternatives(&self) -> impl Iterator<Item = &dyn RequirementCheck> {
        self.alternatives.iter().map(|check| &**check)
    }

    /// The entry's one check, unless it is an `anyOf`.
    pub fn sole_check(&self) -> Option<&dyn RequirementCheck> {
        self.alternatives()
            .next()
            .filter(|_| !self.spec.is_any_of())
    }

    pub(crate) fn check(&self, inspection: &Inspection<'_>) -> Check {
        if let Some(check) = self.sole_check() {
            return check.check(inspection);
        }
        let (mut lacking, mut behind_gate) = (Vec::new(), Vec::new());
        for alternative in self.alternatives() {
            let check = alternative.check(inspection);
            if check.unmet.is_empty() {
                return check;
            }
            lacking.push(check.unmet);
            behind_gate.extend(check.behind_gate);
        }
        let unmet = vec![Cause::AnyOf(lacking)];
        Check { unmet, behind_gate }
    }
}

impl JsonSchema for RequirementSpec {
    fn schema_name() -> Cow<'static, str> {
        "Requirement".into()
    }

    /// Exactly one field is set, and the items of `anyOf` are the same less `anyOf`.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let entry = |fields: &Map<String, Value>| {
            let description = "One requirement. Set exactly one field.";
            let mut entry =
                json_schema!({"description": description, "type": "object", "properties": fields});
            schema::exactly_one(&mut entry);
            entry
        };
        let mut fields = Map::new();
        for kind in KINDS {
            let mut own = (kind.schema)(generator);
            own.insert("description".into(), kind.description.into());
            fields.insert(kind.field.into(), own.into());
        }
        let any_of = json_schema!({
            "description": "At least one of these requirements holds. They cannot be anyOf themselves.",
            "type": "array",
            "items": entry(&fields),
            "minItems": 1,
            "maxItems": MAX_REQUIREMENTS,
        });
        fields.insert(ANY_OF.into(), any_of.into());
        entry(&fields)
    }
}

/// The table of requirements in docs/taintgate.md, in Markdown.
pub fn requirements_table() -> String {
    let rows = (KINDS.iter()).map(|kind| {
        format!(
            "| `{}: {}` | {} |\n",
            kind.field, kind.usage, kind.holds_when
        )
    });
    format!(
        "| Requirement | Holds when |\n|---|---|\n{}| `anyOf: [...]` | One of these holds. They cannot be `anyOf` themselves |\n",
        rows.collect::<String>()
    )
}
