//! From the command line to a snapshot: files, the cluster, or both.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use anyhow::{Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use taintgate_analysis::GatedSnapshot;
use taintgate_cluster::{Api, ApiError, Scope};
use taintgate_manifest::{Duplicates, Found, Inputs, Manifest, Problem, Record};
use taintgate_model::{
    Builder, Snapshot,
    object::{Kind, Object},
    text::some_among,
    time::Timestamp,
    unseen::{self, Unseen},
};
use taintgate_scheduler::Admission;

use crate::{cluster_args::ClusterArgs, istio_args::IstioArgs, output};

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
            let unseen = self.read_files(&mut |object| builder.add(object))?;
            builder.unseen(unseen);
        } else {
            // Files are read first, so that a mistake in one shows at once.
            let mut objects = Vec::new();
            builder.unseen(self.read_files(&mut |object| objects.push(object))?);
            self.read_cluster(scope, &mut builder).await?;
            objects.into_iter().for_each(|object| builder.add(object));
        }
        Ok(self.finish(builder))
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

    /// Returns what the files hold whose pods cannot be seen.
    fn read_files(&self, sink: &mut dyn FnMut(Object)) -> Result<Vec<Unseen>> {
        if self.args.files.is_empty() {
            return Ok(Vec::new());
        }
        let inputs = Inputs::find(&self.args.files)?;
        let bar = progress(
            "{spinner} Reading {wide_bar} {bytes}/{total_bytes}",
            inputs.bytes(),
        );
        let (mut duplicates, mut warnings) = (Duplicates::new(&self.namespace), Vec::new());
        let (mut any, mut patchable) = (false, BTreeSet::new());
        let collect = |file, found: Found<Result<_, Problem>>| {
            match found {
                Found::Unreadable(problem) => return Err(problem),
                Found::Warning(problem) => warnings.push(inputs.locate(file, problem).to_string()),
                Found::Object(records) => {
                    let (records, shape): (Vec<Record>, _) = records?;
                    for Record { at, object } in records {
                        any = true;
                        if matches!(
                            object,
                            Object::Workload(_) | Object::Pools(_) | Object::Gate(_)
                        ) {
                            patchable.insert(object.id());
                        }
                        match duplicates.admit(object.id(), file, at, shape) {
                            true => sink(object),
                            false => inputs.leave_out_patch(file, at),
                        }
                    }
                }
            }
            Ok(())
        };
        let decode = |file, manifest: &Manifest| {
            let (records, cause) = manifest.records_to_place()?;
            if let Some(cause) = cause {
                inputs.leave_out(file, manifest, cause);
            }
            Ok((records, manifest.shape()))
        };
        inputs.read(decode, collect, |done| bar.set_position(done))?;
        bar.finish_and_clear();
        warnings.extend(duplicates.warnings(&inputs, |_| None));
        let gaps = inputs.gaps();
        patchable.retain(|id| gaps.is_patched(id));
        warnings.extend((!patchable.is_empty()).then(|| {
            let names = some_among(&patchable, patchable.len());
            format!("Kustomize patches may change {names} in ways that bear on where pods run; the answer is for the base, without them")
        }));
        warnings.iter().for_each(|warning| output::warn(warning));
        let unseen = gaps.unseen();
        tell_of(&unseen);
        // A repository may hold nothing but charts and releases, and the answer then says so.
        ensure!(
            any || !unseen.is_empty() && self.args.files.iter().any(|path| path.is_dir()),
            "the input has no node, pod, workload or TaintGate; check the paths given to -f"
        );
        Ok(unseen)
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

/// Draws only if stderr is a terminal.
pub(crate) fn progress(template: &str, length: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = ProgressBar::new(length)
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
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
