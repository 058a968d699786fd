//! `cargo xtask browser`: the HTML pages, used in a real browser.

mod audit;
mod driver;
mod hostile;
mod status;

use std::{fs, path::Path};

use anyhow::Result;
use fantoccini::key::Key;
use serde_json::json;
use taintgate_testkit::{Sandbox, eventually, kubelet, repository};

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
    the_page_shows_the_fix(&browser)?;
    back_undoes_a_choice(&browser)?;
    the_matrix_is_one_tab_stop(&browser)?;
    the_page_fits_a_phone(&browser, &pictures)?;
    the_matrix_filters(&browser)?;
    assert_eq!(browser.console()?, json!([]));
    println!(
        "simulate: shows fixes, explains its cells, filters, works by keys and on a phone, and asks for nothing from outside"
    );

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

    audit::test(&browser, &sandbox, taintgate, &pictures)?;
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

fn the_page_shows_the_fix(browser: &Browser) -> Result<()> {
    assert_eq!(
        browser.visible(".trouble h3")?,
        ["job default/training: 0 of 1 replicas"]
    );
    let fix = &browser.visible(".fix")?[0];
    assert!(
        fix.contains("value: \"True\"") && fix.contains("1 of 1 replicas are then placed"),
        "{fix}"
    );
    Ok(())
}

fn back_undoes_a_choice(browser: &Browser) -> Result<()> {
    let before = browser.visible("#detail")?;
    browser.click("#matrix tbody tr:nth-child(3) td:nth-child(7) button")?;
    assert_ne!(browser.visible("#detail")?, before);
    browser.back()?;
    eventually("the earlier cell is explained", || {
        browser.visible("#detail").is_ok_and(|now| now == before)
    });
    Ok(())
}

fn the_matrix_is_one_tab_stop(browser: &Browser) -> Result<()> {
    let in_matrix = || browser.eval("document.activeElement.closest('#matrix') !== null");
    browser.eval("document.querySelector('#stuck').focus()")?;
    browser.press(Key::Tab)?;
    assert_eq!(in_matrix()?, true);
    browser.press(Key::Down)?;
    assert_eq!(browser.visible("#detail h3")?, ["deployment default/web"]);
    browser.press(Key::Tab)?;
    assert_eq!(in_matrix()?, false);
    Ok(())
}

fn the_page_fits_a_phone(browser: &Browser, pictures: &Path) -> Result<()> {
    browser.resize(375, 400)?;
    assert_eq!(
        browser
            .eval("document.documentElement.scrollWidth <= document.documentElement.clientWidth")?,
        true
    );
    let offsets = "(() => {
        const box = document.querySelector('.scroll'), at = selector => box.querySelector(selector).getBoundingClientRect();
        box.scrollTo(9999, 9999);
        const { top, left } = box.getBoundingClientRect();
        return [box.scrollTop > 0 && box.scrollLeft > 0, Math.round(at('thead th:last-child').top - top), Math.round(at('tbody th').left - left)];
    })()";
    assert_eq!(
        browser.eval(offsets)?,
        json!([true, 0, 0]),
        "the headers stay in view"
    );
    browser.resize(375, 740)?;
    browser.screenshot(&pictures.join("simulate-phone.png"))?;
    browser.resize(0, 0)
}
