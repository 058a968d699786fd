//! The field numbers are held against a real API server in the binary's tests.

use std::{cell::RefCell, collections::BTreeSet};

use integer_encoding::VarInt;
use serde::de::IgnoredAny;
use taintgate_model::object::{Agent, Node, Pod};

use super::{
    de::decode,
    list::ListReader,
    schema::{Message, NODE, POD, Type},
    wire::Malformed,
};

thread_local!(static MISSING: RefCell<BTreeSet<String>> = RefCell::default());

/// Notes each field that a record reads and the schema does not have.
pub(super) fn note_missing(kind: Type, record: &str, wanted: &[&str]) {
    fn has(message: Message, name: &str) -> bool {
        message.iter().any(|(_, own, kind)| match kind {
            Type::Inline(inner) => has(inner, name),
            _ => *own == name,
        })
    }
    if let Type::Object(message) = kind {
        let missing = wanted.iter().filter(|name| !has(message, name));
        MISSING.with_borrow_mut(|all| all.extend(missing.map(|name| format!("{record}.{name}"))));
    }
}

fn framed(number: u64, bytes: &[u8]) -> Vec<u8> {
    let (key, length) = (number << 3 | 2, bytes.len());
    [&key.encode_var_vec(), &length.encode_var_vec(), bytes].concat()
}

fn sample_field(number: u64, kind: Type) -> Vec<u8> {
    let integer = |number: u64| [(number << 3).encode_var_vec(), vec![1]].concat();
    let bytes = match kind {
        Type::Bool | Type::Integer => return integer(number),
        Type::List(item) => return sample_field(number, *item).repeat(2),
        Type::Text => b"cut \xc3".into(),
        Type::Quantity => framed(1, b"2Gi"),
        Type::Time => integer(1),
        Type::Json => framed(1, br#"{"f:spec": {}}"#),
        Type::Object(message) | Type::Inline(message) => sample(message),
        Type::Map(value) => [framed(1, b"key"), sample_field(2, *value)].concat(),
    };
    framed(number, &bytes)
}

/// A message with every field, and one that is unknown.
fn sample(message: Message) -> Vec<u8> {
    let known = (message.iter()).flat_map(|(number, _, kind)| sample_field(*number, *kind));
    known.chain(framed(999, b"from a later version")).collect()
}

fn list_of(item: &[u8]) -> Vec<u8> {
    let list = [framed(1, &framed(2, b"7")), framed(2, item).repeat(3)].concat();
    [b"k8s\0".into(), framed(1, b"\n\x02v1"), framed(2, &list)].concat()
}

fn read(body: &[u8], chunk: usize) -> Result<Vec<Node>, Malformed> {
    let mut reader = ListReader::<IgnoredAny, Node>::new(NODE);
    body.chunks(chunk).try_for_each(|part| reader.push(part))?;
    Ok(reader.finish()?.1)
}

#[test]
fn the_schema_has_every_field_that_a_record_reads() {
    decode::<Node>(&sample(NODE), NODE).unwrap();
    decode::<Pod>(&sample(POD), POD).unwrap();
    decode::<Agent>(&sample(POD), POD).unwrap();
    // Each of these records serves several messages, and only some of them have the field.
    let shared = [
        "Condition.lastHeartbeatTime",
        "DiskSource.image",
        "DiskSource.iqn",
        "DiskSource.name",
        "DiskSource.pdName",
        "DiskSource.pool",
        "DiskSource.volumeID",
        "StateDetail.reason",
        "StateDetail.startedAt",
        "Wire.status",
    ];
    assert_eq!(Vec::from_iter(MISSING.take()), shared);
}

#[test]
fn a_list_reads_the_same_however_it_is_cut_and_never_passes_for_a_shorter_one() {
    let (body, node) = (list_of(&sample(NODE)), decode::<Node>(&sample(NODE), NODE));
    let node = node.unwrap();
    assert_eq!(node.name, "cut \u{fffd}");
    let added = node.taints[1].time_added.as_deref();
    assert_eq!(added, Some("1970-01-01T00:00:01Z"));
    for chunk in [1, 7, 300, body.len()] {
        assert_eq!(read(&body, chunk), Ok(vec![node.clone(); 3]));
    }
    for end in 0..body.len() {
        assert_eq!(read(&body[..end], 4096), Err(Malformed), "cut at {end}");
    }
}

#[test]
fn damaged_bytes_give_a_record_or_an_error() {
    let (mut random, whole) = (fastrand::Rng::with_seed(1), sample(POD));
    let refused = (0..2000).filter(|_| {
        let mut bytes = whole.clone();
        for _ in 0..3 {
            bytes[random.usize(..whole.len())] = random.u8(..);
        }
        decode::<Pod>(&bytes, POD).is_err()
    });
    assert!((1..2000).contains(&refused.count()));
}
