//! Headless Chromium, driven through ChromeDriver.

use std::{
    env,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use taintgate_testkit::{Process, Sandbox, eventually, free_port, http};

pub(super) struct Browser {
    session: String,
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

fn call(method: &str, url: &str, body: &Value) -> Result<Value> {
    let (status, answer) = http(
        method,
        url,
        &if body.is_null() {
            String::new()
        } else {
            body.to_string()
        },
    );
    ensure!(status == 200, "{method} {url}: {status} {answer}");
    Ok(serde_json::from_str::<Value>(&answer)?["value"].take())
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
            call("GET", &format!("{url}/status"), &Value::Null).is_ok()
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
        let started = call(
            "POST",
            &format!("{url}/session"),
            &json!({"capabilities": {"alwaysMatch": wanted}}),
        )?;
        let id = started["sessionId"]
            .as_str()
            .context("ChromeDriver gave no session")?;
        Ok(Self {
            session: format!("{url}/session/{id}"),
            _driver: driver,
        })
    }

    fn post(&self, path: &str, body: &Value) -> Result<Value> {
        call("POST", &format!("{}/{path}", self.session), body)
    }

    pub(super) fn open(&self, url: &str) -> Result<()> {
        self.post("url", &json!({"url": url})).map(drop)
    }

    pub(super) fn eval(&self, expression: &str) -> Result<Value> {
        self.post(
            "execute/sync",
            &json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// The text of each element that the selector finds and that a person can see.
    pub(super) fn visible(&self, selector: &str) -> Result<Vec<String>> {
        let found = format!("[...document.querySelectorAll({})]", json!(selector));
        Ok(serde_json::from_value(self.eval(&format!(
            "{found}.filter(e => e.checkVisibility()).map(e => e.innerText)"
        ))?)?)
    }

    fn act(&self, selector: &str, action: &str, body: &Value) -> Result<()> {
        let found = self.post(
            "element",
            &json!({"using": "css selector", "value": selector}),
        )?;
        let id = found
            .as_object()
            .and_then(|found| found.values().next()?.as_str())
            .context("no element")?;
        self.post(&format!("element/{id}/{action}"), body).map(drop)
    }

    pub(super) fn click(&self, selector: &str) -> Result<()> {
        self.act(selector, "click", &json!({}))
    }

    /// Replaces what is in a field, key by key.
    pub(super) fn type_into(&self, selector: &str, text: &str) -> Result<()> {
        // Control-A, then Backspace.
        self.act(
            selector,
            "value",
            &json!({"text": format!("\u{e009}a\u{e000}\u{e003}{text}")}),
        )
    }

    /// What the page has put on the console since the last call, blocked requests included.
    pub(super) fn console(&self) -> Result<Value> {
        self.post("se/log", &json!({"type": "browser"}))
    }

    pub(super) fn screenshot(&self, file: &Path) -> Result<()> {
        let picture = call("GET", &format!("{}/screenshot", self.session), &Value::Null)?;
        Ok(std::fs::write(
            file,
            BASE64_STANDARD.decode(picture.as_str().unwrap_or_default())?,
        )?)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = call("DELETE", &self.session, &Value::Null);
    }
}
