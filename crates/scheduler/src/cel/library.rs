//! What Kubernetes adds to CEL: the variable `device`, quantities and semantic versions.

use std::{
    any::Any,
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock},
};

use ::cel::{
    DeclarationError, Env, ExecutionError, RuntimeOptions, add_member_overload, add_overload,
    common::{
        traits::{Container, Indexer, Iterable, Sizer},
        types::{CelBool, CelInt, CelMap, CelMapKey, CelString, Kind, Type},
        value::{CowVal, StaticVal, Val},
    },
    extensions,
};
use smol_str::format_smolstr;
use taintgate_model::{
    Str,
    object::{Attribute, Device},
    quantity,
};

const MOST_ITERATIONS: u64 = 10_000;
const LARGEST_REGEX: usize = 1 << 16;

pub(super) static ENVIRONMENT: LazyLock<Result<Arc<Env>, Str>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    match declare(&mut env) {
        Ok(()) => Ok(Arc::new(env)),
        Err(error) => Err(format_smolstr!("cannot be evaluated: {error}")),
    }
});

/// Makes an ordered value a CEL type, with the functions that both of Kubernetes' have.
macro_rules! ordered_type {
    ($name:ident, $inner:ty, $cel_name:literal) => {
        #[derive(Clone, Debug)]
        struct $name($inner);

        impl StaticVal for $name {}

        impl Val for $name {
            fn get_type(&self) -> &Type {
                Self::cel_type()
            }
            fn cel_type() -> &'static Type {
                static TYPE: Type = Type::simple_type(Kind::Opaque, $cel_name);
                &TYPE
            }
            fn equals(&self, other: &dyn Val) -> bool {
                (other.downcast_ref::<Self>()).is_some_and(|other| self.0 == other.0)
            }
            fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
                Box::new(self.clone())
            }
            fn as_any(&self) -> Option<&dyn Any> {
                Some(self)
            }
        }

        impl $name {
            fn declare_order(env: &mut Env) -> Result<(), DeclarationError> {
                fn compare_to(a: &$name, b: &$name) -> CelInt {
                    (a.0.cmp(&b.0) as i64).into()
                }
                fn is_greater_than(a: &$name, b: &$name) -> CelBool {
                    (a.0 > b.0).into()
                }
                fn is_less_than(a: &$name, b: &$name) -> CelBool {
                    (a.0 < b.0).into()
                }
                add_member_overload!(env, fn compare_to: ($name, $name) -> CelInt)?;
                add_member_overload!(env, fn is_greater_than: ($name, $name) -> CelBool)?;
                add_member_overload!(env, fn is_less_than: ($name, $name) -> CelBool)
            }
        }
    };
}

ordered_type!(Quantity, quantity::Quantity, "kubernetes.Quantity");
ordered_type!(Semver, semver::Version, "kubernetes.Semver");

fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_extension(extensions::bindings)?;
    env.add_extension(extensions::strings)?;
    add_member_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)?;

    Quantity::declare_order(env)?;
    add_overload!(env, fn to_quantity: (CelString) -> Result<Quantity>, name = "quantity")?;
    add_overload!(env, fn is_quantity: (CelString) -> CelBool)?;
    add_member_overload!(env, fn add: (Quantity, Quantity) -> Quantity)?;
    add_member_overload!(env, fn sub: (Quantity, Quantity) -> Quantity)?;
    add_member_overload!(env, fn as_integer: (Quantity) -> Result<CelInt>)?;
    add_member_overload!(env, fn is_integer: (Quantity) -> CelBool)?;

    Semver::declare_order(env)?;
    add_overload!(env, fn to_semver: (CelString) -> Result<Semver>, name = "semver")?;
    add_overload!(env, fn is_semver: (CelString) -> CelBool)?;
    add_member_overload!(env, fn major: (Semver) -> CelInt)?;
    add_member_overload!(env, fn minor: (Semver) -> CelInt)?;
    add_member_overload!(env, fn patch: (Semver) -> CelInt)
}

fn invalid(function: &str) -> ExecutionError {
    ExecutionError::function_error(function, "invalid argument")
}

