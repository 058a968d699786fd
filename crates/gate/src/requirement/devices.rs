//! `devices`: what a DRA driver publishes in ResourceSlices.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use taintgate_model::{Str, object::SliceCount, syntax, text::counted};

use crate::{
    cause::Cause,
    facts::Facts,
    inspection::{Check, Inspection, require},
    requirement::kind::{RequirementCheck, RequirementKind},
    schema::{self, AT_LEAST_RULE},
    source::Source,
    validate::{Checked, decode, ensure},
};

pub(super) const KIND: RequirementKind = RequirementKind {
    field: "devices",
    description: "A DRA driver has published this many devices in the node's ResourceSlices.",
    usage: "{driver, atLeast}",
    holds_when: "The DRA driver has published that many [devices](#devices) on the node. `atLeast` is 1 by default",
    schema: |generator| generator.subschema_for::<Spec>(),
    read: |field, value| Ok(Box::new(read(field, decode(field, value)?)?)),
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Spec {
    /// The driver's name, such as gpu.nvidia.com.
    #[schemars(transform = schema::driver_name)]
    driver: Str,
    /// The least number of devices. Only the newest generation of each pool counts, and only once
    /// all its slices are there. Default: 1.
    #[schemars(transform = schema::at_least_one)]
    at_least: Option<i64>,
}

#[derive(Debug)]
struct HasDevices {
    driver: Str,
    at_least: usize,
}

fn read(field: &str, Spec { driver, at_least }: Spec) -> Checked<HasDevices> {
    // The name becomes a field selector, so it may carry no query syntax.
    let named = driver.len() <= 63 && syntax::is_subdomain(&driver);
    let rule = "must be the name of a DRA driver, such as gpu.nvidia.com";
    ensure(named, &format!("{field}.driver"), rule)?;
    let at_least = usize::try_from(at_least.unwrap_or(1)).unwrap_or_default();
    ensure(at_least >= 1, &format!("{field}.atLeast"), AT_LEAST_RULE)?;
    Ok(HasDevices { driver, at_least })
}

/// The devices of the usable pools, and what is wrong with one that is not. Follows the allocator's
/// `GatherPools`: an older generation is void as soon as a newer one has a slice.
fn count(mut slices: Vec<&SliceCount>) -> (usize, Option<&'static str>) {
    slices.sort_unstable_by_key(|slice| (slice.pool, std::cmp::Reverse(slice.generation)));
    let (mut devices, mut flaw) = (0, None);
    for pool in slices.chunk_by(|a, b| a.pool == b.pool) {
        let newest = &pool[..pool.partition_point(|slice| slice.generation == pool[0].generation)];
        let mut names = HashSet::new();
        if newest.iter().any(|own| own.slices_in_pool > newest.len()) {
            flaw = Some("still lacks ResourceSlices");
        } else if newest.iter().any(|own| own.slices_in_pool < newest.len()) {
            flaw = Some("has more ResourceSlices than its resourceSliceCount");
        } else if !(newest.iter().flat_map(|own| &own.names)).all(|name| names.insert(name)) {
            flaw = Some("has two devices of the same name");
        } else {
            devices += newest.iter().map(|slice| slice.devices).sum::<usize>();
        }
    }
    (devices, flaw)
}

impl RequirementCheck for HasDevices {
    fn check(&self, inspection: &Inspection<'_>) -> Check {
        let (Self { driver, at_least }, node) = (self, inspection.node);
        Check::of(|| {
            inspection.synced(Source::ResourceSlices(driver.clone()))?;
            let slices = inspection.facts.slices_on(driver, &node.name).iter();
            let (found, flaw) = count(
                slices
                    .filter(|slice| !slice.is_of_another_node(&node.uid))
                    .collect(),
            );
            require(found >= *at_least, || {
                let published = match found {
                    0 => "no device".to_owned(),
                    _ => format!("{}, fewer than {at_least}", counted(found, "device")),
                };
                let rest = flaw.map_or(String::new(), |flaw| {
                    format!(", not counting a pool that {flaw}")
                });
                Cause::Unmet(
                    format!("the DRA driver {driver} has published {published}{rest}").into(),
                )
            })
        })
    }

    fn sources(&self, _: &Facts) -> Vec<Source> {
        vec![Source::ResourceSlices(self.driver.clone())]
    }

    fn reported_later(&self) -> Option<&str> {
        Some(&self.driver)
    }
}
