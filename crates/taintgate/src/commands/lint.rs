//! `taintgate lint`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{ValueEnum, builder::PossibleValuesParser};
use taintgate_cluster::Scope;
use taintgate_core::{object::Kind, text::counted, time::Timestamp};
use taintgate_manifest::{
    File, Inputs,
    lint::{Finding, RULES, Severity, Surroundings, apply_fixes, lint},
};

use super::Exit;
use crate::{
    cluster_args::ClusterArgs,
    output, render,
    source::{Source, SourceArgs, warn_of_unread},
};

/// A fix can bring another mistake to light, as when a field's name is corrected.
const FIX_ROUNDS: usize = 4;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required_unless_present_any = ["explain", "files"])]
    paths: Vec<PathBuf>,
    /// Check the files against the cluster's nodes, pools, gates and workloads too
    #[arg(long)]
    live: bool,
    /// Apply the fixes that are certain, in place
    #[arg(long)]
    fix: bool,
    /// Leave these rules out
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_names(), hide_possible_values = true)]
    ignore: Vec<String>,
    /// Exit 1 on warnings as well as on errors
    #[arg(long, value_name = "WHAT", value_parser = ["warnings"])]
    deny: Option<String>,
    /// Print a rule's page
    #[arg(long, value_name = "RULE", value_parser = rule_names(), hide_possible_values = true)]
    explain: Option<String>,
    /// The format
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

fn rule_names() -> PossibleValuesParser {
    PossibleValuesParser::new(RULES.iter().map(|rule| rule.name))
}

pub(crate) async fn execute(args: Args, cluster: &ClusterArgs) -> Result<Exit> {
    if let Some(rule) = RULES
        .iter()
        .find(|rule| args.explain.as_deref() == Some(rule.name))
    {
        return output::print(&render::rule_page(rule)).map(|_| Exit::Fine);
    }
    let paths = [&args.paths[..], &args.source.files].concat();
    ensure!(
        !args.fix || paths.iter().all(|path| path != "-"),
        "--fix cannot rewrite standard input; name the files"
    );
    let mut files = Inputs::find(&paths)?.load()?;
    ensure!(
        !files.is_empty(),
        "there is no .yaml, .yml or .json file there; check the paths"
    );

    let is_blank = |file: &File| file.text.as_ref().is_ok_and(|text| text.trim().is_empty());
    ensure!(
        paths != [PathBuf::from("-")] || !files.iter().all(is_blank),
        "standard input is empty; did the command before the pipe fail?"
    );

    let source = Source::open(&args.source, cluster, args.live).await?;
    let mut builder = source.builder();
    source
        .read_cluster(
            &Scope {
                workloads: (vec![Kind::Deployment, Kind::DaemonSet], None),
                pools: true,
                admission: true,
                ..Scope::default()
            },
            &mut builder,
        )
        .await?;
    warn_of_unread(builder.peek());
    let check = |files: &[File]| {
        let surroundings = Surroundings {
            builder: builder.clone(),
            admission: source.admission(),
            live: args.live,
            now: Timestamp::now(),
        };
        let mut findings = lint(files, surroundings);
        findings.retain(|finding| args.ignore.iter().all(|name| name != finding.rule));
        findings
    };
    let mut findings = check(&files);
    for _ in (0..FIX_ROUNDS).take_while(|_| args.fix) {
        if findings.iter().all(|finding| finding.fix.is_none()) {
            break;
        }
        files.iter_mut().try_for_each(|file| fix(file, &findings))?;
        findings = check(&files);
    }

    match args.output {
        Format::Text => output::print(&render::findings(&findings, files.len()))?,
        Format::Json => output::json(&serde_json::json!({"findings": findings}), true)?,
        Format::Sarif => output::print(&format!("{:#}\n", render::sarif(&findings)))?,
        Format::Github => output::print(&render::annotations(&findings))?,
    };
    let failing = if args.deny.is_some() {
        Severity::Warning
    } else {
        Severity::Error
    };
    Ok(Exit::with_findings(
        findings.iter().any(|finding| finding.severity <= failing),
    ))
}

fn fix(file: &mut File, findings: &[Finding]) -> Result<()> {
    let own = findings
        .iter()
        .filter(|finding| finding.fix.is_some() && finding.file == file.name);
    if own.clone().next().is_some() {
        let (text, count) = apply_fixes(file.text.as_deref().unwrap_or_default(), own);
        file.rewrite(text)
            .with_context(|| format!("cannot fix {}, which is unchanged", file.name))?;
        output::complain(&format!(
            "Fixed {} in {}",
            counted(count, "finding"),
            file.name
        ));
    }
    Ok(())
}
