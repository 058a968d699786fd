//! What kustomizations say of the files around them. Nothing is built: a patch is only told from
//! an object, and a resource is given its namespace and name.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use taintgate_model::{Str, object::Kind, syntax::is_subdomain, unseen::Cause};

use crate::{
    embedded::{maps_in, maps_of},
    gaps::Gaps,
    templates::operator_kinds,
    text::start_of,
    tree::{Tree, Value},
};

/// How many overlays deep a namespace is followed.
const MAX_OVERLAYS: usize = 64;

/// Whether Kustomize looks for a file of this name.
pub(crate) fn is_kustomization(file: &Path) -> bool {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    (file.file_name()).is_some_and(|own| names.iter().any(|name| own == *name))
}

/// The kustomizations of the input. Every path is canonical.
#[derive(Default)]
pub(crate) struct Kustomizations {
    patches: HashSet<PathBuf>,
    /// For each file or folder, the kustomizations that take it in.
    users: HashMap<PathBuf, Vec<User>>,
    /// The folders that have one.
    folders: HashSet<PathBuf>,
    namespaces: HashMap<PathBuf, Option<Str>>,
}

/// A kustomization, and what it does to its resources.
#[derive(Clone)]
struct User {
    folder: PathBuf,
    namespace: Option<Str>,
    /// Its `namePrefix` and `nameSuffix`.
    affixes: [Str; 2],
}

impl Kustomizations {
    /// `files` has each file of the input by its canonical path, with the path that was given.
    pub(crate) fn among(files: &BTreeMap<&Path, &Path>, gaps: &mut Gaps) -> Self {
        let mut all = Self::default();
        for (real, given) in files.iter().filter(|(_, given)| is_kustomization(given)) {
            let (Some(folder), Some(text)) = (real.parent(), start_of(real)) else {
                continue;
            };
            let name = given.display().to_string();
            all.folders.insert(folder.into());
            // A path that is no file of the input, nor a folder of some, is never opened.
            let resolve = |entry: &str| {
                let path = fs::canonicalize(folder.join(entry)).ok()?;
                let (next, _) = files.range(path.as_path()..).next()?;
                next.starts_with(&path).then_some(path)
            };
            for root in maps_of(&text) {
                let user = User {
                    folder: folder.into(),
                    namespace: root
                        .text("namespace")
                        .filter(|own| !own.is_empty())
                        .map(Str::from),
                    affixes: ["namePrefix", "nameSuffix"]
                        .map(|field| root.text(field).unwrap_or_default().into()),
                };
                let lists = ["resources[]", "bases[]", "components[]"];
                for entry in lists.iter().flat_map(|list| root.select(list)) {
                    match entry.scalar().and_then(resolve) {
                        Some(path) => (all.users.entry(path).or_default()).push(user.clone()),
                        None => gaps.add(Cause::External, &name, Some(entry.at), None),
                    }
                }
                for chart in root.select("helmCharts[]") {
                    gaps.add(Cause::HelmChart, &name, Some(chart.at), None);
                }
                note_patches(&root, &name, gaps, |entry| {
                    let path = resolve(entry)?;
                    let text = start_of(&path);
                    all.patches.insert(path);
                    text
                });
            }
        }
        all
    }

    /// Whether the file is given as a patch, and nowhere as a resource.
    pub(crate) fn is_patch(&self, file: &Path) -> bool {
        self.patches.contains(file) && !self.users.contains_key(file)
    }

    /// Whether a kustomization stands beside the file or one folder up, and none takes it in.
    pub(crate) fn is_unlisted(&self, file: &Path) -> bool {
        let mut near = file.ancestors().skip(1).take(2);
        !self.users.contains_key(file) && near.any(|folder| self.folders.contains(folder))
    }

