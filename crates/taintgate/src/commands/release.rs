//! `taintgate release`.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::{StreamExt, stream};
use taintgate_analysis::{
    GatedSnapshot,
    edit::{Opening, Release},
};
use taintgate_cluster::{Api, ApiError, NodeEvent, Reason, Scope, WriteOptions, retry_throttled};
use taintgate_gate::{Gate, ISTIO};
use taintgate_model::{
    Str,
    object::{Kind, Node},
    selector::Selector,
    text::{counted, joined, printable, some_of},
    time::{Timestamp, after},
};

use super::Exit;
use crate::{
    cluster_args::ClusterArgs,
    confirm::confirm,
    istio_args::IstioArgs,
    output,
    source::{Source, SourceArgs, require_nodes, warn_of_unread},
    values::duration,
};

const CONCURRENCY: usize = 16;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The gate to open
    gate: String,
    /// The nodes to open
    #[arg(value_name = "NODE", group = "targets")]
    nodes: Vec<String>,
    /// Open the held nodes with these labels
    #[arg(short = 'l', long, group = "targets")]
    selector: Option<Selector>,
    /// Open every node that the gate holds
    #[arg(long, group = "targets")]
    all: bool,
    /// Why. It is recorded, with your name, in an event on each node
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Also have the controller open all of the gate's nodes, and close none, for this long
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    period: Option<Duration>,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Preview, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    istio: IstioArgs,
}

pub(crate) async fn execute(args: Args, cluster: &ClusterArgs) -> Result<Exit> {
    ensure!(
        !args.reason.trim().is_empty(),
        "--reason is empty; say why, for whoever reads the events"
    );
    ensure!(
        args.selector
            .as_ref()
            .is_none_or(|selector| !selector.is_empty()),
        "-l is empty; to open every node, pass --all"
    );
    let targeted = args.all || args.selector.is_some() || !args.nodes.is_empty();
    ensure!(
        targeted || args.period.is_some(),
        "name the nodes to open, or pass -l or --all"
    );
    let source_args = SourceArgs::live(args.istio.clone());
    let source = Source::open(&source_args, cluster, true).await?;
    let Some(api) = &source.api else {
        bail!("there is no cluster")
    };
    let snapshot = source.read(&Scope::default()).await?;
    let gate = args.gate(&snapshot)?;
    warn_of_unread(&snapshot);
    let (release, now) = (Release::new(&snapshot, gate), Timestamp::now());

    let selector = args.selector.clone().unwrap_or_default();
    let nodes = snapshot
        .hosts
        .iter()
        .filter(|host| host.pool.is_none())
        .map(|host| &host.node);
    let chosen = nodes.filter(|node| {
        selector.matches(&node.labels)
            && (args.nodes.is_empty() || args.nodes.iter().any(|name| node.name == name))
    });
    let held: Vec<(&Node, Opening)> = chosen
        .filter_map(|node| Some((node, release.of(node, now)?)))
        .collect();
    let until = args.period.map(|period| after(now, period));
    let all_held = snapshot
        .hosts
        .iter()
        .filter(|host| host.pool.is_none() && release.of(&host.node, now).is_some());
    output::note(&preview(
        gate,
        &held,
        until.map(|until| (until, all_held.count() - held.len())),
    ));
    let opening: Vec<&Node> = held
        .iter()
        .filter(|(_, opening)| !opening.removed.is_empty())
        .map(|(node, _)| *node)
        .collect();
    let mut incomplete = held.iter().any(|(_, opening)| opening.still_held.is_some());
    if args.dry_run || opening.is_empty() && until.is_none() {
        return Ok(Exit::with_findings(incomplete));
    }
    confirm(args.yes, "Go ahead?")?;
    // While the question waited, another gate may have stopped passing.
    let fresh = if args.yes {
        None
    } else {
        Some(source.read(&Scope::default()).await?)
    };
    let release = match &fresh {
        Some(fresh) => Release::new(fresh, args.gate(fresh)?),
        None => release,
    };

    let user = api
        .user()
        .await
        .unwrap_or_else(|_| "an unknown user".into());
    let note = format!(
        "{user} released gate {} by hand: {}",
        gate.name, args.reason
    );
    if let Some(until) = until {
        let set = api.release_until(&gate.name, until, &note).await;
        set.map_err(|error| {
            anyhow!(
                "nothing was changed: {}",
                error.with_advice("patch on taintgates")
            )
        })?;
        output::print(&format!(
            "taintgate/{} released until {until:.0}\n",
            gate.name
        ))?;
    }
    let replaces = |other: &Gate| other.key == gate.key && other.max_replaced().is_some();
    let opens = (gate.key.as_ref()).filter(|_| snapshot.gates.iter().any(replaces));
    let mut outcomes = stream::iter(opening)
        .map(|node| open(api, &release, gate, opens, node, &note))
        .buffered(CONCURRENCY);
    while let Some((node, outcome)) = outcomes.next().await {
        match outcome {
            Ok(()) => drop(output::print(&format!("node/{} released\n", node.name))?),
            Err(error) => {
                incomplete = true;
                output::fail(&anyhow!("node {}: {error}", node.name));
            }
        }
    }
    Ok(Exit::with_findings(incomplete))
}

