//! `taintgate taint`: `kubectl taint`, with a preview and without lost updates.

mod drain;
mod printer;

use std::{cell::RefCell, collections::BTreeMap};

use anyhow::{Result, anyhow, bail, ensure};
use clap::ValueEnum;
use serde::Deserialize;
use serde_json::{Value, json};
use taintgate_analysis::drain::DrainFilter;
use taintgate_analysis::edit::{
    self, Edited, Impact, Invocation, KubectlError, apply_as_kubectl, check_overlap,
};
use taintgate_cluster::{Api, ApiError, Pods, Scope, WriteOptions};
use taintgate_model::{
    object::{Kind, Node},
    selector::Selector,
    taint::Effect,
    taint_spec::TaintEdit,
    text::{all_of, counted},
};

use self::{
    drain::{DrainArgs, Progress},
    printer::Printer,
};
use super::{Exit, Format};
use crate::{
    cluster_args::ClusterArgs,
    confirm::confirm,
    istio_args::IstioArgs,
    output, render,
    source::{Source, SourceArgs},
    values::go_bool,
};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// nodes NAME... CHANGE..., where key=value:Effect adds a taint, and key:Effect- or key- removes it
    #[arg(value_name = "ARG")]
    args: Vec<String>,
    /// Every node
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = go_bool)]
    all: Option<bool>,
    /// The nodes with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Replace a taint that has the same key and effect
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = go_bool)]
    overwrite: Option<bool>,
    /// Preview, and change nothing. Bare, it means client
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "none", default_missing_value = "client", value_name = "MODE")]
    dry_run: DryRun,
    /// Do not ask before evicting pods
    #[arg(short, long)]
    yes: bool,
    /// text goes to stderr; json goes to stdout, in place of the usual output
    #[arg(long, default_value = "text", value_name = "FORMAT")]
    preview: Format,
    /// The name under which the API server records the change
    #[arg(long, default_value = "kubectl-taint", value_name = "NAME")]
    field_manager: String,
    /// Accepted as by kubectl. The patch is always valid
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "strict", value_name = "MODE")]
    validate: Option<String>,
    #[command(flatten)]
    printer: Printer,
    #[command(flatten)]
    drain: DrainArgs,
    #[command(flatten)]
    istio: IstioArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum DryRun {
    None,
    Client,
    Server,
}

/// kubectl exits 1 whatever went wrong.
pub(crate) async fn execute(args: Args, cluster: &ClusterArgs) -> Exit {
    let mut failures = Vec::new();
    let outcome = taint(&args, cluster, &mut failures).await;
    failures.extend(outcome.err());
    for failure in &failures {
        // As in kubectl, a lone failure has a prefix that one among several lacks.
        let prefix = if failures.len() == 1 { "error: " } else { "" };
        output::complain(&match (failure.downcast_ref(), failure.downcast_ref()) {
            (Some(KubectlError { message, .. }), _) => format!("{prefix}{message}"),
            (_, Some(ApiError::Status { code, message, .. })) => {
                format!("Error from server ({}): {message}", reason(*code))
            }
            _ => format!("error: {failure:#}"),
        });
        if failure
            .downcast_ref::<KubectlError>()
            .is_some_and(|error| error.points_at_help)
        {
            output::complain("See 'taintgate taint -h' for help and examples");
        }
    }
    Exit::with_findings(!failures.is_empty())
}

fn reason(code: u16) -> String {
    match code {
        422 => "Invalid".into(),
        500 => "InternalError".into(),
        _ => http::StatusCode::from_u16(code)
            .ok()
            .and_then(|code| code.canonical_reason())
            .unwrap_or_default()
            .replace(' ', ""),
    }
}

