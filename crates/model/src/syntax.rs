//! What the API server accepts as a key, a value or a name (apimachinery's `util/validation`).

/// A label or taint key, less the limit on the prefix's length, for the CRD's schema.
/// As a regular expression, for the CRD: a key.
pub const KEY_PATTERN: &str = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
/// As a regular expression, for the CRD: a value.
pub const VALUE_PATTERN: &str = "^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$";
/// As a regular expression, for the CRD: one part of a DNS name.
pub const DNS_LABEL_PATTERN: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

/// The rule of [`is_key`], in words.
pub const KEY_RULE: &str = "must be an optional DNS prefix and a slash, then 1 to 63 letters, digits, '-', '_' or '.' that start and end with a letter or digit, such as example.com/not-ready";
/// The rule of [`is_value`], in words.
pub const VALUE_RULE: &str =
    "must be at most 63 letters, digits, '-', '_' or '.' that start and end with a letter or digit";

/// `IsQualifiedName`: the key of a label, a taint or a toleration.
pub fn is_key(key: &str) -> bool {
    let name = match key.split_once('/') {
        Some((prefix, name)) if is_subdomain(prefix) => name,
        Some(_) => return false,
        None => key,
    };
    !name.is_empty() && is_value(name)
}

/// `IsValidLabelValue`: the value of a label, a taint or a toleration.
pub fn is_value(value: &str) -> bool {
    value.is_empty() || value.len() <= 63 && is_word(value, u8::is_ascii_alphanumeric, b"-_.")
}

/// `IsDNS1123Subdomain`: the name of most objects.
pub fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_word)
}

/// `IsDNS1123Label`: the name of a namespace.
pub fn is_namespace(name: &str) -> bool {
    name.len() <= 63 && is_dns_word(name)
}

fn is_dns_word(word: &str) -> bool {
    is_word(word, |b| b.is_ascii_lowercase() || b.is_ascii_digit(), b"-")
}

fn is_word(word: &str, anywhere: fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = word.as_bytes();
    bytes.first().is_some_and(anywhere)
        && bytes.last().is_some_and(anywhere)
        && bytes.iter().all(|b| anywhere(b) || inside.contains(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys() {
        let longest = format!("{}/{}", "a".repeat(253), "B".repeat(63));
        for key in ["a", "A_b.c-d", "example.com/Not-Ready", &longest] {
            assert!(is_key(key), "{key}");
        }
        let (long_name, long_prefix) = ("a".repeat(64), format!("a{longest}"));
        for key in [
            "", "/a", "a/", "a/b/c", "A.com/b", "a..b/c", "-a", "a b", "é",
        ] {
            assert!(!is_key(key), "{key}");
        }
        assert!(!is_key(&long_name) && !is_key(&long_prefix));
    }
}
