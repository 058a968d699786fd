//! Label selectors and node selector terms.

use std::{fmt, str::FromStr};

use serde::Deserialize;

use crate::{
    Str,
    de::or_default,
    labels::Labels,
    syntax::{is_key, is_value},
    text::joined,
};

/// One entry of `matchExpressions` or `matchFields`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Expression {
    /// The label or field to look at.
    pub key: Str,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`; for nodes also `Gt` and `Lt`.
    pub operator: Str,
    /// What to compare with.
    #[serde(deserialize_with = "or_default")]
    pub values: Vec<Str>,
}

impl Expression {
    /// `key operator (values)`.
    pub fn new(key: &str, operator: &str, values: &[&str]) -> Self {
        Self {
            key: key.into(),
            operator: operator.into(),
            values: values.iter().map(|value| Str::from(*value)).collect(),
        }
    }

    /// `labels.Requirement.Matches`. An expression that is malformed matches nothing.
    pub fn matches(&self, actual: Option<&str>) -> bool {
        let listed = || actual.is_some_and(|actual| self.values.iter().any(|v| v == actual));
        let compare = |bound: &str| Some(actual?.parse::<i64>().ok()?.cmp(&bound.parse().ok()?));
        match (self.operator.as_str(), self.values.as_slice()) {
            ("In", _) => listed(),
            ("NotIn", [_, ..]) => !listed(),
            ("Exists", []) => actual.is_some(),
            ("DoesNotExist", []) => actual.is_none(),
            ("Gt", [bound]) => compare(bound).is_some_and(|order| order.is_gt()),
            ("Lt", [bound]) => compare(bound).is_some_and(|order| order.is_lt()),
            _ => false,
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, joined(&self.values, ","));
        match self.operator.as_str() {
            "Exists" => write!(f, "{key}"),
            "DoesNotExist" => write!(f, "!{key}"),
            "Gt" => write!(f, "{key}>{values}"),
            "Lt" => write!(f, "{key}<{values}"),
            "In" => write!(f, "{key} in ({values})"),
            "NotIn" => write!(f, "{key} notin ({values})"),
            other => write!(f, "{key} with the unknown operator {other:?}"),
        }
    }
}

/// A `LabelSelector`. The empty one matches everything. Displays as `kubectl -l` takes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    /// Labels that must be present with these values.
    pub match_labels: Labels,
    /// Expressions that must all hold.
    #[serde(deserialize_with = "or_default")]
    pub match_expressions: Vec<Expression>,
}

impl Selector {
    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &Labels) -> bool {
        (self.match_labels.iter()).all(|(key, value)| labels.get(key) == Some(value))
            && (self.match_expressions.iter()).all(|e| e.matches(labels.get(&e.key)))
    }

    /// The labels that whatever it selects must have, by which to look candidates up.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let single = self
            .match_expressions
            .iter()
            .filter_map(|e| match e.values.as_slice() {
                [value] if e.operator == "In" => Some((e.key.as_str(), value.as_str())),
                _ => None,
            });
        self.match_labels.iter().chain(single)
    }

    /// The same selector, with each expression that asks for one value as a label.
    pub fn simplified(self) -> Self {
        let labels: Labels = self.required_labels().collect();
        let mut match_expressions = self.match_expressions;
        // Of two values for one key, one stays an expression, so that it still matches nothing.
        let own = self
            .match_labels
            .iter()
            .map(|(key, value)| Expression::new(key, "In", &[value]));
        match_expressions.extend(own);
        match_expressions.retain(|e| {
            labels
                .get(&e.key)
                .is_none_or(|value| *e != Expression::new(&e.key, "In", &[value]))
        });
        Self {
            match_labels: labels,
            match_expressions,
        }
    }

    /// Whether it selects everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(k, v)| format!("{k}={v}"));
        let expressions = self.match_expressions.iter().map(Expression::to_string);
        f.write_str(&joined(labels.chain(expressions), ","))
    }
}

/// The text is no label selector.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a selector such as a=b, a!=b, a, !a or 'a in (b,c)'")]
pub struct SelectorError(String);

impl FromStr for Selector {
    type Err = SelectorError;

    /// Reads what `kubectl -l` takes.
    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let mut inside = false;
        let parts = text.split(|c| {
            inside = (inside || c == '(') && c != ')';
            c == ',' && !inside
        });
        let parse =
            |part: &str| parse_expression(part.trim()).ok_or_else(|| SelectorError(part.into()));
        Ok(Self {
            match_labels: Labels::default(),
            match_expressions: parts
                .filter(|_| !text.trim().is_empty())
                .map(parse)
                .collect::<Result<_, _>>()?,
        })
    }
}

fn parse_expression(text: &str) -> Option<Expression> {
    let binary = [
        ("!=", "NotIn"),
        ("==", "In"),
        ("=", "In"),
        (">", "Gt"),
        ("<", "Lt"),
    ];
    let binary = binary
        .iter()
        .find_map(|(sign, operator)| Some((text.split_once(sign)?, operator)));
    let expression =
        if let Some((head, list)) = text.strip_suffix(')').and_then(|t| t.split_once('(')) {
            let (key, word) = head.trim().split_once(' ')?;
            let operator = ["In", "NotIn"]
                .into_iter()
                .find(|o| o.to_lowercase() == word.trim())?;
            Expression::new(
                key,
                operator,
                &list.split(',').map(str::trim).collect::<Vec<_>>(),
            )
        } else if let Some(((key, value), operator)) = binary {
            Expression::new(key.trim(), operator, &[value.trim()])
        } else if let Some(key) = text.strip_prefix('!') {
            Expression::new(key.trim(), "DoesNotExist", &[])
        } else {
            Expression::new(text, "Exists", &[])
        };
    let valid = is_key(&expression.key) && expression.values.iter().all(|value| is_value(value));
    valid.then_some(expression)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn operators() {
        for (operator, values, actual, expected) in [
            ("In", &["a", "b"][..], Some("b"), true),
            ("In", &["a"], None, false),
            ("NotIn", &["a"], None, true),
            ("NotIn", &["a"], Some("a"), false),
            ("Exists", &[], Some(""), true),
            ("DoesNotExist", &[], Some(""), false),
            ("Gt", &["9"], Some("10"), true),
            ("Gt", &["9"], Some("9"), false),
            ("Lt", &["9"], Some("x"), false),
            ("Equals", &["a"], Some("a"), false),
        ] {
            let expression = json!({"key": "k", "operator": operator, "values": values});
            let parsed = Expression::deserialize(&expression).unwrap();
            assert_eq!(parsed.matches(actual), expected, "{expression} {actual:?}");
        }
    }

    #[test]
    fn a_query_reads_as_in_kubectl() {
        let parsed: Selector = "a=1, b != 2,c in (x, y),!d,e,f==,g>3".parse().unwrap();
        assert_eq!(
            parsed.to_string(),
            "a in (1),b notin (2),c in (x,y),!d,e,f in (),g>3"
        );
        for text in ["a=b=c", "a in (b", "a,,b", "a within (b)", "=b"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_selector_displays_as_a_query() {
        let selector = Selector::deserialize(json!({
            "matchLabels": {"b": "2", "a": ""},
            "matchExpressions": [
                {"key": "c", "operator": "NotIn", "values": ["x", "y"]},
                {"key": "d", "operator": "DoesNotExist"},
            ],
        }));
        assert_eq!(selector.unwrap().to_string(), "a=,b=2,c notin (x,y),!d");
    }
}
