//! Some volumes cannot be shared: a `ReadWriteOncePod` claim at all, and a disk within one node.

use smol_str::format_smolstr;
use taintgate_model::object::Volume;

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
    node_set::complement,
};

pub(super) const FILTER: Filter = Filter {
    name: "VolumeRestrictions",
    refuses_when: "Another pod has its `ReadWriteOncePod` claim, or a pod there has a disk that the two cannot share",
    applied_by: &[Placer::Scheduler],
    reads: &[],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let (state, attachments) = (pod.state, &pod.state.attachments);
    for claim in pod.claims() {
        let Some((spec, users)) = claim.spec.zip(attachments.users(&claim.key)) else {
            continue;
        };
        let name = claim.key.1;
        if spec.has_mode("ReadWriteOncePod") {
            result.reject(state.all_nodes(), move |_| {
                FailureReason::InUse(format_smolstr!(
                    "claim {name} is ReadWriteOncePod, and another pod has it"
                ))
            });
        } else if spec.access_modes == ["ReadWriteOnce"] {
            // The scheduler binds such a pod all the same.
            let why = format!(
                "claim {name} is ReadWriteOnce and in use, so a pod on another node may never start"
            );
            result.unchecked_on(complement(state.set_of(users.nodes())), why);
        }
    }
    for (_, volume) in &pod.pod.spec.volumes {
        let Volume::Disk(disk) = volume else { continue };
        let Some(id) = &disk.id else { continue };
        let rivals = [false, true]
            .into_iter()
            .filter(|shareable| !(*shareable && disk.shareable));
        let users = rivals.filter_map(|shareable| attachments.disks.get(&(id, shareable)));
        result.reject(
            state.set_of(users.flat_map(|users| users.nodes())),
            move |_| {
                FailureReason::InUse(format_smolstr!(
                    "another pod on the node already uses the {id}"
                ))
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{TestCluster, bound, claim, mounting, node};

    #[test]
    fn a_volume_that_cannot_be_shared_is_not() {
        let disk = |read_only| json!({"volumes": [{"name": "d", "iscsi": {"iqn": "x", "readOnly": read_only}}]});
        let cluster = TestCluster::new([
            node("reads", json!({}), &[]),
            node("writes", json!({}), &[]),
            bound("reads", json!({}), disk(true)),
            bound("writes", json!({}), disk(false)),
            claim("sole", json!({"accessModes": ["ReadWriteOncePod"]}), "1Gi"),
            claim(
                "unused",
                json!({"accessModes": ["ReadWriteOncePod"]}),
                "1Gi",
            ),
            claim("shared", json!({"accessModes": ["ReadWriteOnce"]}), "1Gi"),
            bound("reads", json!({}), mounting(&["sole", "shared"])),
        ]);
        for (spec, expected) in [
            (disk(true), "reads"),
            (disk(false), ""),
            (mounting(&["sole"]), ""),
            (mounting(&["unused"]), "reads writes"),
            (mounting(&["shared"]), "reads writes"),
        ] {
            assert_eq!(
                cluster.passing("VolumeRestrictions", spec.clone()),
                expected,
                "{spec}"
            );
        }
    }
}
