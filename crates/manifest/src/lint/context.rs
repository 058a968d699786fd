//! What the rules look at: the places in the files, and the snapshot that they add up to.

use std::collections::HashMap;

use taintgate_core::{
    Str,
    gate::Gate,
    object::{Kind, Object, Workload},
    schedule::Fit,
    simulate::{Simulation, simulate},
    snapshot::{Admission, Host, Snapshot},
    taint::Taint,
    toleration::Toleration,
};

use super::Surroundings;
use crate::{
    Position, Problem, Tree,
    header::Header,
    pools::{self, Declared, Entry},
    templates::pod_specs,
};

/// A place in an object.
#[derive(Clone, Copy)]
pub(super) struct Spot<'t> {
    pub(super) file: usize,
    pub(super) root: &'t Tree<'t>,
    pub(super) tree: &'t Tree<'t>,
    pub(super) at: Position,
}

impl<'t> Spot<'t> {
    pub(super) fn to(self, tree: &'t Tree<'t>) -> Self {
        Self {
            tree,
            at: tree.at,
            ..self
        }
    }

    /// The value at `path` if there is one, else this place.
    pub(super) fn or_at(self, path: &str) -> Self {
        self.tree
            .select(path)
            .first()
            .map_or(self, |tree| self.to(tree))
    }

    /// The key under which this value stands.
    pub(super) fn key(self) -> Self {
        Self {
            at: self.tree.key_at.unwrap_or(self.at),
            ..self
        }
    }
}

/// Something that holds `tolerations`.
pub(super) struct PodSite<'t> {
    pub(super) spot: Spot<'t>,
    /// Its object's kind, if that is built in.
    pub(super) kind: Option<Kind>,
    /// As written, with whatever is no text read as if it were.
    pub(super) tolerations: Vec<(Spot<'t>, Toleration)>,
    /// Its place in the simulation.
    placed: Option<usize>,
}

pub(super) struct Context<'t> {
    pub(super) pods: Vec<PodSite<'t>>,
    pub(super) declared: Vec<(Spot<'t>, Declared<'t>)>,
    pub(super) gates: Vec<(Spot<'t>, Gate)>,
    /// Files and values that cannot be read, by file.
    pub(super) problems: Vec<(usize, Problem)>,
    pub(super) snapshot: Snapshot,
    pub(super) simulation: Simulation,
    pub(super) admission: Admission,
    pub(super) live: bool,
    /// Whether nothing that was given has been left out of the snapshot.
    pub(super) intact: bool,
}

fn toleration(tree: &Tree<'_>) -> Toleration {
    let field = |name| Str::from(tree.text(name).unwrap_or_default());
    Toleration {
        key: field("key"),
        operator: field("operator"),
        value: field("value"),
        effect: field("effect"),
        toleration_seconds: tree
            .text("tolerationSeconds")
            .map(|text| text.parse().unwrap_or(0)),
        inert: false,
    }
}

