//! Log levels over Istio's ControlZ protocol, as `istioctl admin log` speaks it.

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, State},
    http::StatusCode,
    routing::get,
};
use serde::{Deserialize, Serialize};

use crate::logging::{Levels, SCOPES};

/// One scope, as `/scopej` shows and takes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// The scope's name.
    pub name: String,
    /// What it logs.
    pub description: String,
    /// Its level.
    pub output_level: String,
    /// Always `none`; istioctl expects the key.
    pub stack_trace_level: String,
    /// Always false; istioctl expects the key.
    pub log_callers: bool,
}

type ErrorResponse = (StatusCode, String);

pub(crate) fn router(levels: Levels) -> Router {
    Router::new()
        .route("/scopej", get(list))
        .route("/scopej/", get(list))
        .route("/scopej/{scope}", get(show).put(change))
        .with_state(levels)
}

fn scopes(levels: &Levels) -> impl Iterator<Item = Scope> {
    SCOPES.into_iter().filter_map(|(name, description)| {
        Some(Scope {
            name: name.into(),
            description: description.into(),
            output_level: levels.get(name)?.to_string(),
            stack_trace_level: "none".into(),
            log_callers: false,
        })
    })
}

fn find(levels: &Levels, name: &str) -> Result<Scope, ErrorResponse> {
    let found = scopes(levels).find(|scope| scope.name == name);
    found.ok_or_else(|| {
        (
            StatusCode::BAD_REQUEST,
            format!("unknown scope name: {name}"),
        )
    })
}

async fn list(State(levels): State<Levels>) -> Json<Vec<Scope>> {
    Json(scopes(&levels).collect())
}

async fn show(
    State(levels): State<Levels>,
    Path(name): Path<String>,
) -> Result<Json<Scope>, ErrorResponse> {
    find(&levels, &name).map(Json)
}

/// istioctl sends no `Content-Type`, which `Json` would insist on, and takes only 202 for success.
async fn change(
    State(levels): State<Levels>,
    Path(name): Path<String>,
    body: Bytes,
) -> Result<StatusCode, ErrorResponse> {
    let wanted: Scope = serde_json::from_slice(&body).map_err(|error| {
        (
            StatusCode::BAD_REQUEST,
            format!("unable to decode request: {error}"),
        )
    })?;
    find(&levels, &name)?;
    // As in Istio, a missing or unknown level changes nothing.
    if let Ok(level) = wanted.output_level.parse() {
        levels.set(&name, level);
    }
    Ok(StatusCode::ACCEPTED)
}