impl Args {
    fn gate<'a>(&self, snapshot: &'a GatedSnapshot) -> Result<&'a Gate> {
        require_nodes(snapshot)?;
        if let Some(reason) = snapshot.unread.get(&Kind::TaintGate) {
            bail!(
                "{reason}, so it is not known what else holds the nodes; ask for permission to list taintgates"
            );
        }
        let gate = snapshot
            .gates
            .iter()
            .find(|gate| gate.name == self.gate)
            .with_context(|| match self.gate.as_str() {
                ISTIO => {
                    "there is no stored gate \"istio\"; for the built-in one, pass --istio".into()
                }
                name => format!(
                    "there is no gate {name:?}; the gates are: {}",
                    joined(snapshot.gates.iter().map(|gate| &gate.name), ", ")
                ),
            })?;
        if let Some(name) = self
            .nodes
            .iter()
            .find(|name| snapshot.host_index(name).is_none())
        {
            bail!("there is no node {name:?}; `taintgate status` shows the held ones");
        }
        let obeyed = !gate.uid.is_empty() && gate.policy.is_ok() && !gate.dry_run;
        ensure!(
            self.period.is_none() || obeyed,
            "--for needs a TaintGate that is stored in the cluster, is valid and does not set dryRun; leave --for out to open the nodes now"
        );
        Ok(gate)
    }
}

/// `until` comes with the number of held nodes that were not asked for.
fn preview(gate: &Gate, held: &[(&Node, Opening)], until: Option<(Timestamp, usize)>) -> String {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (node, opening) in held {
        groups
            .entry((&opening.still_held, &opening.cause))
            .or_default()
            .push(&node.name);
    }
    let mut lines = vec![format!(
        "Gate {} holds {} among those that you selected.",
        gate.name,
        counted(held.len(), "node")
    )];
    lines.extend(
        groups
            .iter()
            .map(|((still_held, cause), nodes)| match still_held {
                None => format!("  Opens {}, although {cause}.", some_of(nodes)),
                Some(why) => format!("  Does not open {}: {why}.", some_of(nodes)),
            }),
    );
    lines.extend(until.map(|(until, others)| format!("Until {until:.0}, a running controller opens every node of this gate ({others} more now, and new ones) and closes none. They stay open afterwards.")));
    lines
        .iter()
        .map(|line| format!("{}\n", printable(line)))
        .collect()
}

async fn open<'a>(
    api: &Api,
    release: &Release<'_>,
    gate: &Gate,
    opens: Option<&Str>,
    node: &'a Node,
    note: &str,
) -> (&'a Node, Result<()>) {
    let advise = |rights: &'static str| move |error: ApiError| anyhow!(error.with_advice(rights));
    let outcome = async {
        let decide = |now: &Node| {
            let opening = release
                .of(now, Timestamp::now())
                .filter(|_| now.uid == node.uid);
            (
                opening
                    .clone()
                    .filter(|opening| !opening.removed.is_empty())
                    .map(|opening| opening.taints),
                opening,
            )
        };
        let object = api.node(&node.name).await.map_err(advise("get on nodes"))?;
        let options = WriteOptions {
            field_manager: "taintgate-release",
            dry_run: false,
            opens,
        };
        let (_, opening) = api
            .edit_taints(object, options, decide)
            .await
            .map_err(advise("patch on nodes"))?;
        if let Some(why) = opening.as_ref().and_then(|opening| {
            opening
                .still_held
                .as_ref()
                .filter(|_| opening.removed.is_empty())
        }) {
            bail!("it was not opened: {why}");
        }
        // Under --for, the controller may have got there first. The reason is recorded all the same.
        let event = NodeEvent {
            reason: Reason::TaintRemoved,
            node: node.name.clone(),
            node_uid: node.uid.clone(),
            gate: gate.name.clone(),
            note: note.into(),
            time: Timestamp::now(),
        };
        let recorded = retry_throttled(|| api.record(&event, "release"))
            .await
            .map_err(advise("create on events.events.k8s.io"));
        recorded.map_err(|error| anyhow!("it is open, but the event was not recorded: {error}"))
    };
    (node, outcome.await)
}