impl<'t> Context<'t> {
    pub(super) fn new(
        files: &'t [Result<Vec<Tree<'t>>, Problem>],
        surroundings: Surroundings,
    ) -> Self {
        let Surroundings {
            mut builder,
            admission,
            live,
            now,
        } = surroundings;
        let (mut pods, mut declared, mut gates, mut problems) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut intact, mut copies) = (true, HashMap::<_, usize>::new());
        let identity = |root: &'t Tree<'t>| {
            ["kind", "metadata.namespace", "metadata.name"].map(|path| root.text(path))
        };
        files
            .iter()
            .flatten()
            .flatten()
            .for_each(|root| *copies.entry(identity(root)).or_default() += 1);
        for (file, objects) in files.iter().enumerate() {
            problems.extend(
                objects
                    .as_ref()
                    .err()
                    .map(|problem| (file, problem.clone())),
            );
            for root in objects.iter().flatten() {
                let spot = Spot {
                    file,
                    root,
                    tree: root,
                    at: root.at,
                };
                let text = |field| root.text(field).map(Str::from);
                let header = Header {
                    api_version: text("apiVersion"),
                    kind: text("kind"),
                };
                let kind = header.resolve(|| false, root.at).unwrap_or_else(|problem| {
                    // Without an apiVersion it is more likely some tool's settings than a manifest.
                    problems.extend(header.api_version.is_some().then_some((file, problem)));
                    None
                });
                // A base and its Kustomize patches: what they add up to is not known here.
                let layered = copies[&identity(root)] > 1;
                let specs = pod_specs(root);
                // A patch for Kustomize may have no template, and is no mistake.
                let is_patch =
                    specs.is_empty() && kind.is_some_and(|kind| Kind::WORKLOADS.contains(&kind));
                let mut objects = Vec::new();
                match kind.filter(|_| !is_patch).map(|kind| kind.decode(root)) {
                    Some(Ok(object)) => objects.push(object),
                    Some(Err(problem)) => problems.push((file, problem.within(root.at))),
                    None => {}
                }
                for mut found in pools::declared(root) {
                    objects.extend(found.pool.take().map(|pool| Object::Pools(vec![pool])));
                    declared.push((spot.to(found.tree), found));
                }
                for object in objects {
                    if let Object::Gate(stored) = &object
                        && (!layered || root.text("spec.taint.key").is_some())
                    {
                        gates.push((spot, stored.gate.clone()));
                    }
                    if layered && matches!(object, Object::Gate(_) | Object::Workload(_)) {
                        intact &= matches!(&object, Object::Workload(workload) if workload.daemon_set.is_none());
                        continue;
                    }
                    intact &= object.flaw().is_none();
                    builder.add(object);
                }
                pods.extend(specs.into_iter().map(|spec| {
                    let tolerations = spec
                        .select("tolerations[]")
                        .into_iter()
                        .map(|tree| (spot.to(tree), toleration(tree)));
                    PodSite {
                        spot: spot.to(spec),
                        kind,
                        tolerations: tolerations.collect(),
                        placed: None,
                    }
                }));
            }
        }

        let namespace = builder.namespace().clone();
        let snapshot = builder.finish(admission);
        let simulation = simulate(&snapshot, None, now);
        let places: HashMap<_, _> = (simulation
            .workloads
            .iter()
            .map(|(w, _)| (Some(w.kind), &*w.namespace, Some(&*w.name))))
        .zip(0..)
        .collect();
        for pod in &mut pods {
            let root = pod.spot.root;
            let namespace = root
                .text("metadata.namespace")
                .filter(|own| !own.is_empty())
                .unwrap_or(&namespace);
            pod.placed = places
                .get(&(pod.kind, namespace, root.text("metadata.name")))
                .copied();
        }
        let intact = intact && problems.is_empty() && snapshot.unread.is_empty();
        Self {
            pods,
            declared,
            gates,
            problems,
            snapshot,
            simulation,
            admission,
            live,
            intact,
        }
    }

    /// Every toleration in the files.
    pub(super) fn tolerations(&self) -> impl Iterator<Item = (Spot<'t>, &Toleration)> {
        self.pods
            .iter()
            .flat_map(|pod| &pod.tolerations)
            .map(|(spot, toleration)| (*spot, toleration))
    }

    /// Every taint in the files, with its node or pool.
    pub(super) fn taints(&self) -> impl Iterator<Item = (Spot<'t>, &Entry<'t>, &Declared<'t>)> {
        self.declared.iter().flat_map(|(spot, pool)| {
            pool.entries
                .iter()
                .map(move |entry| (spot.to(entry.tree), entry, pool))
        })
    }

    /// The built-in workloads in the files, with where they may run once the gates have opened.
    pub(super) fn workloads(&self) -> impl Iterator<Item = (&PodSite<'t>, &Workload, &Fit)> {
        self.pods.iter().filter_map(|pod| {
            let (workload, fit) = &self.simulation.workloads[pod.placed?];
            Some((pod, workload, &**fit))
        })
    }

    /// One host of each class, as the gates leave it, with its index.
    pub(super) fn classes(&self) -> impl Iterator<Item = (usize, &Host)> {
        self.simulation
            .classes
            .members
            .iter()
            .map(|members| (members[0], &self.simulation.hosts[members[0]]))
    }

    /// The pool that the snapshot has made of a declaration.
    pub(super) fn host_of(&self, declared: &Declared<'_>) -> Option<&Host> {
        Some(
            &self.snapshot.hosts[self
                .snapshot
                .host_index(&format!("pool/{}", declared.name))?],
        )
    }

    /// The gates in force that lift this taint from this host.
    pub(super) fn lifters(&self, host: &Host, taint: &Taint) -> impl Iterator<Item = &Gate> {
        self.snapshot.gates.iter().filter(move |gate| {
            gate.is_startup_taint(taint) && gate.node_selector.matches(&host.node.labels)
        })
    }
}
