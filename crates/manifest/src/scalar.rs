//! What an unquoted scalar means to kubectl, which reads YAML 1.1 through go-yaml's `resolve`.

use serde_json::Number;
use taintgate_model::Str;

use crate::tree::Value;

/// `None` for `.inf` and `.nan`, which JSON cannot carry.
pub(crate) fn resolve(text: Str) -> Option<Value> {
    Some(match &*text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Value::Bool(true, text)
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Value::Bool(false, text)
        }
        ".nan" | ".NaN" | ".NAN" => return None,
        word if matches!(
            word.strip_prefix(['+', '-']).unwrap_or(word),
            ".inf" | ".Inf" | ".INF"
        ) =>
        {
            return None;
        }
        word => match number(word) {
            Some(_) => Value::Number(text),
            None => Value::String(text),
        },
    })
}

pub(crate) fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let plain = text.replace('_', "");
    integer(&plain).or_else(|| float(&plain))
}

/// Go's `ParseInt` with base 0.
fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = i128::from(
        u64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'))?,
    );
    Number::from_i128(if text.starts_with('-') { -size } else { size })
}

fn float(text: &str) -> Option<Number> {
    // Rust would also take `+inf` and `-nan`.
    let numeric = text
        .bytes()
        .all(|b| b.is_ascii_digit() || b"+-.eE".contains(&b));
    let value: f64 = text.parse().ok().filter(|_| numeric)?;
    // Go writes a whole number into JSON without a point, so `1.0` will do for an integer.
    let whole = value.fract() == 0.0 && value.abs() < 1e15;
    if whole {
        Some((value as i64).into())
    } else {
        Number::from_f64(value)
    }
}
