//! Reads fields as leniently as Go does.

use serde::{Deserialize, Deserializer};

use crate::{Str, time::Timestamp};

/// Reads null as Go does: as the zero value.
pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Reads a time that cannot be represented as no time at all.
pub(crate) fn timestamp<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Timestamp>, D::Error> {
    let text = Option::<Str>::deserialize(deserializer)?;
    Ok(text.and_then(|text| text.parse().ok()))
}
