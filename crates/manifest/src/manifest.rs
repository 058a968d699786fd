//! One object of the input.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use taintgate_model::{
    Str,
    object::{Kind, Object, ObjectId, Pool},
    text::joined,
    unseen::Cause,
};

use crate::{
    header::Header,
    json_tree::json_tree,
    placeholder::{has_placeholder, has_placeholder_in_placement, is_placeholder},
    pools::{self, Declared},
    problem::{Position, Problem},
    templates,
    text::Excerpt,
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
    #[serde(skip)]
    pub(crate) usage: Usage,
    /// The name that a kustomization gives it, and the one that is written.
    #[serde(skip)]
    pub(crate) renamed: Option<Box<(Str, Str)>>,
}

/// How a file came into the input, and what it is used for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    /// Whether it was found in a folder, so that nobody has said that it is a manifest.
    pub(crate) in_folder: bool,
    /// Whether a kustomization gives it as a patch.
    pub(crate) is_patch: bool,
    /// Whether the kustomization beside it makes no use of it.
    pub(crate) is_unlisted: bool,
}

/// What the files around it say of a file.
#[derive(Debug, Default)]
pub(crate) struct Surroundings {
    pub(crate) usage: Usage,
    /// What a kustomization puts before and after its names.
    pub(crate) affixes: [Str; 2],
    /// The namespace that a kustomization puts its objects in.
    pub(crate) namespace: Option<Str>,
}

/// How much of a workload a manifest gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// It has what the API server requires, and has not come from one. It may be a Kustomize base.
    Whole,
    /// It lacks a required field, as a patch does.
    Partial,
    /// It is a stored object, or no workload.
    Other,
}

/// The records of a manifest. Nearly every manifest has one.
pub type Records = SmallVec<[Record; 1]>;

