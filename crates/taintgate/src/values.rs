//! Reads the values of flags.

use std::time::Duration;

use taintgate_model::{syntax, time::parse_duration};

/// Go's `strconv.ParseBool`, which reads istiod's variable. Charts render an unset one as empty.
pub(crate) fn go_bool(text: &str) -> Result<bool, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "t" | "true" => Ok(true),
        "" | "0" | "f" | "false" => Ok(false),
        _ => Err("must be true or false"),
    }
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    parse_duration(if text == "0" { "0s" } else { text })
        .ok_or("must be a duration such as 90s or 1h30m")
}

pub(crate) fn namespace(text: &str) -> Result<String, &'static str> {
    let rule = "must be the name of a namespace: lower-case letters, digits and '-'";
    syntax::is_namespace(text)
        .then(|| text.to_owned())
        .ok_or(rule)
}

pub(crate) fn taint_key(text: &str) -> Result<String, &'static str> {
    syntax::is_key(text)
        .then(|| text.to_owned())
        .ok_or(syntax::KEY_RULE)
}