    /// What the kustomizations that list the file put before and after its names, if they agree.
    pub(crate) fn affixes(&self, file: &Path) -> [Str; 2] {
        let mut all = self
            .users
            .get(file)
            .into_iter()
            .flatten()
            .map(|user| &user.affixes);
        let first = all.next().filter(|first| all.all(|other| other == *first));
        first.cloned().unwrap_or_default()
    }

    /// The namespace that the file's objects end up in. The outermost overlay decides, unless
    /// several disagree.
    pub(crate) fn namespace(&mut self, file: &Path) -> Option<Str> {
        self.namespace_within(file, MAX_OVERLAYS)
    }

    fn namespace_within(&mut self, path: &Path, depth: usize) -> Option<Str> {
        if let Some(known) = self.namespaces.get(path) {
            return known.clone();
        }
        let users = self.users.get(path).filter(|_| depth > 0)?.clone();
        // Kustomizations that take each other in come back to this.
        self.namespaces.insert(path.into(), None);
        let mut outcomes = (users.into_iter()).map(|user| {
            self.namespace_within(&user.folder, depth - 1)
                .or(user.namespace)
        });
        let first = outcomes.next().flatten();
        let agreed = outcomes.all(|other| other == first);
        let namespace = first.filter(|_| agreed);
        self.namespaces.insert(path.into(), namespace.clone());
        namespace
    }
}

/// Takes note of the patches of a kustomization, or of a Flux Kustomization's spec. `open` gives the
/// text of one that is in a file.
pub(crate) fn note_patches(
    root: &Tree,
    file: &str,
    gaps: &mut Gaps,
    mut open: impl FnMut(&str) -> Option<String>,
) {
    let lists = ["patches[]", "patchesStrategicMerge[]", "patchesJson6902[]"];
    for entry in lists.iter().flat_map(|list| root.select(list)) {
        let source = (entry.get("patch").or(entry.get("path"))).unwrap_or(entry);
        let parts = match source.scalar() {
            Some(text) if text.contains(':') => maps_in(source, text),
            Some(path) => open(path).map_or_else(Vec::new, |text| maps_of(&text)),
            None => vec![source.clone()],
        };
        // A patch that cannot be read may do anything.
        let unknown = parts.is_empty().then_some(None);
        for part in parts.iter().map(Some).chain(unknown) {
            let field = |of_target, own| match entry.get("target") {
                Some(target) => target.text(of_target),
                None => part?.text(own),
            };
            let kind =
                match field("kind", "kind").filter(|own| own.chars().all(char::is_alphanumeric)) {
                    Some(word) => match kind_that_bears_on_pods(word) {
                        None => continue,
                        kind => kind,
                    },
                    None => None,
                };
            gaps.add(Cause::Patch, file, Some(entry.at), None);
            let is_whole_at_stake =
                kind.is_some_and(|kind| kind != Kind::Pod && !Kind::WORKLOADS.contains(&kind));
            if is_whole_at_stake || part.is_none_or(bears_on_placement) {
                // A target's name may be a regular expression.
                let name = field("name", "metadata.name").filter(|own| is_subdomain(own));
                gaps.add_patched(kind, name);
            }
        }
    }
}

fn kind_that_bears_on_pods(word: &str) -> Option<Kind> {
    let mut kinds = Kind::all().chain(operator_kinds());
    (kinds.find(|kind| kind.name() == word))
        .filter(|kind| ![Kind::Service, Kind::Namespace].contains(kind))
}

/// Whether a strategic merge patch has such a field, or a JSON patch such a path.
fn bears_on_placement(patch: &Tree) -> bool {
    const WORDS: [&str; 9] = [
        "tolerations",
        "nodeSelector",
        "affinity",
        "topologySpreadConstraints",
        "nodeName",
        "runtimeClassName",
        "taints",
        "startupTaints",
        "$patch",
    ];
    patch.children().any(|(name, own)| match &own.value {
        Value::String(path) if name == "path" => path.split('/').any(|step| WORDS.contains(&step)),
        _ => WORDS.contains(&name) || bears_on_placement(own),
    })
}
