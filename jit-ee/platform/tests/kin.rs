//! The shim tells the SDK's tools from the user's program by the command lines of its ancestors.

use jit_platform::process::Process;
use std::env;
use std::process::Command;

const TEST: &str = "a_process_reads_the_command_line_of_its_parent";
const GENERATION: &str = "SPMI_TEST_GENERATION";
/// As filters they match no test.
const WORDS: [&str; 4] = ["two words", "a\"b", r"ends\", "ü"];

/// It starts itself twice, so that the grandchild has a parent with known arguments.
#[test]
fn a_process_reads_the_command_line_of_its_parent() {
    let generation = env::var(GENERATION).unwrap_or_default();
    if generation == "++" {
        let line = Process::current().parent().unwrap().command_line();
        assert!(line.ends_with(&WORDS.map(str::to_owned)), "{line:?}");
        return;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child
        .arg(TEST)
        .args(WORDS)
        .env(GENERATION, generation + "+");
    let output = child.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}
