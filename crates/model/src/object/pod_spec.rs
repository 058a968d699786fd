//! The part of a pod or a template that decides where it may run.

use std::{fmt, ops::Add};

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Str,
    de::or_default,
    labels::Labels,
    object::{
        containers::{Container, Containers, Lifetime, Requirements},
        placement::{Affinity, Placement},
        resource_claim::PodResourceClaim,
        resources::Resources,
        volume::{Volume, VolumeWire},
    },
    selector::Selector,
    toleration::Toleration,
};

/// All of a pod's spec that bears on where it runs. Replicas have equal ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Wire")]
pub struct PodSpec {
    /// Which nodes it wants and can bear.
    pub placement: Placement,
    /// What it asks for.
    pub containers: Containers,
    /// What its runtime needs.
    pub overhead: Resources,
    /// The node's ports that it takes.
    pub host_ports: Vec<HostPort>,
    /// Its topology spread constraints that bind.
    pub spread: Vec<Spread>,
    /// Those that say `ScheduleAnyway`.
    pub preferred_spread: Vec<Spread>,
    /// Empty for none.
    pub priority_class: Str,
    /// Admission sets it from the class.
    pub priority: Option<i32>,
    /// Whether its `preemptionPolicy` is `Never`.
    pub never_preempts: bool,
    /// Whether it has `activeDeadlineSeconds`, which a quota's scope calls `Terminating`.
    pub has_deadline: bool,
    /// Empty for none.
    pub runtime_class: Str,
    /// Empty for the default scheduler.
    pub scheduler: Str,
    /// Whether it has `schedulingGates`.
    pub gated: bool,
    /// Its volumes that must be attached or bound, each under its name.
    pub volumes: Vec<(Str, Volume)>,
    /// Whether it keeps data in an `emptyDir`.
    pub has_empty_dir: bool,
    /// Its claims on devices.
    pub resource_claims: Vec<PodResourceClaim>,
    /// Why the API server would refuse to create it, if we can tell.
    pub inadmissible: Option<Str>,
}

/// A port on the node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPort {
    port: i32,
    protocol: Str,
    /// `None` for every address.
    address: Option<Str>,
}

/// A `TopologySpreadConstraint`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    /// How many more pods a domain may have than the emptiest.
    pub max_skew: i64,
    /// The node label whose values are the domains.
    pub topology_key: Str,
    /// The pods to count; `None` for none.
    pub label_selector: Option<Selector>,
    /// Labels on which they must also agree with this pod.
    #[serde(deserialize_with = "or_default")]
    pub match_label_keys: Vec<Str>,
    /// With fewer domains than this, the emptiest counts as having no pod.
    pub min_domains: Option<usize>,
    /// `Ignore` to count nodes that the pod does not select.
    pub node_affinity_policy: Option<Str>,
    /// `Honor` not to count nodes whose taints it does not tolerate.
    pub node_taints_policy: Option<Str>,
    /// `DoNotSchedule` or `ScheduleAnyway`.
    pub when_unsatisfiable: Str,
}

impl PodSpec {
    /// What it needs at its hungriest, less `overhead`.
    pub fn requests(&self) -> Resources {
        self.containers.requests(&Resources::default())
    }

    /// What the scheduler sets aside for the pod, in its own units.
    pub fn demand(&self) -> Vec<(Str, i64)> {
        let mut total = self.requests();
        total.merge(&self.overhead, Add::add);
        let rounded = total
            .iter()
            .map(|(name, amount)| (name.clone(), amount.scheduled(name)));
        rounded.filter(|(_, amount)| *amount > 0).collect()
    }
}

impl HostPort {
    /// `HostPortInfo.CheckConflict`.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.port, self.protocol)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Wire {
    node_name: Option<Str>,
    node_selector: Labels,
    affinity: Option<Affinity>,
    tolerations: Option<Vec<Toleration>>,
    host_network: Option<bool>,
    containers: Option<Vec<ContainerWire>>,
    init_containers: Option<Vec<ContainerWire>>,
    priority_class_name: Option<Str>,
    priority: Option<i32>,
    preemption_policy: Option<Str>,
    active_deadline_seconds: Option<IgnoredAny>,
    resources: Option<Requirements>,
    overhead: Resources,
    topology_spread_constraints: Option<Vec<Spread>>,
    runtime_class_name: Option<Str>,
    scheduler_name: Option<Str>,
    scheduling_gates: Option<Vec<IgnoredAny>>,
    resource_claims: Option<Vec<PodResourceClaim>>,
    volumes: Option<Vec<VolumeWire>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerWire {
    name: Option<Str>,
    image: Option<Str>,
    #[serde(deserialize_with = "or_default")]
    resources: Requirements,
    #[serde(deserialize_with = "or_default")]
    ports: Vec<Port>,
    restart_policy: Option<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    container_port: Option<i32>,
    host_port: Option<i32>,
    #[serde(rename = "hostIP")]
    host_ip: Option<Str>,
    protocol: Option<Str>,
}

impl ContainerWire {
    fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }

