//! Bounds an expression before it is run, since the interpreter limits neither depth nor memory.

use ::cel::{
    IdedExpr,
    common::ast::{ComprehensionExpr, EntryExpr, Expr, LiteralValue},
};
use smol_str::format_smolstr;
use taintgate_model::Str;

const MOST_DEPTH: usize = 24;
const MOST_COST: u64 = 1_000_000;
/// A device has at most 32 attributes and capacities.
const DEVICE: u64 = 32;

/// The functions that mean here what they mean in Kubernetes. None makes a result that is much
/// larger than its arguments, as `replace` could.
#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "size", "bool", "int", "uint", "double", "string", "dyn",
    "contains", "startsWith", "endsWith", "matches", "lowerAscii", "upperAscii", "trim",
    "charAt", "indexOf", "lastIndexOf", "substring", "split",
    "hasValue", "value", "or", "orValue",
    "quantity", "isQuantity", "add", "sub", "asInteger", "isInteger",
    "semver", "isSemver", "major", "minor", "patch",
    "compareTo", "isGreaterThan", "isLessThan",
];

/// Returns a bound on its cost. The error is a clause, of which the expression is the subject.
pub(super) fn check(expression: &IdedExpr) -> Result<u64, Str> {
    cost(expression, &mut vec![("device", DEVICE)], 0)
}

/// A bound on both the steps that it takes and the size of its value. `scope` has each variable's.
fn cost<'e>(
    expression: &'e IdedExpr,
    scope: &mut Vec<(&'e str, u64)>,
    depth: usize,
) -> Result<u64, Str> {
    if depth > MOST_DEPTH {
        return Err("is nested too deeply".into());
    }
    let mut sum = |parts: Vec<&'e IdedExpr>| {
        (parts.into_iter()).try_fold(1, |sum, part| {
            cost(part, scope, depth + 1).map(|own| sum + own)
        })
    };
    let total = match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => 1 + text.inner().len() as u64 / 8,
        Expr::Literal(LiteralValue::Bytes(bytes)) => 1 + bytes.inner().len() as u64 / 8,
        Expr::Literal(_) => 1,
        Expr::Ident(name) => match scope.iter().rfind(|(own, _)| own == name) {
            Some((_, size)) => *size,
            None => return Err(format_smolstr!("names {name}, which is not known")),
        },
        Expr::Select(select) => match (&select.operand.expr, select.field.as_str()) {
            (Expr::Ident(name), field)
                if name == "device" && !["driver", "attributes", "capacity"].contains(&field) =>
            {
                return Err(format_smolstr!("names device.{field}, which is not known"));
            }
            _ => sum(vec![&select.operand])?,
        },
        Expr::Call(call) => {
            let name = call.func_name.as_str();
            let is_operator = !name.starts_with(char::is_alphabetic);
            if !is_operator && !FUNCTIONS.contains(&name) {
                return Err(format_smolstr!("calls {name}, which is not modelled"));
            }
            sum(call
                .target
                .as_deref()
                .into_iter()
                .chain(&call.args)
                .collect())?
        }
        Expr::List(list) => sum(list.elements.iter().collect())?,
        Expr::Map(map) => {
            let parts = map.entries.iter().flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            });
            sum(parts.collect())?
        }
        Expr::Comprehension(fold) => cost_of_loop(fold, scope, depth + 1)?,
        Expr::Struct(_) | Expr::Unspecified => return Err("makes an unknown type".into()),
    };
    match total {
        ..=MOST_COST => Ok(total),
        _ => Err("is too costly to evaluate".into()),
    }
}

/// Only macros make loops, and each of their steps adds to the accumulator at most once.
fn cost_of_loop<'e>(
    fold: &'e ComprehensionExpr,
    scope: &mut Vec<(&'e str, u64)>,
    depth: usize,
) -> Result<u64, Str> {
    let (outer, range) = (scope.len(), cost(&fold.iter_range, scope, depth)?);
    let mut total = cost(&fold.accu_init, scope, depth)?;
    let turns = match &fold.iter_range.expr {
        Expr::List(list) => list.elements.len() as u64,
        _ => range,
    };
    // `cel.bind` is a loop of no turns.
    if turns > 0 {
        scope.extend([(fold.iter_var.as_str(), range), (&fold.accu_var, 1)]);
        total +=
            turns * (cost(&fold.loop_cond, scope, depth)? + cost(&fold.loop_step, scope, depth)?);
        scope.truncate(outer);
    }
    scope.push((&fold.accu_var, total));
    let result = cost(&fold.result, scope, depth)?;
    scope.truncate(outer);
    Ok(range + total + result)
}
