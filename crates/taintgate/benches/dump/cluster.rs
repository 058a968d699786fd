//! The dump of a made-up cluster.
//!
//! For each node there are two DaemonSet pods and one Deployment of 28 replicas. The Deployments
//! come in 40 sizes, and every fifth keeps its pods apart or spreads them.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json, ser::PrettyFormatter};
use taintgate_testkit::lifelike::{REPLICAS, app_spec, daemon, deployment, node, pod, replica};

pub(crate) fn write(path: &Path, nodes: usize, pretty: bool) -> Result<()> {
    let daemons = ["cni", "logs"]
        .into_iter()
        .flat_map(|name| (0..nodes).map(move |node| daemon(name, node)));
    let replicas = (0..nodes * REPLICAS).map(|n| replica(n, nodes));
    let mut pending = pod("pending", 0, "", app_spec(0), None);
    pending["metadata"] = json!({"name": "pending", "namespace": "default"});
    pending["spec"]["nodeSelector"] = json!({"pool": "gpu"});
    let deployments = (0..nodes).map(deployment);
    let items = (0..nodes)
        .map(node)
        .chain(replicas)
        .chain(daemons)
        .chain([pending])
        .chain(deployments);

    struct Items<I>(std::cell::Cell<Option<I>>);
    impl<I: Iterator<Item = Value>> Serialize for Items<I> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.take().into_iter().flatten())
        }
    }
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct List<I> {
        api_version: &'static str,
        items: I,
        kind: &'static str,
    }
    let list = List {
        api_version: "v1",
        items: Items(Some(items).into()),
        kind: "List",
    };
    let mut file = BufWriter::new(File::create(path)?);
    match pretty {
        true => list.serialize(&mut serde_json::Serializer::with_formatter(
            &mut file,
            PrettyFormatter::with_indent(b"    "),
        ))?,
        false => serde_json::to_writer(&mut file, &list)?,
    }
    file.flush()?;
    Ok(file.get_ref().sync_all()?)
}
