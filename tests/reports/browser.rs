//! The page of each command, from real runs, for the tests in `diffs/page/tests`.

use crate::sandbox::*;
use std::fs;

#[test]
#[ignore = "needs Chromium and Node.js"]
fn every_commands_page_works() {
    let sandbox = Sandbox::new();
    let asmdiffs = ["asmdiffs", "core", "core,JitEnablePhysicalPromotion=0"];
    let flags = ["-c", &UNTIERED, "--target", "x64,arm64", "-o", "asmdiffs"];
    sandbox.run(&[&asmdiffs[..], &flags].concat()).expect(1);

    let boxed = ("total += ", "LastSeen = cents; total += ");
    sandbox.collect("-o old.spmi", 10, &orders(&[]).1, &[]);
    sandbox.collect("-o new.spmi --sample", 10, &orders(&[boxed]).1, &["100000"]);
    let compare = ["compare", "old.spmi", "new.spmi", "--fail-on", "box"];
    sandbox
        .run(&[&compare[..], &["-o", "compare"]].concat())
        .expect(1);
    sandbox
        .run(&["inspect", "-c", "new.spmi", "-o", "inspect"])
        .expect(0);

    let settings = format!(
        "base = 'live'\ndiff = '{NO_PROMOTION}'\ncollections = ['{}']\noutput = 'nightly'\n\
         [gates]\ncode_size_percent = 0\nperf_score_percent = 0\n",
        *UNTIERED
    );
    let quiet = settings.replace("'live'", &format!("'{NO_PROMOTION}'"));
    fs::write(sandbox.path("spmi.toml"), settings).unwrap();
    sandbox.run(&["nightly", "--label", "bad"]).expect(1);
    spmi_testkit::test_in_browser("commands.test.js", &sandbox.path(""));

    fs::write(sandbox.path("spmi.toml"), quiet).unwrap();
    sandbox.run(&["nightly", "--label", "quiet"]).expect(0);
    spmi_testkit::test_in_browser("trend.test.js", &sandbox.path(""));
}
