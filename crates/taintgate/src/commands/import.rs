//! `taintgate import`.

use std::{collections::BTreeMap, io::IsTerminal, path::PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;
use taintgate_manifest::{Found, Imported, Inputs, Problem, import};
use taintgate_model::{object::Kind, text::printable};

use super::Exit;
use crate::{output, source::tell_of};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// IstioOperators, istiod's Helm values or NodeReadinessRules: files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Print the gates with dryRun: true, to run beside the old tool
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn execute(args: &Args) -> Result<Exit> {
    let inputs = Inputs::find(&args.paths)?;
    let mut gates = Vec::new();
    let collect = |file, found: Found<Result<Option<Imported>, Problem>>| {
        match found {
            Found::Object(gate) => gates.extend(gate?.map(|gate| (inputs.name(file), gate))),
            Found::Warning(problem) => output::warn(&inputs.locate(file, problem).to_string()),
            Found::Unreadable(problem) => return Err(problem),
        }
        Ok(())
    };
    inputs.read(|_, manifest| import(manifest), collect, |_| ())?;
    tell_of(&inputs.gaps().unseen());
    let (mut documents, mut specs) = (Vec::new(), BTreeMap::new());
    for (file, mut gate) in gates {
        if let Some((earlier, spec)) =
            specs.insert(gate.name.clone(), (file.clone(), gate.spec.clone()))
        {
            ensure!(
                spec == gate.spec,
                "{earlier} and {file} give two different gates named {}; merge them into one file first",
                gate.name
            );
            continue;
        }
        if args.dry_run {
            gate.spec["dryRun"] = true.into();
        }
        // Piped into kubectl, the comments would go unread.
        for note in gate
            .notes
            .iter()
            .filter(|_| !std::io::stdout().is_terminal())
        {
            output::complain(&format!("note: gate {}: {note}", gate.name));
        }
        let kind = Kind::TaintGate;
        let object = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {"name": gate.name}, "spec": gate.spec});
        let comments: String = gate
            .notes
            .iter()
            .map(|note| format!("# {}\n", printable(note)))
            .collect();
        documents.push(comments + &serde_saphyr::to_string(&object)?);
    }
    ensure!(
        !documents.is_empty(),
        "the input has no NodeReadinessRule, and no IstioOperator or Helm values that set pilot.taint"
    );
    output::print(&documents.join("---\n")).map(|_| Exit::Fine)
}
