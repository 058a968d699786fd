//! From the command line to a snapshot: files, the cluster, or both.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use taintgate_analysis::{GatedSnapshot, changes::Succession};
use taintgate_cluster::{Api, ApiError, Scope};
use taintgate_model::{
    Builder, Snapshot,
    object::{Kind, Object},
    time::Timestamp,
    unseen::{self, Unseen},
};
use taintgate_scheduler::Admission;

use crate::{
    cluster_args::ClusterArgs,
    files::{FileGaps, Unreadable, read_files},
    istio_args::IstioArgs,
    output,
    progress::progress,
};

#[derive(Debug, clap::Args)]
pub(crate) struct SourceArgs {
    /// A file, a folder, or - for standard input. May be given more than once
    #[arg(short, long = "filename", value_name = "PATH")]
    pub(crate) files: Vec<PathBuf>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub(crate) all_namespaces: bool,
    #[command(flatten)]
    istio: IstioArgs,
    /// The API server runs the admission plugin ExtendedResourceToleration
    #[arg(long, help_heading = FEATURES)]
    extended_resource_tolerations: bool,
    /// The API server runs the admission plugin PodTolerationRestriction
    #[arg(long, help_heading = FEATURES)]
    namespace_tolerations: bool,
    /// The feature gate TaintTolerationComparisonOperators is on, so Gt and Lt can match
    #[arg(long, help_heading = FEATURES)]
    comparison_operators: bool,
}

const FEATURES: &str = "Features of the cluster that are off by default";

impl SourceArgs {
    /// For a command that reads only the cluster, and has none of these flags.
    pub(crate) fn live(istio: IstioArgs) -> Self {
        Self {
            files: Vec::new(),
            all_namespaces: true,
            istio,
            extended_resource_tolerations: false,
            namespace_tolerations: false,
            // A stored pod has such a toleration only if the cluster has the operators.
            comparison_operators: true,
        }
    }
}

/// Where objects come from.
pub(crate) struct Source<'a> {
    args: &'a SourceArgs,
    pub(crate) api: Option<Api>,
    /// `-n`, else the context's namespace, else `default`.
    pub(crate) namespace: String,
    /// Whether `-n` was given.
    pub(crate) namespace_given: bool,
}

impl<'a> Source<'a> {
    /// Connects if `live`.
    pub(crate) async fn open(
        args: &'a SourceArgs,
        cluster: &ClusterArgs,
        live: bool,
    ) -> Result<Self> {
        let api = if live {
            Some(Api::connect(&cluster.options()).await?)
        } else {
            None
        };
        let fallback = api.as_ref().map_or("default", Api::default_namespace);
        let namespace = cluster.namespace().unwrap_or(fallback).into();
        Ok(Self {
            args,
            api,
            namespace,
            namespace_given: cluster.namespace().is_some(),
        })
    }

    pub(crate) fn builder(&self) -> Builder {
        let mut builder = Builder::new(&self.namespace);
        if let Some(gate) = self.args.istio.gate() {
            builder.add(Object::Gate(Box::new(gate)));
        }
        builder
    }

    /// The builder's objects, as admission and the gates make them now.
    pub(crate) fn finish(&self, builder: Builder) -> GatedSnapshot {
        GatedSnapshot::new(builder.finish(), self.admission(), Timestamp::now())
    }

    pub(crate) fn admission(&self) -> Admission {
        Admission {
            extended_resources: self.args.extended_resource_tolerations,
            namespace_tolerations: self.args.namespace_tolerations,
            comparison_operators: self.args.comparison_operators,
        }
    }

    /// Reads it all. An object in a file replaces the cluster's of the same name.
    pub(crate) async fn read(&self, scope: &Scope) -> Result<GatedSnapshot> {
        let mut builder = self.builder();
        if self.api.is_none() {
            let gaps = self.read_own_files(&mut |object| builder.add(object))?;
            builder.unseen(gaps.unseen);
        } else {
            // Files are read first, so that a mistake in one shows at once.
            let mut objects = Vec::new();
            builder.unseen(
                self.read_own_files(&mut |object| objects.push(object))?
                    .unseen,
            );
            self.read_cluster(scope, &mut builder).await?;
            objects.into_iter().for_each(|object| builder.add(object));
        }
        Ok(self.finish(builder))
    }