/// The records of a manifest, and why it has pods that they do not show, if it does.
pub type Reading = (Records, Option<Cause>);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Body {
    /// Valid JSON, left as text since most commands need no tree of it.
    Json(Excerpt),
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
    /// The same, as the files around it make it.
    pub(crate) fn within(mut self, surroundings: &Surroundings) -> Self {
        self.usage = surroundings.usage;
        // A chart's values may well have a `kind` or `metadata`, but seldom both.
        let Header { api_version, kind } = &self.header;
        if self.usage.in_folder && api_version.is_none() && !(kind.is_some() && self.has_metadata) {
            (self.header.kind, self.has_metadata) = (None, false);
        }
        if let Some(namespace) = &surroundings.namespace {
            match self.kind() {
                Ok(Some(Kind::Namespace)) => self.set_metadata("name", namespace),
                Ok(Some(kind)) if kind.is_namespaced() => self.set_metadata("namespace", namespace),
                // A pool's parts refer to each other by namespace.
                Ok(None) if !pools::may_declare(&self.header, "") => {
                    self.set_metadata("namespace", namespace)
                }
                _ => {}
            }
        }
        // Pods refer to claims and classes by name, so those keep theirs.
        if let [prefix, suffix] = &surroundings.affixes
            && !(prefix.is_empty() && suffix.is_empty())
            && self.is_workload()
            && let Some(written) = self.tree().text("metadata.name").map(Str::from)
        {
            let name = Str::from(format!("{prefix}{written}{suffix}"));
            self.set_metadata("name", &name);
            self.renamed = Some(Box::new((name, written)));
        }
        self
    }

    fn set_metadata(&mut self, field: &str, text: &Str) {
        if let Body::Json(json) = &self.body {
            self.body = Body::Tree(json_tree(json, self.at));
        }
        if let Body::Tree(tree) = &mut self.body {
            tree.set_metadata(field, text);
        }
    }

    fn is_workload(&self) -> bool {
        matches!(self.kind(), Ok(Some(kind)) if Kind::WORKLOADS.contains(&kind))
    }

    /// Whether it was found in a folder, where it may be a template or some other tool's file.
    pub fn is_in_folder(&self) -> bool {
        self.usage.in_folder
    }

    /// Whether a kustomization gives it as a patch. It then has no records.
    pub fn is_patch(&self) -> bool {
        self.usage.is_patch
    }

    /// `HelmRelease infra/dns`. Empty if it has no kind or name to tell.
    pub(crate) fn title(&self) -> Str {
        let name = ["metadata.namespace", "metadata.name"].map(|path| self.tree().text(path));
        let (kind, name) = (
            self.type_meta().1.unwrap_or_default(),
            joined(name.into_iter().flatten(), "/"),
        );
        let title = format!("{kind} {name}");
        if is_placeholder(kind) {
            ""
        } else {
            title.trim()
        }
        .into()
    }

    /// Whether it is a node, a pool, or a gate or an agent that opens them.
    pub(crate) fn is_about_nodes(&self) -> bool {
        matches!(self.kind(), Ok(Some(Kind::TaintGate | Kind::DaemonSet)))
            || !self.declared().is_empty()
    }

    /// Whether it is what `terraform show -json` prints of a plan.
    pub(crate) fn is_terraform_plan(&self) -> bool {
        match &self.body {
            _ if self.header.kind.is_some() => false,
            Body::Json(text) => text.contains("\"planned_values\""),
            Body::Tree(tree) => tree.get("planned_values").is_some(),
        }
    }

    /// How much of a workload it gives.
    pub fn shape(&self) -> Shape {
        let required = match self.kind() {
            Ok(Some(Kind::Job | Kind::CronJob)) => "restartPolicy",
            Ok(Some(Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet | Kind::ReplicaSet)) => {
                "selector"
            }
            _ => return Shape::Other,
        };
        let has_it = match &self.body {
            _ if self.is_stored() => return Shape::Other,
            Body::Json(text) => text.contains(&format!("\"{required}\"")),
            Body::Tree(tree) => (tree.get("spec").into_iter().chain(self.pod_specs()))
                .any(|spec| spec.get(required).is_some()),
        };
        if has_it { Shape::Whole } else { Shape::Partial }
    }

    fn is_stored(&self) -> bool {
        match &self.body {
            Body::Json(text) => text.contains("\"resourceVersion\""),
            Body::Tree(tree) => tree.text("metadata.resourceVersion").is_some(),
        }
    }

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
    pub fn records(&self) -> Result<Records, Problem> {
        let mut records = Records::new();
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
    pub fn sound_records(&self) -> Result<Records, Problem> {
        let records = self.records()?;
        let flaw = (records.iter())
            .find_map(|Record { at, object }| Some(Problem::at(*at, object.flaw()?)));
        flaw.map_or(Ok(records), Err)
    }

    /// All that predictions take from it: [`Self::sound_records`], and the workloads that an operator
    /// makes of it.
    pub fn records_to_place(&self) -> Result<Reading, Problem> {
        self.unless_unfinished(|| match self.sound_records()? {
            records if records.is_empty() => self.operated(),
            records => Ok((records, None)),
        })
    }

    /// [`Self::records`], with the same account of what they do not show.
    pub fn records_to_lint(&self) -> Result<Reading, Problem> {
        self.unless_unfinished(|| match self.records()? {
            records if records.is_empty() => {
                Ok((records, self.operated().ok().and_then(|own| own.1)))
            }
            records => Ok((records, None)),
        })
    }

    fn operated(&self) -> Result<Reading, Problem> {
        if matches!(&self.body, Body::Json(text) if !templates::may_make_pods(&self.header, text)) {
            return Ok((Records::new(), None));
        }
        let (at, tree) = (self.at, self.tree());
        let workloads =
            match templates::workloads(&self.header, tree).map_err(|own| own.within(at))? {
                Ok(workloads) => workloads,
                Err(cause) => return Ok((Records::new(), Some(cause))),
            };
        let name = tree
            .text("metadata.name")
            .or(tree.text("metadata.generateName"));
        if name.is_none() && !workloads.is_empty() {
            return Err(Problem::at(at, "metadata.name is missing"));
        }
        let records = workloads.into_iter().map(|object| Record { at, object });
        Ok((records.collect(), None))
    }

    /// What `read` gives, unless Kustomize or another tool has yet to make an object of this.
    fn unless_unfinished(
        &self,
        read: impl FnOnce() -> Result<Reading, Problem>,
    ) -> Result<Reading, Problem> {
        if self.is_patch() {
            return Ok((Records::new(), None));
        }
        let reading = read();
        if !self.is_in_folder() || self.is_stored() {
            return reading;
        }
        let (version, kind) = self.type_meta();
        let is_bare = || self.pod_specs().is_empty() && !templates::holds_pods(self.tree());
        let cause = match &reading {
            _ if version.into_iter().chain(kind).any(is_placeholder) => Cause::Template,
            _ if self.usage.is_unlisted && self.shape() == Shape::Partial => Cause::Patch,
            Err(_) if self.is_workload() && is_bare() => Cause::Patch,
            Err(problem) if has_placeholder(self.tree(), &|own| Some(own.at) == problem.at) => {
                Cause::Template
            }
            Err(_) if has_placeholder_in_placement(self.tree()) => Cause::Template,
            Ok((records, _))
                if records
                    .first()
                    .is_some_and(|own| self.rests_on_a_placeholder(own)) =>
            {
                Cause::Template
            }
            _ => return reading,
        };
        Ok((Records::new(), Some(cause)))
    }

    fn rests_on_a_placeholder(&self, record: &Record) -> bool {
        match record.object {
            Object::Gate(_) | Object::Malformed(..) => {
                (self.tree().get("spec")).is_some_and(|spec| has_placeholder(spec, &|_| true))
            }
            _ if matches!(&self.body, Body::Json(text) if !is_placeholder(text)) => false,
            _ => has_placeholder_in_placement(self.tree()),
        }
    }

    /// Each `tolerations` that an operator's resource has no field for, with the path of the spec that does.
    pub fn misplaced_tolerations(&self) -> Vec<(&Tree, &'static str)> {
        templates::misplaced(&self.header, self.tree())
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
