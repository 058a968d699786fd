//! What is used of each ResourceQuota, and what that leaves.

use std::{collections::HashMap, ops::Add, ptr};

use smol_str::format_smolstr;
use taintgate_model::{
    Snapshot, Str,
    object::{ClaimSpec, DeviceClaim, PodSpec, ResourceQuota, Resources},
    quantity::Quantity,
    selector::Expression,
};

use crate::admission::is_extended;

/// What one object counts for.
pub(crate) struct Usage<'s> {
    amounts: Resources,
    /// Only pods are in a quota's scopes.
    pod: Option<&'s PodSpec>,
}

impl<'s> Usage<'s> {
    /// An object that is no pod.
    pub(crate) fn of(amounts: impl IntoIterator<Item = (Str, Quantity)>) -> Self {
        let mut all = Resources::default();
        (amounts.into_iter()).for_each(|(name, amount)| all.put(&name, amount, Add::add));
        Self {
            amounts: all,
            pod: None,
        }
    }

    /// `PodUsageFunc`.
    pub(crate) fn of_pod(spec: &'s PodSpec) -> Self {
        let (mut requests, mut limits) = (spec.requests(), spec.containers.limits());
        requests.merge(&spec.overhead, Add::add);
        for (name, amount) in spec.overhead.iter() {
            if limits
                .get(name)
                .is_some_and(|own| own > Quantity::default())
            {
                limits.put(name, amount, Add::add);
            }
        }
        let mut amounts =
            Vec::from(["pods", "count/pods"].map(|name| (name.into(), Quantity::units(1))));
        for (name, amount) in requests.iter() {
            amounts.push((format_smolstr!("requests.{name}"), amount));
            amounts.extend((!is_extended(name)).then(|| (name.clone(), amount)));
        }
        let limited = limits
            .iter()
            .filter(|(name, _)| ["cpu", "memory", "ephemeral-storage"].contains(&name.as_str()));
        amounts.extend(limited.map(|(name, amount)| (format_smolstr!("limits.{name}"), amount)));
        Self {
            pod: Some(spec),
            ..Self::of(amounts)
        }
    }

    /// `pvcEvaluator.Usage`.
    pub(crate) fn of_claim(claim: &ClaimSpec, class: &str) -> Self {
        let both = [
            ("persistentvolumeclaims", Quantity::units(1)),
            ("requests.storage", claim.storage),
        ];
        let by_class = both.map(|(name, amount)| {
            (
                format_smolstr!("{class}.storageclass.storage.k8s.io/{name}"),
                amount,
            )
        });
        let count = ("count/persistentvolumeclaims", Quantity::units(1));
        Self::of(
            (both
                .into_iter()
                .chain([count])
                .map(|(name, amount)| (name.into(), amount)))
            .chain(by_class),
        )
    }

    /// `claimEvaluator.Usage`. Each request counts for the most that it could get of each class.
    pub(crate) fn of_resource_claims<'c>(
        claims: impl IntoIterator<Item = &'c DeviceClaim>,
    ) -> Self {
        let mut amounts = Resources::default();
        for claim in claims {
            amounts.put(
                &"count/resourceclaims.resource.k8s.io".into(),
                Quantity::units(1),
                Add::add,
            );
            for request in &claim.requests {
                let mut most = Resources::default();
                for own in &request.alternatives {
                    let count = own.count.unwrap_or(DeviceClaim::MOST_DEVICES);
                    let name = format_smolstr!("{}.deviceclass.resource.k8s.io/devices", own.class);
                    most.put(
                        &name,
                        Quantity::units(count.try_into().unwrap_or(i64::MAX)),
                        Ord::max,
                    );
                }
                amounts.merge(&most, Add::add);
            }
        }
        Self { amounts, pod: None }
    }

    /// `podMatchesScopeFunc`.
    fn is_in(&self, scope: &Expression) -> bool {
        let Some(pod) = self.pod else { return false };
        match scope.key.as_str() {
            "Terminating" => pod.has_deadline,
            "NotTerminating" => !pod.has_deadline,
            "BestEffort" => pod.containers.is_best_effort(),
            "NotBestEffort" => !pod.containers.is_best_effort(),
            "PriorityClass" => {
                scope.matches(Some(pod.priority_class.as_str()).filter(|name| !name.is_empty()))
            }
            "CrossNamespacePodAffinity" => (pod.placement.affinity.pod_terms())
                .any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some()),
            _ => false,
        }
    }

    /// `podEvaluator.Constraints`: a quota on CPU or memory needs every container to state its own.
    fn unstated(&self, quota: &ResourceQuota) -> Option<Str> {
        let containers = &self.pod?.containers;
        if containers.pod_level != Default::default() {
            return None;
        }
        quota.hard.iter().find_map(|(name, _)| {
            let (side, resource) = name.split_once('.').unwrap_or(("requests", name));
            let silent = containers
                .list
                .iter()
                .filter(|_| resource == "cpu" || resource == "memory")
                .find(|own| {
                    let stated = if side == "limits" {
                        &own.resources.limits
                    } else {
                        &own.resources.requests
                    };
                    stated.get(resource).is_none()
                })?;
            Some(format_smolstr!(
                "ResourceQuota {} needs {side}.{resource} on every container, and {} has none",
                quota.metadata.name,
                silent.name
            ))
        })
    }
}

