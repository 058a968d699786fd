//! `taintgate explain`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use taintgate_analysis::explain;
use taintgate_cluster::{Pods, Scope};
use taintgate_model::{
    Host, Snapshot, object::Kind, selector::Selector, syntax::is_subdomain, text::joined,
    time::Timestamp,
};

use taintgate_scheduler::Subject;

use super::{Deny, Exit, Format};
use crate::{
    cluster_args::ClusterArgs,
    output, render,
    source::{Source, SourceArgs, require_nodes, warn_of_gaps},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A pod, a workload, a node or a pool, as TYPE/NAME or TYPE NAME; or "pods", "nodes" or "pools" for all
    #[arg(value_name = "TYPE/NAME", num_args = 1..=2, required_unless_present = "selector")]
    target: Vec<String>,
    /// Explain the nodes, or the pods, with these labels, together
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// The format
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    /// Also exit 1 for this
    #[arg(long, value_name = "WHAT")]
    deny: Option<Deny>,
    #[command(flatten)]
    source: SourceArgs,
}

pub(crate) async fn execute(args: Args, cluster: &ClusterArgs) -> Result<Exit> {
    let (word, name) = match args.target.as_slice() {
        [word, name] => (word.as_str(), Some(name.as_str())),
        [both] => both
            .split_once('/')
            .map_or((&**both, None), |(word, name)| (word, Some(name))),
        _ => ("nodes", None),
    };
    ensure!(
        !word.contains('/'),
        "explain one thing at a time; -l covers several nodes"
    );
    let explicable = |kind: &Kind| {
        [Kind::Node, Kind::NodePool, Kind::Pod].contains(kind) || Kind::WORKLOADS.contains(kind)
    };
    let kind = Kind::from_word(word).filter(explicable).with_context(|| {
        format!("cannot explain {word:?}; write TYPE/NAME, where TYPE is one of {}; or write pods, nodes or pools for all of them", joined(["pod", "node", "pool"].map(String::from).into_iter().chain(Kind::WORKLOADS.map(|kind| kind.name().to_lowercase())), ", "))
    })?;
    ensure!(
        name.is_none() || args.selector.is_none(),
        "give a name or -l, not both"
    );
    let source = Source::open(&args.source, cluster, args.source.files.is_empty()).await?;
    match (kind, name) {
        (Kind::Node | Kind::NodePool, _) => nodes(&args, &source, kind, name).await,
        (_, Some(name)) => workload(&args, &source, kind, name).await,
        (Kind::Pod, None) => pods(&args, &source).await,
        (_, None) => bail!("name the {word} to explain, as {word}/NAME; -l is for nodes and pods"),
    }
}

async fn nodes(args: &Args, source: &Source<'_>, kind: Kind, name: Option<&str>) -> Result<Exit> {
    let pods = match name.filter(|name| is_subdomain(name)) {
        _ if kind == Kind::NodePool => Pods::Agents,
        Some(name) => Pods::On(name.into()),
        None => Pods::All(source.namespace.as_str().into()),
    };
    let snapshot = source
        .read(&Scope {
            pods,
            pools: true,
            admission: true,
            events: true,
            ..Scope::default()
        })
        .await?;
    match snapshot.unread.get(&Kind::NodePool) {
        Some(reason) if kind == Kind::NodePool => bail!("{reason}; read their manifests with -f"),
        _ => require_nodes(&snapshot)?,
    }
    let selector = args.selector.clone().unwrap_or_default();
    let wanted = |host: &&Host| {
        let own = host
            .pool
            .as_ref()
            .map_or(&host.node.name, |pool| &pool.name);
        host.pool.is_some() == (kind == Kind::NodePool)
            && name.is_none_or(|name| own == name)
            && selector.matches(&host.node.labels)
    };
    let hosts: Vec<&Host> = snapshot.hosts.iter().filter(wanted).collect();
    let noun = if kind == Kind::Node { "node" } else { "pool" };
    match name {
        _ if !hosts.is_empty() => {}
        Some(name) => bail!(
            "there is no {noun} {name:?}; `taintgate explain {noun}s` shows those that there are"
        ),
        None if args.selector.is_none() && kind == Kind::NodePool => bail!(
            "there is no node pool; pools are Karpenter's NodePools, or are read from files with -f. For nodes that share a label, pass -l"
        ),
        None => bail!("no {noun} matches; check the selector and the input"),
    }

    warn_of_gaps(&snapshot);
    let report = explain::nodes(&snapshot, &hosts);
    match args.output {
        Format::Text => output::print(&render::nodes(&report, Timestamp::now()))?,
        Format::Json => output::json(&report, true)?,
    };
    Ok(Exit::with_findings(
        report.held.iter().any(|hold| !hold.deadlock.is_empty()),
    ))
}