    fn into_container(self, init: bool) -> Container {
        let lifetime = match init {
            true if self.is_sidecar() => Lifetime::Sidecar,
            true => Lifetime::Init,
            false => Lifetime::Main,
        };
        let mut resources = self.resources;
        resources
            .requests
            .merge(&resources.limits, |request, _| request);
        Container {
            name: self.name.unwrap_or_default(),
            image: self.image.unwrap_or_default(),
            lifetime,
            resources,
        }
    }
}

impl From<Wire> for PodSpec {
    fn from(wire: Wire) -> Self {
        let (containers, init) = (
            wire.containers.unwrap_or_default(),
            wire.init_containers.unwrap_or_default(),
        );
        let host_network = wire.host_network.unwrap_or(false);
        let lasting = containers
            .iter()
            .chain(init.iter().filter(|c| c.is_sidecar()));
        let host_ports = lasting
            .flat_map(|container| &container.ports)
            .filter_map(|port| {
                let own = port.container_port.filter(|_| host_network);
                Some(HostPort {
                    port: port.host_port.filter(|port| *port > 0).or(own)?,
                    protocol: port
                        .protocol
                        .clone()
                        .filter(|p| !p.is_empty())
                        .unwrap_or("TCP".into()),
                    address: port
                        .host_ip
                        .clone()
                        .filter(|ip| !ip.is_empty() && ip != "0.0.0.0"),
                })
            });
        let host_ports = host_ports.collect();
        let list = (init.into_iter().map(|own| own.into_container(true)))
            .chain(containers.into_iter().map(|own| own.into_container(false)));
        let (spread, preferred_spread) = (wire.topology_spread_constraints.into_iter().flatten())
            .partition(|constraint| constraint.when_unsatisfiable == "DoNotSchedule");
        let volumes = wire.volumes.unwrap_or_default();
        let any = |list: Option<Vec<IgnoredAny>>| list.is_some_and(|list| !list.is_empty());
        Self {
            placement: Placement {
                node_name: wire.node_name.unwrap_or_default(),
                node_selector: wire.node_selector,
                affinity: wire.affinity.unwrap_or_default(),
                tolerations: wire.tolerations.unwrap_or_default(),
                host_network,
            },
            host_ports,
            containers: Containers {
                list: list.collect(),
                pod_level: wire.resources.unwrap_or_default(),
            },
            preferred_spread,
            priority_class: wire.priority_class_name.unwrap_or_default(),
            priority: wire.priority,
            never_preempts: wire
                .preemption_policy
                .is_some_and(|policy| policy == "Never"),
            has_deadline: wire.active_deadline_seconds.is_some(),
            overhead: wire.overhead,
            spread,
            runtime_class: wire.runtime_class_name.unwrap_or_default(),
            scheduler: wire
                .scheduler_name
                .filter(|name| name != "default-scheduler")
                .unwrap_or_default(),
            gated: any(wire.scheduling_gates),
            has_empty_dir: volumes.iter().any(|volume| volume.empty_dir.is_some()),
            volumes: (volumes.into_iter())
                .filter_map(|volume| Some((volume.name.clone(), volume.into_volume()?)))
                .collect(),
            resource_claims: wire.resource_claims.unwrap_or_default(),
            inadmissible: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_init_container_needs_the_sidecars_before_it() {
        let cpu = |amount: &str| json!({"requests": {"cpu": amount}});
        let spec = PodSpec::deserialize(json!({
            "initContainers": [
                {"resources": cpu("500m")},
                {"resources": cpu("200m"), "restartPolicy": "Always"},
                {"resources": cpu("400m")},
            ],
            "containers": [{"resources": {"limits": {"cpu": "300m", "memory": "0.5"}}}],
            "overhead": {"cpu": "50m"},
        }));
        assert_eq!(
            spec.unwrap().demand(),
            [("cpu".into(), 650), ("memory".into(), 1)]
        );
    }
}