/// A failure on one node goes into `failures`, and the other nodes go ahead.
async fn taint(
    args: &Args,
    cluster: &ClusterArgs,
    failures: &mut Vec<anyhow::Error>,
) -> Result<()> {
    let Invocation {
        resource,
        names,
        edit,
    } = Invocation::parse(&args.args)?;
    args.validate(&resource, &names, &edit)?;
    let source_args = SourceArgs::live(args.istio.clone());
    let source = Source::open(&source_args, cluster, true).await?;
    let Some(api) = &source.api else {
        bail!("there is no cluster")
    };

    let objects = args.find(api, &names, failures).await?;
    let nodes: Vec<Node> = objects
        .iter()
        .map(Node::deserialize)
        .collect::<Result<_, _>>()?;
    // The warnings are a courtesy: kubectl needs no right to gates, so neither does this.
    let scope = Scope {
        only_gates: true,
        gates_optional: true,
        ..Scope::default()
    };
    let gates = source.read(&scope).await.map(|snapshot| snapshot.gates);
    edit::warnings(&edit, &nodes, &gates.unwrap_or_default())
        .iter()
        .for_each(|warning| output::warn(warning));
    let filter = args.preview(&source, &edit, &nodes).await?;

    let (place, mut printed) = (RefCell::new(Progress::default()), 0);
    let work = async {
        let mut undrained = Vec::new();
        for (index, (mut object, node)) in objects.into_iter().zip(&nodes).enumerate() {
            // A node that refuses the edit was not in the preview, so it must not be drained.
            if args.drain.drain && args.dry_run == DryRun::None && args.decide(&edit, node).is_ok()
            {
                let later = nodes.iter().skip(index + 1).map(|node| node.name.clone());
                place.replace(Progress {
                    place: format!("as it began on node {}", node.name),
                    not_begun: later.collect(),
                });
                args.write(api, object, &edit.softened())
                    .await?
                    .map_err(|mut errors| anyhow!(errors.remove(0)))?;
                let left = args
                    .drain
                    .empty(api, &node.name, &edit, &filter, &place)
                    .await?;
                if !left.is_empty() {
                    failures.extend(left);
                    undrained.push(&node.name);
                    continue;
                }
                object = api.node(&node.name).await?;
            }
            match args.write(api, object, &edit).await {
                Ok(Ok(_)) if args.preview == Format::Json => {}
                Ok(Ok((object, operation))) => {
                    args.printer.print(object, operation, printed == 0)?;
                    printed += 1;
                }
                Ok(Err(errors)) => failures.extend(errors.into_iter().map(Into::into)),
                Err(error) if args.drain.drain => return Err(error.into()),
                Err(error) => failures.push(error.into()),
            }
        }
        if !undrained.is_empty() {
            failures.push(anyhow!(
                "{} of {} not drained, and tainted only with NoSchedule: {}. The same command carries on from there",
                undrained.len(),
                counted(nodes.len(), "node"),
                all_of(&undrained)
            ));
        }
        Ok(())
    };
    if args.drain.drain {
        args.drain.supervise(&place, work).await
    } else {
        work.await
    }
}

impl Args {
    fn validate(&self, resource: &str, names: &[String], edit: &TaintEdit) -> Result<()> {
        self.printer.check()?;
        ensure!(
            Kind::from_word(resource) == Some(Kind::Node),
            "invalid resource type {resource}, only node types are supported"
        );
        check_overlap(edit)?;
        let (all, selects) = (
            self.all == Some(true),
            self.selector.as_ref().is_some_and(|s| !s.is_empty()),
        );
        ensure!(
            !(all && selects),
            "setting 'all' parameter with a non empty selector is prohibited"
        );
        ensure!(
            all || selects || !names.is_empty(),
            "at least one resource name must be specified since 'all' parameter is not set"
        );
        let repels = edit
            .add
            .iter()
            .any(|taint| taint.effect.blocks_scheduling());
        ensure!(
            !self.drain.drain || repels,
            "--drain needs a NoSchedule or NoExecute taint to add"
        );
        Ok(())
    }