    /// Reads the files as they were, in `base`, and as they are. Both are laid over one reading of the cluster.
    pub(crate) async fn read_change(
        &self,
        base: &[PathBuf],
        scope: &Scope,
    ) -> Result<(GatedSnapshot, GatedSnapshot, Succession)> {
        let (mut old, mut new) = (self.builder(), self.builder());
        let (mut before, mut after, is_live) = (Vec::new(), Vec::new(), self.api.is_some());
        let gaps = self.read_own_files(&mut |object| {
            if is_live {
                after.push(object)
            } else {
                new.add(object)
            }
        })?;
        // The change may be the one that mends a file.
        let old_gaps = read_files(base, &self.namespace, Unreadable::Skip, &mut |object| {
            if is_live {
                before.push(object)
            } else {
                old.add(object)
            }
        })?;
        if is_live {
            self.read_cluster(scope, &mut old).await?;
            new = old.clone();
        }
        let ids = |objects: &[Object]| {
            objects
                .iter()
                .map(|object| object.id().or_in(old.namespace()))
                .collect::<BTreeSet<_>>()
        };
        let mut deleted = &ids(&before) - &ids(&after);
        deleted.retain(|id| !new.remove(id));
        before.into_iter().for_each(|object| old.add(object));
        after.into_iter().for_each(|object| new.add(object));
        new.unseen(gaps.unseen);

        let (old, mut new, now) = (old.finish(), new.finish(), Timestamp::now());
        let mut succession = Succession::new(&old, &mut new, deleted);
        let skipped = old_gaps
            .skipped
            .iter()
            .map(|problem| format!("the base is read without {problem}"));
        succession
            .unchecked
            .extend(gaps.warnings.into_iter().chain(skipped));
        let [old, new] =
            [old, new].map(|snapshot| GatedSnapshot::new(snapshot, self.admission(), now));
        Ok((old, new, succession))
    }

    /// Adds the cluster's objects, if there is a cluster.
    pub(crate) async fn read_cluster(&self, scope: &Scope, builder: &mut Builder) -> Result<()> {
        let Some(api) = &self.api else { return Ok(()) };
        let bar = progress("{spinner} Listing {msg}: {human_pos} objects so far", 0)
            .with_message("nodes");
        let on_page = |kind: Kind, count: usize| {
            bar.set_message(kind.resource());
            bar.inc(count as u64);
        };
        api.read(scope, builder, &on_page)
            .await
            .map_err(unreachable_cluster)
    }

    /// Reads those of `-f`, and says on stderr what they leave out.
    fn read_own_files(&self, sink: &mut dyn FnMut(Object)) -> Result<FileGaps> {
        let (paths, mut any) = (&self.args.files, false);
        if paths.is_empty() {
            return Ok(FileGaps::default());
        }
        let gaps = read_files(paths, &self.namespace, Unreadable::Fail, &mut |object| {
            any = true;
            sink(object);
        })?;
        gaps.warnings
            .iter()
            .for_each(|warning| output::warn(warning));
        tell_of(&gaps.unseen);
        // A repository may hold nothing but charts and releases, and the answer then says so.
        ensure!(
            any || !gaps.unseen.is_empty() && paths.iter().any(|path| path.is_dir()),
            "the input has no node, pod, workload or TaintGate; check the paths given to -f"
        );
        Ok(gaps)
    }
}

/// Warns on stderr of each object that is left out, and gives one note for each cause of the rest.
pub(crate) fn tell_of(all: &[Unseen]) {
    let (objects, files): (Vec<_>, Vec<_>) = all.iter().partition(|own| own.object.is_some());
    for own in objects {
        output::warn(&format!("{}: {}", own.place(), own.reason()));
    }
    for note in unseen::notes(files) {
        output::complain(&format!("note: {note}"));
    }
}

pub(crate) fn unreachable_cluster(error: ApiError) -> anyhow::Error {
    let advice = if error.code().is_none() {
        "; check the context, or read files with -f"
    } else {
        ""
    };
    anyhow!("{}{advice}", error.with_advice("that right"))
}

/// For the commands that have nothing to say without nodes.
pub(crate) fn require_nodes(snapshot: &Snapshot) -> Result<()> {
    match snapshot.unread.get(&Kind::Node) {
        Some(reason) => bail!("{reason}; ask for list on nodes, or read a dump with -f"),
        None => Ok(()),
    }
}

/// Says on stderr what could not be listed.
pub(crate) fn warn_of_unread(snapshot: &Snapshot) {
    for reason in snapshot.unread.values() {
        output::warn(&format!(
            "{reason}, so whatever depends on them is not checked"
        ));
    }
    for (id, why) in &snapshot.malformed {
        output::warn(&format!(
            "{id} cannot be read: {why}. Correct it; until then, whatever depends on it is not checked"
        ));
    }
}

/// Says on stderr what the answer may be missing.
pub(crate) fn warn_of_gaps(snapshot: &GatedSnapshot) {
    warn_of_unread(snapshot);
    if snapshot.lacks_istio_gate() {
        output::warn(
            "no gate has the key cni.istio.io/not-ready; if the controller runs with --istio, pass --istio here too",
        );
    }
}
