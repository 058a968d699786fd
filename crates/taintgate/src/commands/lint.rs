//! `taintgate lint`.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use clap::{ValueEnum, builder::PossibleValuesParser};
use taintgate_cluster::Scope;
use taintgate_lint::{Finding, RULES, Severity, Surroundings, apply_fixes, lint};
use taintgate_manifest::{Inputs, rewrite};
use taintgate_model::{object::Kind, text::counted, time::Timestamp};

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
    let inputs = Inputs::find(&paths)?.rereadable()?;
    ensure!(
        inputs.count() > 0 || !inputs.gaps().unseen().is_empty(),
        "there is no .yaml, .yml or .json file there; check the paths"
    );
    if paths == [PathBuf::from("-")] {
        let mut blank = true;
        let read = inputs.text(0, |part| blank &= part.trim().is_empty());
        ensure!(
            read.is_err() || !blank,
            "standard input is empty; did the command before the pipe fail?"
        );
    }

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
    let check = || {
        let surroundings = Surroundings {
            builder: builder.clone(),
            admission: source.admission(),
            live: args.live,
            now: Timestamp::now(),
        };
        lint(&inputs, surroundings).map(|mut report| {
            (report.findings).retain(|finding| args.ignore.iter().all(|name| name != finding.rule));
            report
        })
    };
    let mut report = check()?;
    for _ in (0..FIX_ROUNDS).take_while(|_| args.fix) {
        if report.findings.iter().all(|finding| finding.fix.is_none()) {
            break;
        }
        (report.findings.chunk_by(|a, b| a.input == b.input))
            .try_for_each(|own| fix(&inputs, own))?;
        report = check()?;
    }

    // JSON has the warnings in it, so that it stays JSON where the two streams are joined.
    if !matches!(args.output, Format::Json) {
        report
            .warnings
            .iter()
            .for_each(|warning| output::warn(warning));
    }
    if matches!(args.output, Format::Sarif | Format::Github) {
        for own in report.findings.chunk_by_mut(|a, b| a.input == b.input) {
            if let Some(name) = inputs.path(own[0].input).and_then(name_in_repository) {
                own.iter_mut()
                    .for_each(|finding| finding.file = name.clone());
            }
        }
    }
    match args.output {
        Format::Text => output::write(|out| render::findings(out, &report, inputs.count()))?,
        Format::Json => output::json(&report, true)?,
        Format::Sarif => output::write(|out| render::sarif(out, &report))?,
        Format::Github => output::write(|out| render::annotations(out, &report))?,
    };
    let failing = if args.deny.is_some() {
        Severity::Warning
    } else {
        Severity::Error
    };
    Ok(Exit::with_findings(
        report
            .findings
            .iter()
            .any(|finding| finding.severity <= failing),
    ))
}

/// The file's path from the root of its git repository, which is how GitHub knows it. Outside any, it
/// is from the working directory, or else absolute.
fn name_in_repository(file: &Path) -> Option<Arc<str>> {
    let (file, here) = (
        fs::canonicalize(file).ok()?,
        fs::canonicalize(env::current_dir().ok()?).ok()?,
    );
    // A submodule's files belong to the repository that the command is run in.
    let mut folders = here
        .ancestors()
        .filter(|own| file.starts_with(own))
        .chain(file.ancestors());
    let root = folders.find(|folder| folder.join(".git").exists());
    let name = file.strip_prefix(root.unwrap_or(&here)).unwrap_or(&file);
    Some(
        name.to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/")
            .into(),
    )
}

/// Applies the fixes of one file's findings.
fn fix(inputs: &Inputs, findings: &[Finding]) -> Result<()> {
    let Some(Finding { file, input, .. }) = findings.iter().find(|finding| finding.fix.is_some())
    else {
        return Ok(());
    };
    let path = (inputs.path(*input))
        .with_context(|| format!("--fix cannot rewrite {file}, which is a pipe"))?;
    let mut count = 0;
    let change = |text: &str| {
        let fixed;
        (fixed, count) = apply_fixes(text, findings.iter());
        fixed
    };
    rewrite(path, change).with_context(|| format!("cannot fix {file}, which is unchanged"))?;
    output::complain(&format!("Fixed {} in {file}", counted(count, "finding")));
    Ok(())
}
