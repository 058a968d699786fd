//! Exact resource quantities, as apimachinery's `resource.ParseQuantity` reads them.

use std::{fmt, ops::Add, str::FromStr};

use serde::{Deserialize, Deserializer, de};

const NANOS: i128 = 1_000_000_000;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount of a resource, in billionths. Anything finer rounds up; anything huge saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

/// The text is no quantity.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 2, 500m or 16Gi")]
pub struct QuantityError(String);

impl Quantity {
    /// A whole number of units.
    pub fn units(count: i64) -> Self {
        Self(i128::from(count) * NANOS)
    }

    /// The amount, so many times over. A negative count takes it away.
    pub fn times(self, count: i64) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }

    /// How many of `part`, which is positive, it holds.
    pub fn holds(self, part: Self) -> usize {
        usize::try_from(self.0.max(0) / part.0.max(1)).unwrap_or(usize::MAX)
    }

    /// The amount in the scheduler's unit for this resource, rounded up: millicores for `cpu`,
    /// whole units for the rest.
    pub fn scheduled(self, resource: &str) -> i64 {
        let unit = Self::unit_of(resource);
        let rounded = self.0.saturating_add(unit - 1).div_euclid(unit);
        rounded.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// The reverse of [`Self::scheduled`].
    pub fn from_scheduled(amount: i64, resource: &str) -> Self {
        Self(i128::from(amount) * Self::unit_of(resource))
    }

    fn unit_of(resource: &str) -> i128 {
        if resource == "cpu" {
            NANOS / 1000
        } else {
            NANOS
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let is_suffix = |c: char| !c.is_ascii_digit() && c != '.';
        let (number, suffix) =
            unsigned.split_at(unsigned.find(is_suffix).unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
            return None;
        }
        let (power_of_two, power_of_ten) = scale(suffix)?;

        // Twenty digits times 2^60 still fit. Further digits only decide the rounding.
        let (mut mantissa, mut exponent) = (0_u128, power_of_ten + 9 - fraction.len() as i64);
        let mut inexact = false;
        for digit in whole.bytes().chain(fraction.bytes()) {
            if mantissa < 10_u128.pow(19) {
                mantissa = mantissa * 10 + u128::from(digit - b'0');
            } else {
                exponent += 1;
                inexact |= digit != b'0';
            }
        }
        let mantissa = (mantissa + u128::from(inexact)) << power_of_two;
        let factor = 10_u128.saturating_pow(exponent.unsigned_abs().min(64) as u32);
        let nanos = match exponent {
            0.. => mantissa.saturating_mul(factor),
            _ => mantissa.div_ceil(factor),
        };
        let nanos = i128::try_from(nanos).unwrap_or(i128::MAX);
        Some(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(usize, i64)> {
    if let Some(index) = BINARY_SUFFIXES.iter().position(|s| *s == suffix) {
        return Some((10 * (index + 1), 0));
    }
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some(index) = decimal.iter().position(|s| *s == suffix) {
        return Some((0, 3 * index as i64 - 9));
    }
    let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((0, exponent.into()))
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        Self::parse(text.trim()).ok_or_else(|| QuantityError(text.into()))
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => f.write_str("0"),
            nanos if nanos % NANOS == 0 => {
                let units = nanos / NANOS;
                match (units.trailing_zeros() as usize / 10).min(BINARY_SUFFIXES.len()) {
                    0 => write!(f, "{units}"),
                    n => write!(f, "{}{}", units >> (10 * n), BINARY_SUFFIXES[n - 1]),
                }
            }
            nanos if nanos % 1_000_000 == 0 => write!(f, "{}m", nanos / 1_000_000),
            nanos => write!(f, "{nanos}n"),
        }
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity such as 2, 500m or 16Gi")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.parse().map_err(E::custom)
            }
            fn visit_i64<E>(self, count: i64) -> Result<Quantity, E> {
                Ok(Quantity::units(count))
            }
            fn visit_u64<E>(self, count: u64) -> Result<Quantity, E> {
                Ok(Quantity(i128::from(count) * NANOS))
            }
            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }
            fn visit_unit<E>(self) -> Result<Quantity, E> {
                Ok(Quantity::default())
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_exact() {
        for (text, shown) in [
            ("0", "0"),
            ("+2", "2"),
            ("-1.5", "-1500m"),
            (".5", "500m"),
            ("1.", "1"),
            ("1.5Gi", "1536Mi"),
            ("1k", "1000"),
            ("12e2", "1200"),
            ("1E", "976562500000000Ki"),
            ("1E-3", "1m"),
            ("0.1n", "1n"),
            ("1e-2000000000", "1n"),
            ("9007199254740993", "9007199254740993"),
            ("1.000000000000000000000001", "1000000001n"),
        ] {
            let quantity: Quantity = text.parse().unwrap();
            assert_eq!(quantity.to_string(), shown, "{text}");
        }
    }

    #[test]
    fn huge_amounts_saturate() {
        for text in ["1e2000000000", "99999999999999999999999999999Ei"] {
            let huge: Quantity = text.parse().unwrap();
            assert!(huge + huge > Quantity::units(i64::MAX), "{text}");
        }
    }

    #[test]
    fn malformed_text_is_refused() {
        for text in [
            "", "Gi", ".", "1.2.3", "1K", "1gi", "1 Gi", "1e", "--1", "１",
        ] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
