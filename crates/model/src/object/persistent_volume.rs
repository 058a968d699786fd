//! A PersistentVolume.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Str,
    de::or_default,
    object::{
        metadata::ObjectMeta,
        placement::{NodeTerm, NodeTerms},
        resources::Resources,
    },
    quantity::Quantity,
};

/// What is kept of a PersistentVolume.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct PersistentVolume {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// Empty for none.
    pub class: Str,
    /// Its size.
    pub capacity: Quantity,
    /// How it can be mounted.
    pub access_modes: Vec<Str>,
    /// Whether it is a raw block device.
    pub block: bool,
    /// The namespace and name of the claim that it is bound to or kept for.
    pub claim: Option<(Str, Str)>,
    /// Whether its claim has gone, so that no other can have it.
    pub released: bool,
    /// A node must match one of these. `None` if any will do.
    pub node_affinity: Option<Vec<NodeTerm>>,
    /// The CSI driver that attaches it, itself or in place of an older plugin; empty for none.
    pub driver: Str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    storage_class_name: Option<Str>,
    capacity: Resources,
    access_modes: Option<Vec<Str>>,
    volume_mode: Option<Str>,
    claim_ref: Option<Reference>,
    node_affinity: Option<NodeAffinity>,
    csi: Option<Csi>,
    aws_elastic_block_store: Option<IgnoredAny>,
    gce_persistent_disk: Option<IgnoredAny>,
    azure_disk: Option<IgnoredAny>,
    cinder: Option<IgnoredAny>,
    vsphere_volume: Option<IgnoredAny>,
    portworx_volume: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    namespace: Str,
    name: Str,
}

#[derive(Deserialize)]
struct NodeAffinity {
    required: Option<NodeTerms>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Csi {
    driver: Str,
}

#[derive(Default, Deserialize)]
struct Status {
    phase: Option<Str>,
}

/// The CSI driver that has taken over from a plugin, or else the same name.
pub fn csi_driver_for(plugin: &str) -> &str {
    match plugin.strip_prefix("kubernetes.io/") {
        Some("aws-ebs") => "ebs.csi.aws.com",
        Some("gce-pd") => "pd.csi.storage.gke.io",
        Some("azure-disk") => "disk.csi.azure.com",
        Some("cinder") => "cinder.csi.openstack.org",
        Some("vsphere-volume") => "csi.vsphere.vmware.com",
        Some("portworx-volume") => "pxd.portworx.com",
        _ => plugin,
    }
}

impl From<Wire> for PersistentVolume {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        let plugins = [
            spec.aws_elastic_block_store
                .and(Some("kubernetes.io/aws-ebs")),
            spec.gce_persistent_disk.and(Some("kubernetes.io/gce-pd")),
            spec.azure_disk.and(Some("kubernetes.io/azure-disk")),
            spec.cinder.and(Some("kubernetes.io/cinder")),
            spec.vsphere_volume
                .and(Some("kubernetes.io/vsphere-volume")),
            spec.portworx_volume
                .and(Some("kubernetes.io/portworx-volume")),
        ];
        let migrated = plugins
            .into_iter()
            .flatten()
            .next()
            .map(|plugin| csi_driver_for(plugin).into());
        Self {
            class: (metadata.annotations.storage_class.clone())
                .or(spec.storage_class_name)
                .unwrap_or_default(),
            metadata,
            capacity: spec.capacity.get("storage").unwrap_or_default(),
            access_modes: spec.access_modes.unwrap_or_default(),
            block: spec.volume_mode.is_some_and(|mode| mode == "Block"),
            claim: spec.claim_ref.map(|claim| (claim.namespace, claim.name)),
            released: matches!(status.phase.as_deref(), Some("Released" | "Failed")),
            node_affinity: spec
                .node_affinity
                .and_then(|own| Some(own.required?.node_selector_terms)),
            driver: spec
                .csi
                .map(|csi| csi.driver)
                .or(migrated)
                .unwrap_or_default(),
        }
    }
}
