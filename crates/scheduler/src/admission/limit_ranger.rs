//! The admission plugin `LimitRanger`.

use smol_str::format_smolstr;
use taintgate_model::{
    Str,
    object::{ClaimSpec, Limit, LimitRange, PodSpec, Requirements, Resources},
    quantity::Quantity,
};

/// `SetDefaults_LimitRangeItem`, and then `defaultContainerResourceRequirements`.
pub(crate) fn defaults(range: &LimitRange) -> Requirements {
    let mut all = Requirements::default();
    for limit in range.limits_for("Container") {
        let (mut limits, mut requests) = (limit.default.clone(), limit.default_request.clone());
        limits.merge(&limit.max, |own, _| own);
        requests.merge(&limits, |own, _| own);
        requests.merge(&limit.min, |own, _| own);
        all.limits.merge(&limits, |_, later| later);
        all.requests.merge(&requests, |_, later| later);
    }
    all
}

pub(super) fn add_defaults<'a>(spec: &mut PodSpec, ranges: impl Iterator<Item = &'a LimitRange>) {
    for Requirements { requests, limits } in ranges.map(defaults) {
        for container in &mut spec.containers.list {
            container.resources.requests.merge(&requests, |own, _| own);
            container.resources.limits.merge(&limits, |own, _| own);
        }
    }
}

/// `PodValidateLimitFunc`, after the API server's own check that no request is over its limit.
pub(super) fn refusal_of_pod<'a>(
    spec: &PodSpec,
    ranges: impl Iterator<Item = &'a LimitRange>,
) -> Option<Str> {
    let containers = || spec.containers.list.iter();
    let mut ranges = ranges.peekable();
    let source = (ranges.peek()).map_or(String::new(), |range| {
        format!(
            " (LimitRange {} gives a limit to a container that sets none)",
            range.metadata.name
        )
    });
    let inverted = containers().find_map(|container| {
        let Requirements { requests, limits } = &container.resources;
        let (name, request, limit) = (requests.iter()).find_map(|(name, request)| {
            Some((
                name,
                request,
                limits.get(name).filter(|limit| *limit < request)?,
            ))
        })?;
        Some(format_smolstr!(
            "container {} requests {request} of {name}, which is over its limit of {limit}{source}",
            container.name
        ))
    });
    inverted.or_else(|| {
        ranges.find_map(|range| {
            let of_container = range.limits_for("Container").find_map(|limit| {
                containers().find_map(|own| {
                    Some(format!(
                        "container {} {}",
                        own.name,
                        breach(limit, &own.resources)?
                    ))
                })
            });
            let of_pod = || {
                let total = Requirements {
                    requests: spec.requests(),
                    limits: spec.containers.limits(),
                };
                range
                    .limits_for("Pod")
                    .find_map(|limit| Some(format!("the pod {}", breach(limit, &total)?)))
            };
            Some(format_smolstr!(
                "under LimitRange {}, {}",
                range.metadata.name,
                of_container.or_else(of_pod)?
            ))
        })
    })
}

/// `PersistentVolumeClaimValidateLimitFunc`.
pub(crate) fn refusal_of_claim<'a>(
    claim: &ClaimSpec,
    mut ranges: impl Iterator<Item = &'a LimitRange>,
) -> Option<Str> {
    let mut size = Resources::default();
    size.put(&"storage".into(), claim.storage, |own, _| own);
    let own = Requirements {
        requests: size.clone(),
        limits: size,
    };
    ranges.find_map(|range| {
        let why =
            (range.limits_for("PersistentVolumeClaim")).find_map(|limit| breach(limit, &own))?;
        Some(format_smolstr!(
            "under LimitRange {}, it {why}",
            range.metadata.name
        ))
    })
}

/// `minConstraint`, `maxConstraint` and `limitRequestRatioConstraint`.
fn breach(limit: &Limit, own: &Requirements) -> Option<String> {
    let amounts = |name: &str| [own.requests.get(name), own.limits.get(name)];
    let low = limit
        .min
        .iter()
        .find_map(|(name, min)| match amounts(name) {
            [None, _] => Some(format!(
                "must request at least {min} of {name}, and requests none"
            )),
            both => (both.into_iter().flatten().find(|own| *own < min))
                .map(|own| format!("must have at least {min} of {name}, and has {own}")),
        });
    let high = || {
        limit
            .max
            .iter()
            .find_map(|(name, max)| match amounts(name) {
                [_, None] => Some(format!(
                    "must have a limit of at most {max} of {name}, and has none"
                )),
                both => (both.into_iter().flatten().max().filter(|own| *own > max))
                    .map(|own| format!("may have at most {max} of {name}, and has {own}")),
            })
    };
    let ratio = || {
        limit.max_limit_request_ratio.iter().find_map(|(name, ratio)| {
        let thousandths = |amount: Quantity| i128::from(amount.scheduled("cpu"));
        let [request, limit] = amounts(name).map(|own| thousandths(own.unwrap_or_default()));
        (request == 0 || limit == 0 || limit * 1000 > request * thousandths(ratio))
            .then(|| format!("must have both a request and a limit of {name}, the limit at most {ratio} times the request"))
    })
    };
    low.or_else(high).or_else(ratio)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::TestCluster;

    #[test]
    fn defaults_are_added_and_then_held_to_the_bounds() {
        for (limit, resources, expected) in [
            (
                json!({"type": "Container", "max": {"cpu": "2"}}),
                json!({}),
                "2",
            ),
            (
                json!({"type": "Container", "min": {"cpu": "100m"}}),
                json!({}),
                "100m",
            ),
            (
                json!({"type": "Container", "defaultRequest": {"cpu": "1"}}),
                json!({"limits": {"cpu": "3"}}),
                "3",
            ),
            (
                json!({"type": "Container", "default": {"cpu": "1"}}),
                json!({"requests": {"cpu": "2"}}),
                "container c requests 2 of cpu, which is over its limit of 1 (LimitRange r gives a limit to a container that sets none)",
            ),
            (
                json!({"type": "Container", "max": {"cpu": "2"}}),
                json!({"limits": {"cpu": "3"}}),
                "under LimitRange r, container c may have at most 2 of cpu, and has 3",
            ),
            (
                json!({"type": "Pod", "max": {"cpu": "2"}}),
                json!({"requests": {"cpu": "1"}}),
                "under LimitRange r, the pod must have a limit of at most 2 of cpu, and has none",
            ),
            (
                json!({"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}}),
                json!({"requests": {"cpu": "1"}, "limits": {"cpu": "2"}}),
                "1",
            ),
            (
                json!({"type": "Container", "maxLimitRequestRatio": {"cpu": "1.5"}}),
                json!({"requests": {"cpu": "1"}, "limits": {"cpu": "2"}}),
                "under LimitRange r, container c must have both a request and a limit of cpu, the limit at most 1500m times the request",
            ),
        ] {
            let range = json!({"kind": "LimitRange", "metadata": {"name": "r"}, "spec": {"limits": [limit]}});
            let spec = TestCluster::new([range])
                .admitted(json!({"containers": [{"name": "c", "resources": resources}]}));
            let request = || spec.requests().get("cpu").unwrap().to_string();
            assert_eq!(
                spec.inadmissible
                    .as_ref()
                    .map_or_else(request, ToString::to_string),
                expected
            );
        }
    }
}
