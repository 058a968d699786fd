//! A taint spec reads back as it is written, and no list of them gives a node one taint twice.

#![no_main]

use taintgate_model::{
    taint::{Effect, Taint},
    taint_spec::{TaintSpec, apply},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let specs: Vec<TaintSpec> = text.split(' ').flat_map(str::parse).collect();
    for spec in &specs {
        assert_eq!(spec.to_string().parse().as_ref(), Ok(spec));
    }
    let before = [
        Taint::new("c", "", Effect::NoExecute),
        Taint::new("d", "1", Effect::NoSchedule),
    ];
    let after = apply(&specs, &before).unwrap_or_default();
    for (index, taint) in after.iter().enumerate() {
        assert!(!after[..index].iter().any(|other| other.same_slot(taint)));
    }
});