async fn pods(args: &Args, source: &Source<'_>) -> Result<Exit> {
    let everywhere = args.source.all_namespaces || source.api.is_none() && !source.namespace_given;
    let only = (!everywhere).then_some(source.namespace.as_str());
    let scope = Scope::for_predictions(
        &source.namespace,
        (Kind::WORKLOADS.into(), only.map(Into::into)),
    );
    let snapshot = source.read(&scope).await?;
    require_nodes(&snapshot)?;
    warn_of_gaps(&snapshot);
    let report = explain::stuck_pods(&snapshot, only, &args.selector.clone().unwrap_or_default());
    match args.output {
        Format::Text => output::print(&render::stuck_pods(&report))?,
        Format::Json => output::json(&report, true)?,
    };
    Ok(Exit::with_findings(
        report.groups.iter().any(|group| group.stuck),
    ))
}

async fn workload(args: &Args, source: &Source<'_>, kind: Kind, name: &str) -> Result<Exit> {
    let namespace = source.namespace.as_str();
    // A pod is a Deployment's by way of a ReplicaSet, and a CronJob's by way of a Job.
    let kinds = match kind {
        Kind::Pod => Vec::new(),
        Kind::Deployment => vec![kind, Kind::ReplicaSet],
        Kind::CronJob => vec![kind, Kind::Job],
        _ => vec![kind],
    };
    let scope = Scope::for_predictions(
        namespace,
        (
            kinds,
            (!args.source.all_namespaces).then(|| namespace.into()),
        ),
    );
    let snapshot = source.read(&scope).await?;
    // Files have no current namespace, so there a name that is unique is enough.
    let anywhere = args.source.all_namespaces || source.api.is_none() && !source.namespace_given;
    let subject = find(&snapshot, kind, name, namespace, anywhere)?;

    warn_of_gaps(&snapshot);
    let report = explain::workload(&snapshot, subject);
    match args.output {
        Format::Text => output::print(&render::workload(&report))?,
        Format::Json => output::json(&report, true)?,
    };
    // Freeing a large snapshot piece by piece takes longer than the explanation did.
    std::mem::forget(snapshot);
    Ok(report.schedulable.map_or(Exit::CouldNotRun, |_| {
        Exit::with_findings(report.is_finding || args.deny.is_some() && report.replicas.is_short())
    }))
}

fn find<'a>(
    snapshot: &'a Snapshot,
    kind: Kind,
    name: &str,
    namespace: &str,
    anywhere: bool,
) -> Result<Subject<'a>> {
    let pods = snapshot
        .pods
        .iter()
        .filter(|pod| kind == Kind::Pod && pod.state.name == name)
        .map(Subject::Pod);
    let workloads = snapshot
        .workloads
        .iter()
        .filter(|w| w.kind == kind && w.name == name)
        .map(Subject::Workload);
    let mut found: Vec<_> = pods.chain(workloads).collect();
    let here = found
        .iter()
        .position(|subject| subject.key().0 == namespace);
    if let Some(index) = here.or((anywhere && found.len() == 1).then_some(0)) {
        return Ok(found.swap_remove(index));
    }
    let what = format!("{} {name:?}", kind.name().to_lowercase());
    Err(match snapshot.unread.get(&kind) {
        _ if !found.is_empty() => {
            anyhow!(
                "there is no {what} in namespace {namespace}; pass -n with one of: {}",
                joined(found.iter().map(|s| s.key().0), ", ")
            )
        }
        Some(reason) => anyhow!(
            "cannot find {what} in namespace {namespace}: {reason}; check -n, or ask for that right"
        ),
        None if anywhere => anyhow!("there is no {what}; check its name and its type"),
        None => {
            anyhow!("there is no {what} in namespace {namespace}; check its name, or pass -n or -A")
        }
    })
}
