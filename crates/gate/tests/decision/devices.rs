//! `devices`: which of a driver's slices count.

use serde::Deserialize;
use serde_json::{Value, json};
use taintgate_gate::{Health, Source};
use taintgate_model::{StoreChange, Watched, object::NodeSlice};

use crate::world::*;

const DRIVER: &str = "gpu.example.com";

/// One of `slices` slices of a generation of a pool on the node `n`.
fn slice(pool: &str, generation: i64, slices: usize, devices: usize) -> Value {
    let pool = json!({"name": pool, "generation": generation, "resourceSliceCount": slices});
    json!({"metadata": {}, "spec": {"nodeName": "n", "pool": pool, "devices": vec![json!({}); devices]}})
}

fn with(mut slice: Value, part: &str, field: &str, value: Value) -> Value {
    slice[part][field] = value;
    slice
}

fn record(slice: Value, uid: usize) -> NodeSlice {
    NodeSlice::deserialize(with(slice, "metadata", "uid", uid.to_string().into())).unwrap()
}

fn needing_four() -> World {
    let requires = json!({"requires": [{"devices": {"driver": DRIVER, "atLeast": 4}}]});
    let mut world = World::new(&[T], [gate("g", requires)]);
    (world.facts.health).insert(Source::ResourceSlices(DRIVER.into()), Health::Synced);
    world
}

#[test]
fn only_the_newest_generation_of_a_complete_pool_on_this_node_counts() {
    let owned_by = |uid: &str| {
        with(
            slice("a", 1, 1, 4),
            "metadata",
            "ownerReferences",
            json!([{"kind": "Node", "uid": uid}]),
        )
    };
    let named = |first: &str, second: &str| {
        let devices = json!([{"name": first}, {"name": second}]);
        with(slice("a", 1, 2, 0), "spec", "devices", devices)
    };
    let incomplete = "no device, not counting a pool that still lacks ResourceSlices";
    for (slices, lacks) in [
        (vec![], "no device"),
        (vec![slice("a", 1, 1, 3)], "3 devices, fewer than 4"),
        (vec![slice("a", 1, 1, 4)], ""),
        (vec![slice("a", 1, 2, 4)], incomplete),
        (vec![slice("a", 1, 2, 2), slice("a", 1, 2, 2)], ""),
        (vec![slice("a", 1, 1, 2), slice("b", 7, 1, 2)], ""),
        (vec![slice("a", 1, 1, 4), slice("b", 1, 2, 1)], ""),
        (
            vec![slice("a", 1, 1, 3), slice("a", 2, 1, 1)],
            "1 device, fewer than 4",
        ),
        (vec![slice("a", 1, 1, 4), slice("a", 2, 2, 4)], incomplete),
        (
            vec![slice("a", 1, 1, 4), slice("a", 1, 1, 4)],
            "no device, not counting a pool that has more ResourceSlices than its resourceSliceCount",
        ),
        (vec![named("a", "b"), named("c", "d")], ""),
        (
            vec![named("a", "b"), named("b", "c")],
            "no device, not counting a pool that has two devices of the same name",
        ),
        (
            vec![with(
                slice("a", 1, 1, 4),
                "spec",
                "nodeName",
                "other".into(),
            )],
            "no device",
        ),
        (
            vec![with(slice("a", 1, 1, 4), "spec", "nodeName", Value::Null)],
            "no device",
        ),
        (vec![owned_by("uid-n")], ""),
        (vec![owned_by("an-earlier-n")], "no device"),
    ] {
        let mut world = needing_four();
        for (uid, slice) in slices.iter().enumerate() {
            world
                .facts
                .change_slices(&DRIVER.into(), StoreChange::Put(record(slice.clone(), uid)));
        }
        assert_eq!(world.step(1).is_empty(), lacks.is_empty(), "{slices:?}");
        if !lacks.is_empty() {
            assert_eq!(
                world.cause(),
                format!("the DRA driver {DRIVER} has published {lacks}")
            );
        }
    }
}

#[test]
fn a_slice_counts_once_and_leaves_nothing_behind() {
    let (mut world, [a, b]) = (
        needing_four(),
        [1, 2].map(|uid| record(slice(&uid.to_string(), 1, 1, 1), uid)),
    );
    for (change, left) in [
        (StoreChange::Put(a.clone()), 1),
        (StoreChange::Put(a.clone()), 1),
        (StoreChange::Put(b.clone()), 2),
        (StoreChange::Retain([b.key().clone()].into()), 1),
        (StoreChange::Remove(b), 0),
    ] {
        world.facts.change_slices(&DRIVER.into(), change);
        assert_eq!(world.facts.slices_on(DRIVER, "n").len(), left);
    }
    assert!(world.facts.slices[DRIVER].is_empty());
}
