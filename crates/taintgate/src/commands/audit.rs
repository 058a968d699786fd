//! `taintgate audit`.

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use taintgate_analysis::audit::{Request, audit};
use taintgate_cluster::{Pods, Scope};
use taintgate_model::{
    Str, dedicated::DedicatedPool, object::Kind, selector::Selector, text::joined,
};

use super::Exit;
use crate::{
    cluster_args::ClusterArgs,
    output, render,
    source::{Source, SourceArgs, require_nodes, warn_of_unread},
    values::{namespace, taint_key},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// One of the chart's dedicatedPools, which is read from its policies
    #[arg(value_name = "POOL", required_unless_present = "taint_key")]
    #[arg(conflicts_with_all = ["taint_key", "selector", "allow", "exempt", "include_kube_system"])]
    pool: Option<String>,
    /// The key of the pool's taint
    #[arg(long, value_name = "KEY", value_parser = taint_key, requires_all = ["selector", "allow"], help_heading = OTHER)]
    taint_key: Option<String>,
    /// The labels of its nodes
    #[arg(short = 'l', long, help_heading = OTHER)]
    selector: Option<Selector>,
    /// A namespace whose pods may run on the pool, and on no other node. May be given more than once
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace, value_delimiter = ',', help_heading = OTHER)]
    allow: Vec<String>,
    /// A namespace that may go anywhere, as kube-system may. May be given more than once
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace, value_delimiter = ',', help_heading = OTHER)]
    exempt: Vec<String>,
    /// Do not exempt kube-system
    #[arg(long, help_heading = OTHER)]
    include_kube_system: bool,
    /// The format. html is one page that needs nothing else
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    source: SourceArgs,
}

const OTHER: &str = "A pool that the chart does not have";

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

impl Args {
    fn request(&self) -> Result<Request> {
        let (Some(key), Some(selector)) = (&self.taint_key, &self.selector) else {
            return Ok(Request::Named(
                self.pool.as_deref().unwrap_or_default().into(),
            ));
        };
        ensure!(
            !selector.is_empty(),
            "-l is empty, and would select every node; give the labels of the pool's nodes"
        );
        if let Some(both) = self.allow.iter().find(|own| self.exempt.contains(own)) {
            bail!("{both} is given to both --allow and --exempt; choose one");
        }
        let is_default = |name: &&str| {
            !self.include_kube_system
                && !self.allow.iter().chain(&self.exempt).any(|own| own == name)
        };
        let exempt = ["kube-system"]
            .into_iter()
            .filter(is_default)
            .chain(self.exempt.iter().map(String::as_str));
        Ok(Request::Described(DedicatedPool {
            taint_key: key.into(),
            node_selector: selector.clone().simplified(),
            namespaces: self.allow.iter().map(Str::from).collect(),
            exempt: exempt.map(Str::from).collect(),
            ..DedicatedPool::default()
        }))
    }
}

pub(crate) async fn execute(args: Args, cluster: &ClusterArgs) -> Result<Exit> {
    let request = args.request()?;
    let source = Source::open(&args.source, cluster, args.source.files.is_empty()).await?;
    let scope = Scope {
        pods: Pods::All(source.namespace.as_str().into()),
        workloads: (Kind::WORKLOADS.into(), None),
        pools: true,
        admission: true,
        storage: true,
        gates_optional: true,
        ..Scope::default()
    };
    let snapshot = source.read(&scope).await?;
    require_nodes(&snapshot)?;
    if let Some(reason) = snapshot.unread.get(&Kind::Pod) {
        bail!(
            "{reason}, and an audit must see those of every namespace; ask for the ClusterRole taintgate-reader"
        );
    }
    warn_of_unread(&snapshot);

    let report = audit(&snapshot, request)?;
    let origin = match &source.api {
        Some(api) => format!("the cluster at {}", api.server()),
        None => joined(args.source.files.iter().map(|path| path.display()), ", "),
    };
    match args.output {
        Format::Text => output::print(&render::audit(&report))?,
        Format::Json => output::json(&report, true)?,
        Format::Html => output::print(&render::audit_page(&report, &origin))?,
    };
    Ok(Exit::with_findings(!report.findings.is_empty()))
}
