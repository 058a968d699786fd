//! `taintgate dump`.

use std::{
    cell::RefCell,
    io::{self, BufWriter, IsTerminal, Write},
};

use anyhow::{Context, Result, ensure};
use taintgate_cluster::{Api, Scope};
use taintgate_model::object::Kind;

use super::Exit;
use crate::{
    cluster_args::ClusterArgs,
    progress::progress,
    source::{require_nodes, warn_of_unread},
};

pub(crate) async fn execute(cluster: &ClusterArgs) -> Result<Exit> {
    ensure!(
        !io::stdout().is_terminal(),
        "a dump can be very long; run `taintgate dump > dump.json`"
    );
    let api = Api::connect(&cluster.options()).await?;
    let namespace = cluster.namespace().unwrap_or(api.default_namespace());
    let scope = Scope {
        lease: true,
        services: true,
        ..Scope::for_predictions(namespace, (Kind::WORKLOADS.into(), None))
    };
    let bar = progress("{spinner} Listing {msg}: {human_pos} objects so far", 0);
    // The List is closed only at the end, so a dump that was cut short cannot be read as a whole one.
    let out = RefCell::new((
        BufWriter::new(io::stdout().lock()),
        r#"{"apiVersion":"v1","kind":"List","items":["#,
        Ok(()),
    ));
    let save = |kind: Kind, object: &serde_json::Value| {
        bar.set_message(kind.resource());
        bar.inc(1);
        let (stdout, before, outcome) = &mut *out.borrow_mut();
        if outcome.is_ok() {
            *outcome = write!(stdout, "{}\n{object}", std::mem::replace(before, ","));
        }
    };
    let snapshot = api
        .dump(&scope, &save)
        .await
        .map_err(|error| anyhow::anyhow!("{}", error.with_advice("that right")))?;
    bar.finish_and_clear();
    let (mut stdout, _, outcome) = out.into_inner();
    (outcome
        .and_then(|()| writeln!(stdout, "\n]}}"))
        .and_then(|()| stdout.flush()))
    .context("cannot write to standard output")?;
    require_nodes(&snapshot)?;
    warn_of_unread(&snapshot);
    Ok(Exit::Fine)
}