/// The limit of a quota that leaves the least room for some object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuotaLimit {
    /// The ResourceQuota's name.
    pub quota: Str,
    /// The name under `spec.hard`.
    pub resource: Str,
    /// Its value there.
    pub hard: Quantity,
    /// How much of that is used.
    pub used: Quantity,
    /// What one more would use.
    pub requested: Quantity,
}

impl QuotaLimit {
    /// How many more objects it allows.
    pub(crate) fn room(&self) -> usize {
        (self.hard + self.used.times(-1)).holds(self.requested)
    }
}

impl std::fmt::Display for QuotaLimit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            quota,
            resource,
            hard,
            used,
            requested,
        } = self;
        write!(
            f,
            "ResourceQuota {quota} allows {hard} of {resource}, with {used} in use and {requested} more needed"
        )
    }
}

/// Amounts under each quota's namespace and name.
type Ledger<'a> = HashMap<(&'a Str, &'a Str), Resources>;

#[derive(Clone, Debug)]
pub(crate) struct Quotas<'a> {
    snapshot: &'a Snapshot,
    at_first: Ledger<'a>,
    since: Ledger<'a>,
}

fn key(quota: &ResourceQuota) -> (&Str, &Str) {
    (&quota.metadata.namespace, &quota.metadata.name)
}

impl<'a> Quotas<'a> {
    /// A quota's status counts what the input may lack, and the input has what is yet to be stored.
    /// So the greater of the two is taken.
    pub(super) fn new(snapshot: &'a Snapshot, default_class: &str) -> Self {
        let mut quotas = Self {
            snapshot,
            at_first: Ledger::new(),
            since: Ledger::new(),
        };
        let existing = snapshot.pods().filter(|pod| {
            (pod.admitted || pod.state.bound)
                && !pod.finished
                && quotas.has_any(&pod.state.namespace)
        });
        let mut alike = HashMap::new();
        for pod in existing {
            alike
                .entry((&pod.state.namespace, ptr::from_ref(&*pod.spec)))
                .or_insert((&pod.spec, 0))
                .1 += 1;
        }
        for ((namespace, _), (spec, count)) in alike {
            quotas.charge(namespace, || Usage::of_pod(spec), count);
        }
        for claim in snapshot.claims.iter() {
            let class = claim.spec.class.as_deref().unwrap_or(default_class);
            quotas.charge(
                &claim.metadata.namespace,
                || Usage::of_claim(&claim.spec, class),
                1,
            );
        }
        for claim in snapshot.resource_claims.iter() {
            let usage = || Usage::of_resource_claims([&claim.devices]);
            quotas.charge(&claim.metadata.namespace, usage, 1);
        }
        quotas.at_first = std::mem::take(&mut quotas.since);
        for quota in snapshot.quotas.iter() {
            quotas
                .at_first
                .entry(key(quota))
                .or_default()
                .merge(&quota.used, Ord::max);
        }
        quotas
    }

    pub(crate) fn has_any(&self, namespace: &str) -> bool {
        self.snapshot.quotas.within(namespace).next().is_some()
    }

    fn counting(&self, namespace: &str, usage: &Usage<'_>) -> Vec<&'a ResourceQuota> {
        let quotas = self.snapshot.quotas.within(namespace);
        quotas
            .filter(|quota| quota.scopes.iter().all(|scope| usage.is_in(scope)))
            .collect()
    }

    /// Counts so many more such objects, or with a negative count so many fewer.
    pub(crate) fn charge<'s>(
        &mut self,
        namespace: &str,
        usage: impl FnOnce() -> Usage<'s>,
        count: i64,
    ) {
        let Some(usage) = self.has_any(namespace).then(usage) else {
            return;
        };
        for quota in self.counting(namespace, &usage) {
            let used = self.since.entry(key(quota)).or_default();
            (usage.amounts.iter())
                .for_each(|(name, amount)| used.put(name, amount.times(count), Add::add));
        }
    }

    /// The limit that such objects would reach first, if any; or why even one is refused.
    pub(crate) fn tightest<'s>(
        &self,
        namespace: &str,
        usage: impl FnOnce() -> Usage<'s>,
    ) -> Result<Option<QuotaLimit>, Str> {
        let Some(usage) = self.has_any(namespace).then(usage) else {
            return Ok(None);
        };
        let quotas = self.counting(namespace, &usage);
        if let Some(why) = quotas.iter().find_map(|quota| usage.unstated(quota)) {
            return Err(why);
        }
        let limits = quotas
            .iter()
            .flat_map(|quota| quota.hard.iter().map(move |limit| (quota, limit)));
        let limits = limits.filter_map(|(quota, (resource, hard))| {
            let used = |ledger: &Ledger<'_>| {
                ledger
                    .get(&key(quota))
                    .and_then(|used| used.get(resource))
                    .unwrap_or_default()
            };
            Some(QuotaLimit {
                requested: usage
                    .amounts
                    .get(resource)
                    .filter(|amount| *amount > Quantity::default())?,
                quota: quota.metadata.name.clone(),
                resource: resource.clone(),
                hard,
                used: used(&self.at_first) + used(&self.since),
            })
        });
        Ok(limits.min_by_key(QuotaLimit::room))
    }

    /// Forgets every charge.
    pub(super) fn reset(&mut self) {
        self.since = Ledger::new();
    }
}
