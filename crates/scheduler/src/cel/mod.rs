//! The CEL expressions that select devices.

mod cost;
mod library;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

use ::cel::{Context, ExecutionError, IdedExpr, Value};
use smol_str::format_smolstr;
use taintgate_model::{Str, object::Device};

use crate::cel::library::{ENVIRONMENT, device_value};

/// `CELSelectorExpressionMaxLength`.
const LONGEST: usize = 10 * 1024;
/// Unoptimised, the parser takes 160 KiB of stack for each level, so it gets a stack of its own.
const MOST_NESTING: u16 = 32;
const PARSER_STACK: usize = 16 << 20;

/// What a selector makes of a device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Match {
    Yes,
    No,
    /// It reads an attribute or a capacity that the device lacks, which is an error in Kubernetes too.
    Fails,
    /// It cannot be evaluated here.
    Unknown,
}

/// An expression that is known to end soon.
#[derive(Debug)]
pub(crate) struct Selector {
    expression: IdedExpr,
    /// A bound on the steps that it takes for one device.
    pub(crate) cost: u64,
}

impl Selector {
    /// The error is a clause, of which the expression is the subject.
    pub(crate) fn compile(text: &str) -> Result<Self, Str> {
        if text.len() > LONGEST {
            return Err("is longer than 10 KiB".into());
        }
        let environment = ENVIRONMENT.as_ref().map_err(Str::clone)?;
        let parse = || {
            let parser = environment.parser().max_recursion_depth(MOST_NESTING);
            parser.parse(text).map_err(|all| {
                let first = all.errors.first().map_or("", |error| &error.msg);
                let brief = first.split(" expecting ").next().unwrap_or(first);
                format_smolstr!("cannot be parsed: {brief:.120}")
            })
        };
        let parsed = thread::scope(|scope| {
            let builder = thread::Builder::new().stack_size(PARSER_STACK);
            builder.spawn_scoped(scope, parse).ok()?.join().ok()
        });
        let expression = parsed.ok_or("cannot be parsed")??;
        let cost = cost::check(&expression)?;
        Ok(Self { expression, cost })
    }

    /// `DeviceMatches`.
    pub(crate) fn matches(&self, driver: &str, device: &Device) -> Match {
        let (Ok(environment), Some(value)) = (&*ENVIRONMENT, device_value(driver, device)) else {
            return Match::Unknown;
        };
        let mut context = Context::with_env(environment.clone());
        context.add_variable_as_val("device", value);
        match catch_unwind(AssertUnwindSafe(|| context.resolve(&self.expression))) {
            Ok(Ok(Value::Bool(true))) => Match::Yes,
            Ok(Ok(Value::Bool(false))) => Match::No,
            Ok(Err(ExecutionError::NoSuchKey(_))) => Match::Fails,
            _ => Match::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::{Match::*, *};

    fn outcome(text: &str) -> Result<Match, Str> {
        let device = Device::deserialize(json!({
            "name": "gpu-0",
            "attributes": {
                "model": {"string": "A100"},
                "index": {"int": 3},
                "other.io/fast": {"bool": true},
                "driver": {"version": "1.10.0-rc.1+b"},
            },
            "capacity": {"memory": {"value": "40Gi"}},
        }));
        Ok(Selector::compile(text)?.matches("gpu.io", &device.unwrap()))
    }

    #[test]
    fn selectors_see_a_device_as_kubernetes_shows_it() {
        for (text, expected) in [
            ("device.driver == 'gpu.io'", Yes),
            ("A.model == 'T4'", No),
            (
                "A.index in [1, 3] && device.attributes['other.io'].fast",
                Yes,
            ),
            ("A.model.lowerAscii().matches('^a1.*$')", Yes),
            ("A.absent == 1", Fails),
            ("A.absent == 1 || true", Yes),
            ("has(device.attributes['none.io'].model)", No),
            ("'model' in device.attributes['none.io']", No),
            ("'none.io' in device.attributes", No),
            ("device.attributes['none.io'].model == 1", Fails),
            ("A.?absent.orValue(7) == 7", Yes),
            ("cel.bind(a, A, a.index > 2 && a.model != '')", Yes),
            ("device.attributes.exists(d, d == 'other.io')", Yes),
            ("['A', 'B'].exists(p, A.model.startsWith(p))", Yes),
            ("C.memory.compareTo(quantity('40Gi')) >= 0", Yes),
            ("C.memory == quantity('40960Mi')", Yes),
            ("C.memory.isGreaterThan(quantity('43G'))", No),
            ("C.memory.sub(quantity('1Gi')).isLessThan(C.memory)", Yes),
            ("C.memory.asInteger() == 42949672960", Yes),
            ("A.driver.isGreaterThan(semver('1.9.0'))", Yes),
            ("A.driver.compareTo(semver('1.10.0')) < 0", Yes),
            ("A.driver == semver('1.10.0-rc.1')", Yes),
            ("A.driver.minor() == 10 && !isSemver('1.2')", Yes),
            ("A.index", Unknown),
            ("A.index / 0 == 1", Unknown),
            ("9223372036854775807 + A.index > 0", Unknown),
            ("A.model.matches('(')", Unknown),
            ("C.memory == quantity('much')", Unknown),
        ] {
            let text = (text.replace("A.", "device.attributes['gpu.io']."))
                .replace("A,", "device.attributes['gpu.io'],")
                .replace("C.", "device.capacity['gpu.io'].");
            assert_eq!(outcome(&text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_is_malformed_unknown_deep_or_costly_is_never_run() {
        let doubling = (0..12).fold("a == ''".to_owned(), |inner, _| {
            format!("cel.bind(a, a+a+a+a+a+a+a+a, {inner})")
        });
        let looping = (0..9).fold("true".to_owned(), |inner, _| {
            format!("[1,2,3,4,5,6,7,8,9].all(x, {inner})")
        });
        for (text, expected) in [
            (String::new(), "cannot be parsed"),
            ("device.driver ==".into(), "cannot be parsed"),
            ("'\\u{1F600}é".into(), "cannot be parsed"),
            ("url('a') == 1 || true".into(), "calls url"),
            ("devices.driver == 'a'".into(), "names devices"),
            ("device.drivr == 'a' || true".into(), "names device.drivr"),
            ("(".repeat(5000) + "true" + &")".repeat(5000), "cannot"),
            ("[".repeat(10_000), "cannot be parsed"),
            ("true?true:".repeat(1000) + "true", "cannot be parsed"),
            ("1+".repeat(5000) + "1", ""),
            ("device".to_owned() + &".a".repeat(5000), ""),
            ("device".to_owned() + &"[0]".repeat(3000), ""),
            (" ".repeat(20_000), "is longer"),
            (format!("cel.bind(a, 'text', {doubling})"), "too"),
            (looping, "too"),
        ] {
            let error = outcome(&text).expect_err(&text);
            assert!(error.contains(expected), "{text:.60}: {error}");
        }
    }

    #[test]
    fn what_is_long_or_just_shallow_enough_is_evaluated() {
        let deep = "bool(".repeat(24) + "true" + &")".repeat(24);
        assert_eq!(outcome(&deep), Ok(Yes));
        let text = "device.driver == 'a' || ".repeat(400) + "true";
        assert_eq!(outcome(&text), Ok(Yes));
    }
}
