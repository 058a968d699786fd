//! `taintgate log-level`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http::{Method, Request};
use http_body_util::{BodyExt, Limited};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use taintgate_controller::{LevelSpec, Scope};
use taintgate_model::text::printable;

use crate::output;

pub(super) const ADMIN_ADDRESS: &str = "127.0.0.1:9876";
const DEADLINE: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The levels to set, such as untaint:debug. Without it, they are only shown
    #[arg(value_name = "SCOPE:LEVEL")]
    levels: Option<LevelSpec>,
    /// The controller's --admin-address, or the local end of a port-forward to it
    #[arg(long, default_value = ADMIN_ADDRESS, value_name = "HOST:PORT")]
    admin_address: String,
}

pub(crate) async fn execute(args: Args) -> Result<()> {
    let address = args
        .admin_address
        .trim_start_matches("http://")
        .trim_end_matches('/');
    let scopes = exchange(address, args.levels).await.map_err(|error| {
        anyhow!(
            "no controller answers at {address}: {}; run `kubectl port-forward POD 9876`, or pass --admin-address",
            error.root_cause()
        )
    })?;
    let line = |scope: &Scope| {
        format!(
            "{}:{}\n",
            printable(&scope.name),
            printable(&scope.output_level)
        )
    };
    output::print(&scopes.iter().map(line).collect::<String>()).map(drop)
}

async fn exchange(address: &str, levels: Option<LevelSpec>) -> Result<Vec<Scope>> {
    for (name, level) in levels.into_iter().flat_map(|spec| spec.0) {
        let body = serde_json::json!({"name": name, "output_level": level.to_string()});
        call(Method::PUT, address, name, body.to_string()).await?;
    }
    let listed = call(Method::GET, address, "", String::new()).await?;
    serde_json::from_slice(&listed).map_err(|_| anyhow!("the response is not a list of log scopes"))
}

async fn call(method: Method, address: &str, scope: &str, body: String) -> Result<Vec<u8>> {
    let host = if address.starts_with(':') {
        "127.0.0.1"
    } else {
        ""
    };
    let uri = format!("http://{host}{address}/scopej/{scope}");
    let request = Request::builder().method(method).uri(uri).body(body)?;
    let answer = async {
        let response = Client::builder(TokioExecutor::new())
            .build_http()
            .request(request)
            .await?;
        ensure!(
            response.status().is_success(),
            "the response has the HTTP status {}",
            response.status()
        );
        let body = Limited::new(response.into_body(), 1 << 20).collect().await;
        Ok(body.map_err(|error| anyhow!(error))?.to_bytes().into())
    };
    tokio::time::timeout(DEADLINE, answer)
        .await
        .context("timed out")?
}
