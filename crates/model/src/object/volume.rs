//! The volumes of a pod that bear on where it runs.

use std::sync::Arc;

use serde::{Deserialize, de::IgnoredAny};
use smol_str::format_smolstr;

use crate::{
    Str,
    de::or_default,
    object::claim::{Claim, ClaimSpec},
};

/// A volume that must be bound or attached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Volume {
    /// The claim of this name.
    Claim(Str),
    /// A generic ephemeral volume. Its claim is made with the pod, as `POD-VOLUME`.
    Ephemeral(Arc<ClaimSpec>),
    /// A StatefulSet's claim template. Its claim is made before the pod, as `VOLUME-POD`.
    Template(Arc<ClaimSpec>),
    /// A disk that the pod names itself.
    Disk(Disk),
}

/// A disk of one of the plugins that predate CSI.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Disk {
    /// Its plugin and its name, if two pods on one node can conflict over it.
    pub id: Option<Str>,
    /// Whether it is mounted read-only, and its plugin lets such pods share it.
    pub shareable: bool,
    /// Whether a CSI driver has taken its plugin over, so that it counts against that driver's limit.
    pub migrated: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VolumeWire {
    #[serde(deserialize_with = "or_default")]
    pub(super) name: Str,
    pub(super) empty_dir: Option<IgnoredAny>,
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<Box<EphemeralSource>>,
    iscsi: Option<Box<DiskSource>>,
    rbd: Option<Box<DiskSource>>,
    aws_elastic_block_store: Option<Box<DiskSource>>,
    gce_persistent_disk: Option<Box<DiskSource>>,
    azure_disk: Option<IgnoredAny>,
    cinder: Option<IgnoredAny>,
    vsphere_volume: Option<IgnoredAny>,
    portworx_volume: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource {
    claim_name: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EphemeralSource {
    #[serde(deserialize_with = "or_default")]
    volume_claim_template: Claim,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DiskSource {
    #[serde(alias = "volumeID", alias = "pdName", alias = "iqn", alias = "image")]
    name: Str,
    pool: Option<Str>,
    read_only: Option<bool>,
}

impl VolumeWire {
    pub(super) fn into_volume(self) -> Option<Volume> {
        if let Some(source) = self.persistent_volume_claim {
            return Some(Volume::Claim(source.claim_name));
        }
        if let Some(source) = self.ephemeral {
            return Some(Volume::Ephemeral(source.volume_claim_template.spec.into()));
        }
        let named = [
            ("iSCSI", self.iscsi, false),
            ("RBD", self.rbd, false),
            ("GCE", self.gce_persistent_disk, true),
            ("EBS", self.aws_elastic_block_store, true),
        ];
        let named = named.into_iter().find_map(|(plugin, source, migrated)| {
            let DiskSource {
                name,
                pool,
                read_only,
            } = *source?;
            let pool = pool
                .filter(|pool| pool != "rbd")
                .map(|pool| format!("{pool}/"));
            Some(Disk {
                id: Some(format_smolstr!(
                    "{plugin} disk {}{name}",
                    pool.unwrap_or_default()
                )),
                shareable: read_only == Some(true) && plugin != "EBS",
                migrated,
            })
        });
        let other = (self
            .azure_disk
            .or(self.cinder)
            .or(self.vsphere_volume)
            .or(self.portworx_volume))
        .map(|_| Disk {
            id: None,
            shareable: false,
            migrated: true,
        });
        named.or(other).map(Volume::Disk)
    }
}
