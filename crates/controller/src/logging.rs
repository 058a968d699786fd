//! Logs in istiod's format, with a level for each scope that can change while running.
//!
//! Only this program's own scopes are written. What libraries log is dropped at every level, so
//! that no request header or response body can reach the log.

use std::{
    fmt::{self, Write as _},
    io::Write as _,
    mem::ManuallyDrop,
    str::FromStr,
    sync::Arc,
};

use parking_lot::RwLock;
use taintgate_model::{
    text::{joined, printable},
    time::Timestamp,
};
use tracing::{
    Event, Metadata, Subscriber, field::Field, level_filters::LevelFilter, subscriber::Interest,
};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{
    Registry,
    layer::{Context, Layer, SubscriberExt},
};

pub(crate) const CONTROLLERS: &str = "controllers";
pub(crate) const DEFAULT: &str = "default";
pub(crate) const KRT: &str = "krt";
pub(crate) const UNTAINT: &str = "untaint";

/// Each scope and its description, by name.
pub(crate) const SCOPES: [(&str, &str); 4] = [
    (CONTROLLERS, "Starting and stopping the controller"),
    (DEFAULT, "Unscoped logging messages"),
    (KRT, "Watches and collections"),
    (UNTAINT, "CNI node-untaint controller"),
];

/// How many lines may wait for stdout. Further ones are dropped. Each place takes 32 bytes from the
/// start, so the library's default would add 4 MB to an idle controller.
const BACKLOG: usize = 16_384;

const LEVELS: [(&str, LevelFilter); 5] = [
    ("none", LevelFilter::OFF),
    ("error", LevelFilter::ERROR),
    ("warn", LevelFilter::WARN),
    ("info", LevelFilter::INFO),
    ("debug", LevelFilter::DEBUG),
];

/// A log level, as Istio names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level(LevelFilter);

/// Levels for some scopes: `debug` for all, or `untaint:debug,default:warn`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LevelSpec(pub Vec<(&'static str, Level)>);

/// A level or a scope does not exist.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LevelError {
    /// No such level.
    #[error("unknown level {0:?}; use one of {known}", known = joined(LEVELS.map(|l| l.0), ", "))]
    Level(String),
    /// No such scope.
    #[error("unknown scope {0:?}; use one of all, {known}", known = joined(SCOPES.map(|s| s.0), ", "))]
    Scope(String),
}

impl FromStr for Level {
    type Err = LevelError;

    fn from_str(text: &str) -> Result<Self, LevelError> {
        let found = LEVELS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(text));
        found
            .map(|(_, level)| Self(*level))
            .ok_or_else(|| LevelError::Level(text.into()))
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = LEVELS.iter().find(|(_, level)| *level == self.0);
        f.write_str(found.map_or("debug", |(name, _)| name))
    }
}

impl FromStr for LevelSpec {
    type Err = LevelError;

    fn from_str(text: &str) -> Result<Self, LevelError> {
        let mut parts: Vec<_> = (text.split(',').map(str::trim))
            .map(|part| part.split_once(':').unwrap_or(("all", part)))
            .collect();
        // A named scope wins over `all`, wherever it stands.
        parts.sort_by_key(|(scope, _)| *scope != "all");
        let mut levels = std::collections::BTreeMap::new();
        for (scope, level) in parts {
            let level: Level = level.parse()?;
            let named = SCOPES
                .iter()
                .filter(|(name, _)| scope == "all" || scope == *name);
            named
                .clone()
                .next()
                .ok_or_else(|| LevelError::Scope(scope.into()))?;
            levels.extend(named.map(|(name, _)| (*name, level)));
        }
        Ok(Self(levels.into_iter().collect()))
    }
}

/// How a line is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    /// Time, level, scope, message and labels, separated by tabs.
    Text,
    /// One JSON object a line.
    Json,
}

/// The level of each scope, shared between the logger and the admin server.
#[derive(Clone, Debug)]
pub(crate) struct Levels(Arc<RwLock<[Level; SCOPES.len()]>>);

impl Levels {
    pub(crate) fn get(&self, scope: &str) -> Option<Level> {
        Some(self.0.read()[position(scope)?])
    }

    pub(crate) fn set(&self, scope: &str, level: Level) {
        if let Some(index) = position(scope) {
            self.0.write()[index] = level;
        }
    }
}

fn position(scope: &str) -> Option<usize> {
    SCOPES.iter().position(|(name, _)| *name == scope)
}

/// The thread that writes to stdout, so that a reader who stalls stalls nothing else.
///
/// Dropping the guard can block for ever: when the backlog is full, it says so on stdout. So only
/// [`Self::flush`] drops it, and on another thread.
pub(crate) struct LogWriter(ManuallyDrop<WorkerGuard>);

