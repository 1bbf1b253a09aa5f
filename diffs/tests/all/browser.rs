//! `report.html` in headless Chromium. `.ci/run` installs the browser and runs these.

use std::process::Command;

use serde_json::{Value, json};
use spmi_diffs::gates::Gates;
use spmi_diffs::render::html;
use spmi_diffs::{Report, Summary};

use crate::fixtures::*;

/// Opens the page, runs the body of an async function in it, and returns what that returns.
fn in_browser(report: &Report, script: &str) -> Value {
    let dir = tempfile::tempdir().unwrap();
    let driver = format!(
        "<script>
        const all = (selector) => [...document.querySelectorAll(selector)];
        const texts = (selector) => all(selector).map((node) => node.textContent);
        const search = (text) => Object.assign(all('#search')[0], {{ value: text }}).dispatchEvent(new Event('input'));
        // The page is dumped once it has loaded, and it has not while a frame is open for writing.
        const hold = document.body.appendChild(document.createElement('iframe')).contentDocument.open();
        const opened = () => new Promise((done) => new MutationObserver(done).observe(all('dialog')[0], {{ attributes: true }}));
        (async () => {{ {script} }})().catch(String).then((result) => {{
            document.title = 'result ' + encodeURIComponent(JSON.stringify(result)) + ' ';
            hold.close();
        }});
        </script></body>"
    );
    let page = dir.path().join("report.html");
    std::fs::write(
        &page,
        html::render(&Summary::new(report, &Gates::default()))
            .unwrap()
            .replace("</body>", &driver),
    )
    .unwrap();

    let mut chromium = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    chromium.args([
        "--disable-component-update",
        "--disable-sync",
        "--timeout=60000",
        "--dump-dom",
    ]);
    if std::os::unix::fs::MetadataExt::uid(&page.metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let output = chromium
        .arg(format!(
            "--user-data-dir={}",
            dir.path().join("profile").display()
        ))
        .arg(&page)
        .output();
    let dom = String::from_utf8(
        output
            .expect("chromium is on PATH, or named by CHROMIUM")
            .stdout,
    )
    .unwrap();
    let encoded = dom
        .split("<title>result ")
        .nth(1)
        .expect("the script ran to its end")
        .split([' ', '<'])
        .next()
        .unwrap();
    let mut parts = encoded.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    parts.for_each(|part| {
        bytes.extend(
            [u8::from_str_radix(&part[..2], 16).unwrap()]
                .iter()
                .chain(&part.as_bytes()[2..]),
        )
    });
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn the_table_sorts_and_searches_and_opens_listings() {
    let report = report((1..=300).map(|n| {
        row(
            &format!("A:Method{n}()"),
            sized(301),
            sized(1 + 2 * (n + n / 150)),
        )
    }));
    let result = in_browser(
        &report,
        "const first = () => texts('#methods td')[0];
        const seen = { rows: all('#methods tbody tr').length, largest: first(), bars: all('svg rect').length > 4 };
        all('#methods th').find((th) => th.textContent === 'Change').click();
        seen.smallest = first();
        search('method150( FULLOPTS');
        seen.found = texts('#methods td.method');
        all('#methods tbody tr')[0].click();
        await opened();
        return { ...seen, added: texts('dialog td.added'), removed: texts('dialog td.removed') };",
    );
    let expected = json!({
        "rows": 200, "largest": "A:Method300()", "bars": true, "smallest": "A:Method1()", "found": ["A:Method150()"],
        "added": ["       inc      eax"], "removed": [],
    });
    assert_eq!(result, expected);
}

#[test]
#[ignore = "needs Chromium"]
fn names_stay_text() {
    let result = in_browser(
        &hostile_report(),
        "const names = texts('#methods td.method');
        search('onerror');
        all('#methods tbody tr')[0].click();
        await opened();
        return [names, texts('dialog td.added')[0], window.hacked ?? all('img').length];",
    );
    let (mut shown, mut names) = (
        serde_json::from_value::<Vec<String>>(result[0].clone()).unwrap(),
        hostile_names(),
    );
    assert!(
        result[1].as_str().unwrap().contains(&names[0]),
        "{}",
        result[1]
    );
    shown.sort();
    names.sort();
    assert_eq!((shown, &result[2]), (names, &json!(0)));
}
