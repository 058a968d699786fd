//! Headless Chromium, driven through ChromeDriver.

use std::{
    env,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use fantoccini::{Client, ClientBuilder, Locator, key::Key, wd::WebDriverCompatibleCommand};
use http::Method;
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use taintgate_testkit::{Process, Sandbox, eventually, free_port, http};
use tokio::runtime::{Builder, Runtime};
use url::{ParseError, Url};

pub(super) struct Browser {
    client: Client,
    runtime: Runtime,
    _driver: Process,
}

fn on_path(names: &[&str]) -> Result<PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let mut candidates = names
        .iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    let advice = "on Debian, install chromium and chromium-driver";
    candidates
        .find(|path| path.is_file())
        .with_context(|| format!("{} is not on PATH; {advice}", names[0]))
}

impl Browser {
    pub(super) fn start(sandbox: &Sandbox) -> Result<Self> {
        let (chromium, port) = (
            on_path(&["chromium", "chromium-browser", "google-chrome"])?,
            free_port(),
        );
        let mut command = sandbox.command(on_path(&["chromedriver"])?);
        command
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .env("TMPDIR", sandbox.path());
        let (driver, url) = (
            sandbox.spawn(command.arg(format!("--port={port}"))),
            format!("http://127.0.0.1:{port}"),
        );
        eventually("ChromeDriver listens", || {
            http("GET", &format!("{url}/status"), "").0 == 200
        });

        let mut args = vec![
            "--headless",
            "--window-size=1400,900",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // As root, Chromium does not start with its sandbox on.
        args.extend((sandbox.path().metadata()?.uid() == 0).then_some("--no-sandbox"));
        let wanted = json!({"goog:chromeOptions": {"binary": chromium, "args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(serde_json::from_value(wanted)?);
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self {
            client: runtime.block_on(builder.connect(&url))?,
            runtime,
            _driver: driver,
        })
    }

    pub(super) fn open(&self, url: &str) -> Result<()> {
        Ok(self.runtime.block_on(self.client.goto(url))?)
    }

    pub(super) fn eval(&self, expression: &str) -> Result<Value> {
        let script = format!("return {expression}");
        Ok(self
            .runtime
            .block_on(self.client.execute(&script, Vec::new()))?)
    }

    /// The text of each element that the selector finds and that a person can see.
    pub(super) fn visible(&self, selector: &str) -> Result<Vec<String>> {
        let found = format!("[...document.querySelectorAll({})]", json!(selector));
        Ok(serde_json::from_value(self.eval(&format!(
            "{found}.filter(e => e.checkVisibility()).map(e => e.innerText)"
        ))?)?)
    }

    pub(super) fn click(&self, selector: &str) -> Result<()> {
        let element = self
            .runtime
            .block_on(self.client.find(Locator::Css(selector)))?;
        Ok(self.runtime.block_on(element.click())?)
    }

    /// Replaces what is in a field, key by key.
    pub(super) fn type_into(&self, selector: &str, text: &str) -> Result<()> {
        let element = self
            .runtime
            .block_on(self.client.find(Locator::Css(selector)))?;
        let keys = format!("{}a{}{}{text}", Key::Control, Key::Null, Key::Backspace);
        Ok(self.runtime.block_on(element.send_keys(&keys))?)
    }

    /// What the page has put on the console since the last call, blocked requests included.
    pub(super) fn console(&self) -> Result<Value> {
        Ok(self.runtime.block_on(
            self.client
                .issue_cmd(Extension("se/log", json!({"type": "browser"}))),
        )?)
    }

    /// Presses a key in whatever has the focus.
    pub(super) fn press(&self, key: Key) -> Result<()> {
        let element = self.runtime.block_on(self.client.active_element())?;
        Ok(self.runtime.block_on(element.send_keys(&key))?)
    }

    pub(super) fn back(&self) -> Result<()> {
        Ok(self.runtime.block_on(self.client.back())?)
    }

    /// Gives pages so many pixels. Zeros give them the window again.
    pub(super) fn resize(&self, width: u32, height: u32) -> Result<()> {
        let params =
            json!({"width": width, "height": height, "deviceScaleFactor": 0, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params});
        self.runtime.block_on(
            self.client
                .issue_cmd(Extension("goog/cdp/execute", command)),
        )?;
        Ok(())
    }

    pub(super) fn screenshot(&self, file: &Path) -> Result<()> {
        let picture = self.runtime.block_on(self.client.screenshot())?;
        Ok(std::fs::write(file, picture)?)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}

/// A command of ChromeDriver's that the WebDriver standard lacks: its path and its body.
#[derive(Debug)]
struct Extension(&'static str, Value);

impl WebDriverCompatibleCommand for Extension {
    fn endpoint(&self, base: &Url, session: Option<&str>) -> Result<Url, ParseError> {
        base.join(&format!(
            "session/{}/{}",
            session.unwrap_or_default(),
            self.0
        ))
    }

    fn method_and_body(&self, _: &Url) -> (Method, Option<String>) {
        (Method::POST, Some(self.1.to_string()))
    }
}