impl LogWriter {
    /// Returns when what has been logged is out. Later lines are lost.
    pub(crate) async fn flush(self) {
        let stop = move || drop(ManuallyDrop::into_inner(self.0));
        let _ = tokio::task::spawn_blocking(stop).await;
    }
}

/// Sends the process's logs to stdout.
pub(crate) fn install(spec: &LevelSpec, format: LogFormat) -> (Levels, LogWriter) {
    let (stdout, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(BACKLOG)
        .lossy(true)
        .finish(std::io::stdout());
    let levels = Levels(Arc::new(RwLock::new(
        [Level(LevelFilter::INFO); SCOPES.len()],
    )));
    for (scope, level) in &spec.0 {
        levels.set(scope, *level);
    }
    let logger = Logger {
        levels: levels.clone(),
        format,
        stdout,
    };
    // It fails only if there is a logger already, which then keeps the job.
    let _ = tracing::subscriber::set_global_default(Registry::default().with(logger));
    (levels, LogWriter(ManuallyDrop::new(guard)))
}

struct Logger {
    levels: Levels,
    format: LogFormat,
    stdout: NonBlocking,
}

impl<S: Subscriber> Layer<S> for Logger {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        position(metadata.target()).map_or(Interest::never(), |_| Interest::sometimes())
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        self.levels
            .get(metadata.target())
            .is_some_and(|level| *metadata.level() <= level.0)
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line {
            time: Timestamp::now(),
            level: Level((*event.metadata().level()).into()),
            scope: event.metadata().target(),
            message: String::new(),
            labels: Vec::new(),
        };
        event.record(
            &mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
                "message" => line.message = format!("{value:?}"),
                name => line.labels.push((name, format!("{value:?}"))),
            },
        );
        // In one write, so that a line is kept or dropped whole.
        let text = line.render(self.format) + "\n";
        let _ = self.stdout.clone().write_all(text.as_bytes());
    }
}

struct Line {
    time: Timestamp,
    level: Level,
    scope: &'static str,
    message: String,
    labels: Vec<(&'static str, String)>,
}

impl Line {
    fn render(self, format: LogFormat) -> String {
        let Self {
            time,
            level,
            scope,
            message,
            labels,
        } = self;
        let time = format!("{time:.6}");
        if format == LogFormat::Json {
            let fixed = [
                ("level", level.to_string()),
                ("time", time),
                ("scope", scope.into()),
                ("msg", message),
            ];
            let fields = fixed
                .into_iter()
                .chain(labels)
                .map(|(key, value)| (key.into(), value.into()));
            return serde_json::Value::Object(fields.collect()).to_string();
        }
        let mut text = format!("{time}\t{level}\t");
        if scope != DEFAULT {
            text.extend([scope, "\t"]);
        }
        text.push_str(&printable(&message));
        for (index, (key, value)) in labels.iter().enumerate() {
            let separator = if index == 0 { '\t' } else { ' ' };
            let _ = write!(text, "{separator}{key}={}", printable(value));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(scope: &'static str) -> Line {
        Line {
            time: "2026-01-02T03:04:05.5Z".parse().unwrap(),
            level: Level(LevelFilter::WARN),
            scope,
            message: "a\nb".into(),
            labels: vec![("node", "n\t1".into()), ("gate", "g".into())],
        }
    }

    #[test]
    fn text_is_one_line_in_istiods_columns() {
        let expected = "2026-01-02T03:04:05.500000Z\twarn\tkrt\ta\\nb\tnode=n\\t1 gate=g";
        assert_eq!(line(KRT).render(LogFormat::Text), expected);
        assert_eq!(
            line(DEFAULT).render(LogFormat::Text),
            expected.replace("krt\t", "")
        );
    }

    #[test]
    fn json_has_a_key_for_each_label() {
        let expected = r#"{"gate":"g","level":"warn","msg":"a\nb","node":"n\t1","scope":"krt","time":"2026-01-02T03:04:05.500000Z"}"#;
        assert_eq!(line(KRT).render(LogFormat::Json), expected);
    }

    #[test]
    fn a_named_scope_wins_over_all() {
        let spec: LevelSpec = "untaint:debug, warn".parse().unwrap();
        let shown = joined(
            spec.0
                .iter()
                .map(|(scope, level)| format!("{scope}:{level}")),
            ",",
        );
        assert_eq!(
            shown,
            "controllers:warn,default:warn,krt:warn,untaint:debug"
        );
        assert_eq!(
            "ads:info".parse::<LevelSpec>(),
            Err(LevelError::Scope("ads".into()))
        );
        assert_eq!(
            "krt:loud".parse::<LevelSpec>(),
            Err(LevelError::Level("loud".into()))
        );
    }
}
