//! `taintgate explain`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use taintgate_analysis::explain;
use taintgate_cluster::{Pods, Scope};
use taintgate_manifest::operator_kinds;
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
    /// Also exit with status 1 on this kind of finding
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
    // On a cluster, "service" is the built-in kind and not Knative's.
    let may_be_custom = Kind::from_word(word).is_none() || !args.source.files.is_empty();
    let custom = || {
        operator_kinds().find(
            |kind| matches!(kind, Kind::Operator(own) if may_be_custom && own.is_called(word)),
        )
    };
    let kind = Kind::from_word(word).filter(explicable).or_else(custom).with_context(|| {
        let workloads = Kind::WORKLOADS.map(|kind| kind.name().to_lowercase());
        format!("cannot explain {word:?}; write TYPE/NAME, where TYPE is one of pod, node, pool, {}, or with -f an operator's kind such as rollout; or write pods, nodes or pools for all of them", joined(workloads, ", "))
    })?;
    ensure!(
        !matches!(kind, Kind::Operator(_)) || !args.source.files.is_empty(),
        "{} objects are read only from files, and on a cluster what their operator makes is read instead; explain one of its pods or workloads, or pipe `kubectl get {}.{} -o yaml` into `taintgate simulate --live -f -`",
        kind.name(),
        kind.resource(),
        kind.api_version()
    );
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
    let roles = find(&snapshot, kind, name, namespace, anywhere)?;

    warn_of_gaps(&snapshot);
    let mut reports: Vec<_> = roles
        .iter()
        .map(|role| explain::workload(&snapshot, *role))
        .collect();
    let rank = |own: &explain::WorkloadReport| (!own.is_finding, !own.replicas.is_short());
    reports.sort_by_key(rank);
    let mut report = reports.remove(0);
    for other in reports {
        report.notes.push(format!(
            "Another role, which `explain {}/{}` covers: {}",
            kind.name().to_lowercase(),
            other.name,
            other.verdict
        ));
    }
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

/// At least one subject: the object, or each of its roles.
fn find<'a>(
    snapshot: &'a Snapshot,
    kind: Kind,
    name: &str,
    namespace: &str,
    anywhere: bool,
) -> Result<Vec<Subject<'a>>> {
    let pods = snapshot
        .pods()
        .filter(|pod| kind == Kind::Pod && pod.state.name == name)
        .map(Subject::Pod);
    let workloads = snapshot
        .workloads
        .iter()
        .filter(|w| w.kind.name() == kind.name() && (w.name == name || w.object_name() == name))
        .filter(|w| w.kind == kind || w.operated.is_some())
        .map(Subject::Workload);
    let mut found: Vec<_> = pods.chain(workloads).collect();
    let mut namespaces: Vec<_> = found
        .iter()
        .map(|subject| subject.key().0.as_str())
        .collect();
    namespaces.dedup();
    let chosen = match namespaces[..] {
        [only] if anywhere => only,
        _ => namespace,
    };
    if namespaces.contains(&chosen) {
        found.retain(|subject| subject.key().0 == chosen);
        return Ok(found);
    }
    if let Some((id, why)) =
        (snapshot.malformed.iter()).find(|(id, _)| id.kind == kind && id.name == name)
    {
        bail!("{id} cannot be explained: {why}; add it with -f");
    }
    let what = format!("{} {name:?}", kind.name().to_lowercase());
    Err(match snapshot.unread.get(&kind) {
        _ if !found.is_empty() => {
            anyhow!(
                "there is no {what} in namespace {namespace}; pass -n with one of: {}",
                joined(namespaces, ", ")
            )
        }
        // Most who ask mean the built-in Service.
        None if kind.name() == "Service" => anyhow!(
            "cannot explain \"service\" unless it is Knative's, and the input has none named {name:?}; explain the workload behind it"
        ),
        Some(reason) => anyhow!(
            "cannot find {what} in namespace {namespace}: {reason}; check -n, or ask for permission to list that kind"
        ),
        None if anywhere => anyhow!("there is no {what}; check its name and its type"),
        None => {
            anyhow!("there is no {what} in namespace {namespace}; check its name, or pass -n or -A")
        }
    })
}
