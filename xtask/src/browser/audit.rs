//! The page of `audit -o html`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use taintgate_testkit::{Sandbox, kubelet};

use super::{driver::Browser, hostile::HOSTILE};

pub(super) fn test(
    browser: &Browser,
    sandbox: &Sandbox,
    taintgate: &Path,
    pictures: &Path,
) -> Result<()> {
    let objects = json!([
        kubelet::node("pay-1", &json!({"pool": "pay"}), &["pay:NoSchedule"]),
        kubelet::node("pay-2", &json!({"pool": "pay"}), &[]),
        kubelet::node("web-1", &json!({}), &[]),
        kubelet::pod(HOSTILE, &json!({}), &json!({"nodeName": "pay-1"})),
        kubelet::workload(
            "DaemonSet",
            "logging",
            "agent",
            &json!({"tolerations": [{"operator": "Exists"}]})
        ),
        kubelet::workload("Deployment", "payments", &"long".repeat(30), &json!({})),
    ]);
    sandbox.write("<b>.json", objects.to_string());
    let args = "audit --taint-key pay -l pool=pay --allow payments -o html -f <b>.json";
    let page = sandbox.write(
        "audit.html",
        sandbox
            .command(taintgate)
            .args(args.split(' '))
            .output()?
            .stdout,
    );
    browser.open(&format!("file://{}", page.display()))?;
    browser.resize(1200, 1500)?;
    browser.screenshot(&pictures.join("audit.png"))?;

    assert!(
        browser.visible("#summary")?[0].starts_with("The pool pay, of 2 nodes, has 4 findings")
    );
    assert_eq!(
        browser.visible("#pool td")?,
        [
            "pay",
            "pool=pay",
            "payments",
            "kube-system",
            "none",
            "pay-1, pay-2"
        ]
    );
    assert_eq!(
        browser.visible("#checks td:last-child")?,
        ["1", "1", "0", "1", "1", "0", "not checked"]
    );
    assert_eq!(
        browser.visible("#Intruder td")?[0],
        format!("pod default/{HOSTILE}")
    );
    assert_eq!(browser.visible("#wouldBreak tbody tr")?.len(), 2);
    assert_eq!(browser.eval("[document.title, document.querySelectorAll('img, b, script').length, isNaN(Date.parse(document.querySelector('time').innerText))]")?, json!(["Audit of the pool pay", 0, false]));

    browser.resize(375, 500)?;
    assert_eq!(
        browser
            .eval("document.documentElement.scrollWidth <= document.documentElement.clientWidth")?,
        true
    );
    browser.click("a[href='#CanLeave']")?;
    assert_eq!(browser.eval("Math.abs(document.querySelector('#CanLeave').getBoundingClientRect().top) < innerHeight / 2")?, true);
    browser.screenshot(&pictures.join("audit-phone.png"))?;
    browser.resize(1400, 900)?;
    assert_eq!(browser.console()?, json!([]));
    println!(
        "audit: has the pool, the time and each finding, fits a phone, and hostile names stay text"
    );
    Ok(())
}
