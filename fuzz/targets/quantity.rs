//! A quantity is what floating point makes of it, near enough, and reads back as it is written.

#![no_main]

use taintgate_model::quantity::Quantity;

/// A second reading, in floating point.
fn estimate(text: &str) -> Option<f64> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
        .into_iter()
        .zip(-3..);
    let mut scales = (binary.map(|(suffix, power)| (suffix, 1024_f64.powi(power))))
        .chain(decimal.map(|(suffix, power)| (suffix, 1000_f64.powi(power))));
    scales.find_map(|(suffix, scale)| Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * scale))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(quantity) = text.parse::<Quantity>() else {
        return;
    };
    let millis = estimate(text.trim()).expect("only a number is a quantity") * 1000.;
    let (wanted, found) = (
        millis.clamp(i64::MIN as f64, i64::MAX as f64),
        quantity.scheduled("cpu") as f64,
    );
    assert!(
        (wanted - found).abs() <= 1.001 + wanted.abs() * 1e-12,
        "{wanted} {found}"
    );

    let shown = quantity.to_string();
    let again: Quantity = shown.parse().expect("it reads its own writing");
    // Beyond twenty digits, the reading rounds.
    if shown.bytes().filter(u8::is_ascii_digit).count() <= 20 {
        assert_eq!(again, quantity, "{shown}");
    }
});
