//! The status page. It is filtered here and has a bounded number of rows, so it is as quick with
//! 5,000 held nodes as with five.

mod view;

use axum::{
    extract::{Query, State},
    http::header,
    response::{Html, IntoResponse},
};
use maud::{DOCTYPE, PreEscaped, html};
use serde::Deserialize;
use taintgate_model::time::Timestamp;

use self::view::View;
use crate::reconciler::Shared;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
                      connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'";

#[derive(Deserialize)]
pub(super) struct Asked {
    #[serde(default)]
    filter: String,
}

pub(super) async fn serve(
    State(shared): State<Shared>,
    Query(Asked { filter }): Query<Asked>,
) -> impl IntoResponse {
    let main = View {
        state: &shared.lock(),
        words: filter.to_lowercase().split_whitespace().take(16).collect(),
        now: Timestamp::now(),
    }
    .main();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "taintgate" }
                style { (PreEscaped(include_str!("status.css"))) }
            }
            body {
                header {
                    h1 { "taintgate " small { (env!("CARGO_PKG_VERSION")) } }
                    form {
                        input #filter type="search" name="filter" value=(filter)
                            aria-label="Filter" placeholder="Node, gate, taint, cause or state";
                    }
                }
                (main)
                div #notices {
                    p #offline .bad role="alert" hidden {
                        "The controller does not answer, so this is out of date. Is the port-forward still running?"
                    }
                    p #paused role="status" hidden {
                        "Updates are paused while text is selected. Click elsewhere, or press Escape, to go on."
                    }
                }
                script type="module" { (PreEscaped(include_str!("status.js"))) }
            }
        }
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, Html(page.into_string()))
}