    /// As in kubectl, `--all` and `-l` set names aside.
    async fn find(
        &self,
        api: &Api,
        names: &[String],
        failures: &mut Vec<anyhow::Error>,
    ) -> Result<Vec<Value>> {
        let selector = self
            .selector
            .clone()
            .filter(|selector| !selector.is_empty());
        if self.all == Some(true) || selector.is_some() {
            return Ok(api.whole_nodes(&selector.unwrap_or_default()).await?);
        }
        let mut objects = Vec::new();
        for name in names {
            match api.node(name).await {
                Ok(object) => objects.push(object),
                Err(error) if error.code().is_some() => failures.push(error.into()),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(objects)
    }

    fn decide(&self, edit: &TaintEdit, node: &Node) -> Result<Edited, Vec<KubectlError>> {
        let overwrite = self.overwrite == Some(true);
        match self.drain.drain {
            true => {
                apply_as_kubectl(&edit.remainder(&node.taints), node, overwrite).map(|edited| {
                    Edited {
                        operation: "tainted",
                        ..edited
                    }
                })
            }
            false => apply_as_kubectl(edit, node, overwrite),
        }
    }

    /// Shows what the edit evicts, and asks if it evicts anything. Returns the choice that it showed.
    async fn preview(
        &self,
        source: &Source<'_>,
        edit: &TaintEdit,
        nodes: &[Node],
    ) -> Result<DrainFilter> {
        let changes: BTreeMap<_, _> = nodes
            .iter()
            .filter_map(|node| Some((node.name.clone(), self.decide(edit, node).ok()?.taints)))
            .collect();
        let may_evict = self.drain.drain
            || edit
                .add
                .iter()
                .any(|taint| taint.effect == Effect::NoExecute);
        let (mut impact, mut filter) = (Impact::default(), DrainFilter::default());
        if may_evict && !changes.is_empty() {
            let scope = Scope {
                pods: Pods::All(source.namespace.as_str().into()),
                workloads: (vec![Kind::DaemonSet], None),
                gates_optional: true,
                pools: true,
                namespaces: true,
                budgets: true,
                storage: true,
                ..Scope::default()
            };
            let draining = if self.drain.drain {
                edit.add.as_slice()
            } else {
                &[]
            };
            let snapshot = source.read(&scope).await?;
            if let Some(reason) = snapshot.unread.get(&Kind::Pod).filter(|_| self.drain.drain) {
                bail!("nothing was changed, since a drain must list the pods: {reason}");
            }
            filter = DrainFilter::new(self.drain.options(), &snapshot);
            impact = edit::impact(&snapshot, &changes, draining, &filter);
        }
        let risky = !impact.evictions.is_empty() || impact.is_blind;
        match self.preview {
            Format::Json => drop(output::json(&impact, true)?),
            Format::Text if risky || may_evict && self.dry_run != DryRun::None => {
                output::note(&render::impact(&impact))
            }
            Format::Text => {}
        }
        if may_evict && self.dry_run != DryRun::None && risky {
            output::complain("This is a dry run: nothing is changed.");
        }
        drain::check(&impact)?;
        confirm(
            self.yes || !risky || self.dry_run != DryRun::None,
            "Go ahead?",
        )?;
        Ok(filter)
    }

    /// The node as it is afterwards, and kubectl's word for what happened.
    async fn write(
        &self,
        api: &Api,
        object: Value,
        edit: &TaintEdit,
    ) -> Result<Result<(Value, &'static str), Vec<KubectlError>>, ApiError> {
        let options = WriteOptions {
            field_manager: &self.field_manager,
            dry_run: self.dry_run == DryRun::Server,
            opens: None,
        };
        let decide = |node: &Node| {
            let edited = self.decide(edit, node);
            let taints = edited
                .as_ref()
                .ok()
                .filter(|_| self.dry_run != DryRun::Client)
                .map(|edited| edited.taints.clone());
            (taints, edited)
        };
        let (mut object, edited) = api.edit_taints(object, options, decide).await?;
        Ok(edited.map(|Edited { taints, operation }| {
            if let Some(spec) = object["spec"]
                .as_object_mut()
                .filter(|_| self.dry_run == DryRun::Client)
            {
                spec.remove("taints");
                spec.extend((!taints.is_empty()).then(|| ("taints".into(), json!(taints))));
            }
            (object, operation)
        }))
    }
}
