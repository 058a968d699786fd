//! `cargo xtask image`: the container image, made with no container tool.

use std::{env, fs, path::PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use taintgate_testkit::repository;

use super::{
    files::{Files, gzip, mebibytes, sha256},
    licences::add_licences,
    platform::{VERSION, architecture},
};
use crate::build::{Build, build};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// An image of one layer.
pub(crate) struct Image {
    blobs: Files,
    /// Descriptors.
    manifest: Value,
    config: Value,
    layer: Value,
}

/// Returns the path of the archive.
pub(crate) fn run() -> Result<PathBuf> {
    ensure!(
        env::consts::OS == "linux",
        "this needs Linux; elsewhere, use the Dockerfile"
    );
    let mut root = Files::default();
    root.add_program("taintgate", &build(Build::Static)?)?;
    add_licences(&mut root, "licenses/")?;
    let settings = json!({
        "User": "65532:65532",
        "Entrypoint": ["/taintgate"],
        "Cmd": ["run"],
        "Labels": {
            "org.opencontainers.image.title": "taintgate",
            "org.opencontainers.image.version": VERSION,
            "org.opencontainers.image.licenses": env!("CARGO_PKG_LICENSE"),
        },
    });
    let (mut image, name) = (
        Image::new(&root, &settings)?,
        format!("taintgate:{VERSION}"),
    );

    let folder = repository().join("target/image");
    root.write_to(&folder.join("root"))?;
    let archive = folder.join("taintgate.tar");
    fs::write(&archive, image.archive(&name)?)?;
    let mut listed = image.manifest.clone();
    listed["annotations"] = json!({"org.opencontainers.image.ref.name": VERSION});
    let index = json!({"schemaVersion": 2, "manifests": [listed]});
    image.blobs.add("index.json", index.to_string());
    image
        .blobs
        .add("oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#);
    image.blobs.write_to(&folder.join("oci"))?;

    let packed = mebibytes(image.layer["size"].as_u64().unwrap_or(0) as usize);
    println!(
        "{name} is {packed} to pull and {} unpacked",
        mebibytes(root.tar()?.len())
    );
    println!(
        "  {}",
        image.manifest["digest"].as_str().unwrap_or_default()
    );
    println!("  target/image/oci            an OCI layout, to push");
    println!("  target/image/taintgate.tar  an archive, for docker load, kind and ctr");
    Ok(archive)
}

fn blob_path(descriptor: &Value) -> String {
    let digest = descriptor["digest"].as_str().unwrap_or_default();
    format!("blobs/{}", digest.replace(':', "/"))
}

impl Image {
    pub(crate) fn new(root: &Files, settings: &Value) -> Result<Self> {
        let digest = |bytes: &[u8]| format!("sha256:{}", sha256(bytes));
        let mut blobs = Files::default();
        let mut store = |media_type: &str, bytes: Vec<u8>| {
            let descriptor =
                json!({"mediaType": media_type, "digest": digest(&bytes), "size": bytes.len()});
            blobs.add(blob_path(&descriptor), bytes);
            descriptor
        };
        let tar = root.tar()?;
        let layer = store("application/vnd.oci.image.layer.v1.tar+gzip", gzip(&tar)?);
        let config = json!({
            "created": "1970-01-01T00:00:00Z",
            "os": "linux",
            "architecture": architecture(),
            "config": settings,
            "rootfs": {"type": "layers", "diff_ids": [digest(&tar)]},
        });
        let config = store(
            "application/vnd.oci.image.config.v1+json",
            config.to_string().into(),
        );
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]});
        let manifest = store(MANIFEST, manifest.to_string().into());
        Ok(Self {
            blobs,
            manifest,
            config,
            layer,
        })
    }

    /// In the format of `docker save`, the only one in which runtimes complete a short name as the
    /// kubelet does.
    pub(crate) fn archive(&self, name: &str) -> Result<Vec<u8>> {
        let (config, layer) = (blob_path(&self.config), blob_path(&self.layer));
        let contents = json!([{"Config": config, "RepoTags": [name], "Layers": [layer]}]);
        let mut files = self.blobs.clone();
        files.add("manifest.json", contents.to_string());
        Ok(files.tar()?)
    }
}
