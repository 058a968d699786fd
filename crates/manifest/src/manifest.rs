//! One object of the input.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use taintgate_model::{
    object::{Kind, Object, ObjectId, Pool},
    text::joined,
};

use crate::{
    header::Header,
    json_tree::json_tree,
    pools::{self, Declared},
    problem::{Position, Problem},
    templates,
    tree::Tree,
};

/// One object, out of its document and its List.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// Where it starts.
    pub at: Position,
    /// Its own, or what its List implies.
    pub(crate) header: Header,
    pub(crate) has_metadata: bool,
    pub(crate) body: Body,
    #[serde(skip)]
    pub(crate) json_tree: OnceLock<Tree>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Body {
    /// Valid JSON, left as text since most commands need no tree of it.
    Json(String),
    Tree(Tree),
}

/// What a snapshot keeps of a manifest, or of one pool in it.
#[derive(Debug)]
pub struct Record {
    /// Where it is written.
    pub at: Position,
    /// The record.
    pub object: Object,
}

impl Manifest {
    /// Its `apiVersion` and its `kind`.
    pub fn type_meta(&self) -> (Option<&str>, Option<&str>) {
        (
            self.header.api_version.as_deref(),
            self.header.kind.as_deref(),
        )
    }

    /// `None` for a kind that the model has no record for, and for what is no manifest at all.
    pub fn kind(&self) -> Result<Option<Kind>, Problem> {
        (self.header.resolve(self.has_metadata)).map_err(|cause| Problem::at(self.at, cause))
    }

    /// All of it, with the place of each value.
    pub fn tree(&self) -> &Tree {
        match &self.body {
            Body::Json(text) => self.json_tree.get_or_init(|| json_tree(text, self.at)),
            Body::Tree(tree) => tree,
        }
    }

    /// Its records, as they are written. See [`Self::sound_records`].
    pub fn records(&self) -> Result<Vec<Record>, Problem> {
        let mut records = Vec::new();
        match self.kind()?.map(|kind| self.decode(kind)).transpose()? {
            Some(Object::Pools(pools)) => {
                let written = self.declared().into_iter().map(|declared| declared.tree.at);
                let places = written.chain(std::iter::repeat(self.at));
                records.extend(pools.into_iter().zip(places).map(pool_record));
            }
            Some(object) => records.push(Record {
                at: self.at,
                object,
            }),
            None => {
                let pools = (self.declared().into_iter())
                    .filter_map(|declared| Some((declared.pool?, declared.tree.at)));
                records.extend(pools.map(pool_record));
            }
        }
        Ok(records)
    }

    /// [`Self::records`], refusing what no API server would have stored.
    pub fn sound_records(&self) -> Result<Vec<Record>, Problem> {
        let records = self.records()?;
        let flaw = (records.iter())
            .find_map(|Record { at, object }| Some(Problem::at(*at, object.flaw()?)));
        flaw.map_or(Ok(records), Err)
    }

    /// All that predictions take from it: [`Self::sound_records`], and the workloads that an operator
    /// makes of it. With them comes a warning if it has pods that cannot be placed.
    pub fn records_to_place(&self) -> Result<(Vec<Record>, Option<Problem>), Problem> {
        let mut records = self.sound_records()?;
        let is_plain = matches!(&self.body, Body::Json(text) if records.is_empty() && !templates::may_make_pods(&self.header, text));
        if is_plain || !records.is_empty() {
            return Ok((records, None));
        }
        let (at, tree) = (self.at, self.tree());
        let Some(workloads) =
            templates::workloads(&self.header, tree).map_err(|own| own.within(at))?
        else {
            let kind = self.type_meta().1.unwrap_or_default();
            let name = ["metadata.namespace", "metadata.name"].map(|path| tree.text(path));
            let name = joined(name.into_iter().flatten(), "/");
            let cause = format!(
                "{kind} {name} has a pod template or tolerations, but what is made of it is not known, so its pods are left out"
            );
            return Ok((records, Some(Problem::at(at, cause))));
        };
        if tree
            .text("metadata.name")
            .or(tree.text("metadata.generateName"))
            .is_none()
            && !workloads.is_empty()
        {
            return Err(Problem::at(at, "metadata.name is missing"));
        }
        records.extend(workloads.into_iter().map(|object| Record { at, object }));
        Ok((records, None))
    }

    /// The specs in it that hold `tolerations`.
    pub fn pod_specs(&self) -> Vec<&Tree> {
        templates::pod_specs(&self.header, self.tree())
    }

    /// The nodes and pools that it declares, with each taint as it is written.
    pub fn declared(&self) -> Vec<Declared<'_>> {
        match &self.body {
            Body::Json(text) if !pools::may_declare(&self.header, text) => Vec::new(),
            _ => pools::declared(&self.header, self.tree()),
        }
    }

    fn decode(&self, kind: Kind) -> Result<Object, Problem> {
        // The tree has the last word: it knows places, and takes a null or a repeated key as Go does.
        if let Body::Json(text) = &self.body
            && let Ok(object) = kind.decode(&mut serde_json::Deserializer::from_str(text))
        {
            return Ok(object);
        }
        match kind.decode(self.tree()) {
            Err(problem) if kind.is_auxiliary() => {
                let text = |path| self.tree().text(path).unwrap_or_default().into();
                let id = ObjectId {
                    kind,
                    namespace: text("metadata.namespace"),
                    name: text("metadata.name"),
                };
                Ok(Object::Malformed(id, problem.cause.into()))
            }
            outcome => outcome.map_err(|problem| problem.within(self.at)),
        }
    }
}

fn pool_record((pool, at): (Pool, Position)) -> Record {
    Record {
        at,
        object: Object::Pools(vec![pool]),
    }
}