/// The library's own would add a regex engine that is many times as large.
fn matches(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelBool, ExecutionError> {
    let regex = regex_lite::RegexBuilder::new(pattern.inner())
        .size_limit(LARGEST_REGEX)
        .build();
    let regex = regex.map_err(|_| invalid("matches"))?;
    Ok(regex.is_match(text.inner()).into())
}

fn to_quantity(text: &CelString<'_>) -> Result<Quantity, ExecutionError> {
    (text.inner().parse().map(Quantity)).map_err(|_| invalid("quantity"))
}

fn is_quantity(text: &CelString<'_>) -> CelBool {
    to_quantity(text).is_ok().into()
}

fn add(a: &Quantity, b: &Quantity) -> Quantity {
    Quantity(a.0 + b.0)
}

fn sub(a: &Quantity, b: &Quantity) -> Quantity {
    Quantity(a.0 + b.0.times(-1))
}

fn as_integer(amount: &Quantity) -> Result<CelInt, ExecutionError> {
    let whole = amount.0.scheduled("");
    let is_exact = quantity::Quantity::units(whole) == amount.0;
    is_exact
        .then(|| whole.into())
        .ok_or_else(|| invalid("asInteger"))
}

fn is_integer(amount: &Quantity) -> CelBool {
    as_integer(amount).is_ok().into()
}

/// Build metadata plays no part in any comparison.
fn version(text: &str) -> Option<Semver> {
    let build = semver::BuildMetadata::EMPTY;
    Some(Semver(semver::Version {
        build,
        ..text.parse().ok()?
    }))
}

fn to_semver(text: &CelString<'_>) -> Result<Semver, ExecutionError> {
    version(text.inner()).ok_or_else(|| invalid("semver"))
}

fn is_semver(text: &CelString<'_>) -> CelBool {
    version(text.inner()).is_some().into()
}

fn major(version: &Semver) -> CelInt {
    version.0.major.cast_signed().into()
}

fn minor(version: &Semver) -> CelInt {
    version.0.minor.cast_signed().into()
}

fn patch(version: &Semver) -> CelInt {
    version.0.patch.cast_signed().into()
}

type Entries = HashMap<CelMapKey<'static>, Box<dyn Val>>;

/// `device.attributes` or `device.capacity`, in which a domain that is absent reads as empty.
#[derive(Clone, Debug)]
struct Domains(CelMap<'static>);

impl Domains {
    fn new<'d>(driver: &'d str, values: Vec<(&'d Str, Box<dyn Val>)>) -> Self {
        let mut domains: BTreeMap<&str, Entries> = BTreeMap::new();
        for (name, value) in values {
            let (domain, id) = name.split_once('/').unwrap_or((driver, name));
            (domains.entry(domain).or_default()).insert(id.to_owned().into(), value);
        }
        let entries = domains.into_iter().map(|(domain, entries)| {
            let map: Box<dyn Val> = Box::new(CelMap::from(entries));
            (domain.to_owned().into(), map)
        });
        Self(entries.collect::<Entries>().into())
    }
}

impl Val for Domains {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }
    fn cel_type() -> &'static Type {
        CelMap::cel_type()
    }
    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }
    fn as_container(&self) -> Option<&dyn Container> {
        self.0.as_container()
    }
    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.0.as_sizer()
    }
    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        self.0.as_iterable()
    }
    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }
}

impl Indexer for Domains {
    fn get<'b, 'v>(&'b self, domain: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Indexer::get(&self.0, domain).or_else(|_| Ok(CowVal::owned(CelMap::default())))
    }
    fn steal<'v>(self: Box<Self>, domain: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(domain).map(CowVal::into_owned)
    }
}

/// The variable `device`. `None` if it has a version that is none.
pub(super) fn device_value(driver: &str, device: &Device) -> Option<Box<dyn Val>> {
    let attributes = device.attributes.iter().map(|(name, attribute)| {
        let value: Box<dyn Val> = match attribute {
            Attribute::Int(number) => Box::new(CelInt::from(*number)),
            Attribute::Bool(truth) => Box::new(CelBool::from(*truth)),
            Attribute::String(text) => Box::new(CelString::from(text.to_string())),
            Attribute::Version(text) => Box::new(version(text)?),
        };
        Some((name, value))
    });
    let capacity = (device.capacity.iter())
        .map(|(name, amount)| (name, Box::new(Quantity(*amount)) as Box<dyn Val>));
    let fields: [(_, Box<dyn Val>); 3] = [
        ("driver", Box::new(CelString::from(driver.to_owned()))),
        (
            "attributes",
            Box::new(Domains::new(driver, attributes.collect::<Option<_>>()?)),
        ),
        (
            "capacity",
            Box::new(Domains::new(driver, capacity.collect())),
        ),
    ];
    let fields = Entries::from(fields.map(|(name, value)| (name.into(), value)));
    Some(Box::new(CelMap::from(fields)))
}
