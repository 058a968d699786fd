//! `cargo xtask browser`: the HTML pages, used in a real browser.

mod driver;
mod hostile;
mod status;

use std::{fs, path::Path};

use anyhow::Result;
use serde_json::json;
use taintgate_testkit::{Sandbox, kubelet, repository};

use self::{driver::Browser, hostile::HOSTILE};

pub(crate) fn run(taintgate: &Path) -> Result<()> {
    let sandbox = Sandbox::default();
    let browser = Browser::start(&sandbox)?;
    let pictures = repository().join("target/browser");
    fs::create_dir_all(&pictures)?;
    let open = |input: &Path, flags: &[&str]| -> Result<()> {
        let output = sandbox
            .command(taintgate)
            .args(["simulate", "-o", "html", "-f"])
            .arg(input)
            .args(flags)
            .output()?;
        let page = sandbox.write("page.html", output.stdout);
        browser.open(&format!("file://{}", page.display()))
    };

    open(
        &repository().join("docs/sample"),
        &["--taint", "worker-1", "maintenance:NoExecute"],
    )?;
    the_matrix_explains_its_cells(&browser)?;
    browser.screenshot(&pictures.join("simulate.png"))?;
    the_matrix_filters(&browser)?;
    assert_eq!(browser.console()?, json!([]));
    println!("simulate: explains its cells, filters, and asks for nothing from outside");

    let evil = HOSTILE;
    let mut pod = kubelet::pod(evil, &json!({}), &json!({"nodeSelector": {evil: evil}}));
    pod["metadata"]["namespace"] = evil.into();
    let node = kubelet::node(evil, &json!({evil: evil}), &["<b>bold</b>:NoExecute"]);
    let tenant = kubelet::pod("<i>", &json!({}), &json!({"nodeName": evil}));
    open(
        &sandbox.write("evil.json", json!([node, pod, tenant]).to_string()),
        &[],
    )?;
    browser.click("#matrix button")?;
    assert!(browser.visible("#detail")?[0].contains(&format!("Kept off {evil}")));
    assert_eq!(
        browser.eval("[document.title, document.querySelectorAll('img, b, i').length]")?,
        json!(["taintgate simulate", 0])
    );
    assert_eq!(browser.console()?, json!([]));
    println!("simulate: hostile names stay text");

    status::test(&browser, taintgate, &pictures)?;
    println!("Pictures are in {}", pictures.display());
    Ok(())
}

fn the_matrix_explains_its_cells(browser: &Browser) -> Result<()> {
    let columns = [
        "control-1",
        "gpu-1",
        "pool/batch",
        "spot-1",
        "worker-1",
        "worker-2",
    ];
    assert_eq!(browser.visible("#matrix thead strong")?, columns);
    assert_eq!(
        browser.visible("#matrix tbody tr:nth-child(3) button")?,
        ["taint", "taint", "taint", "last choice", "taint", "yes"]
    );
    assert_eq!(
        browser.visible("#evictions tbody td")?,
        ["default/db", "worker-1", "at once", "maintenance:NoExecute"]
    );

    browser.click("#matrix tbody tr:nth-child(1) td:nth-child(4) button")?;
    assert!(browser.visible("#detail")?[0].contains("It tolerates dedicated=batch:NoSchedule"));
    browser.click("#matrix tr.stuck td:nth-child(3) button")?;
    let detail = &browser.visible("#detail")?[0];
    assert!(
        detail.starts_with("job default/training") && detail.contains("`true` against `True`"),
        "{detail}"
    );
    Ok(())
}

fn the_matrix_filters(browser: &Browser) -> Result<()> {
    let rows = || browser.visible("#matrix tbody th");
    browser.type_into("#workloads", "KUBE-system log")?;
    assert_eq!(rows()?, ["daemonset kube-system/log-shipper"]);
    browser.type_into("#nodes", "worker")?;
    assert_eq!(browser.visible("#matrix button")?, ["taint", "yes"]);
    browser.type_into("#workloads", "")?;
    assert_eq!(browser.visible("#shown")?, ["5 of 5 shown"]);
    browser.click("#stuck")?;
    assert_eq!(rows()?, ["job default/training"]);
    Ok(())
}
