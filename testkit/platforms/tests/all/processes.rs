//! Starting commands, and ending them.

use crate::*;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

/// spmi with a server under it, which is ready. On Windows they have a console of their own.
fn serving(desk: &Desk, flags: &str) -> (Child, BufReader<ChildStdout>) {
    let flags = format!("collect -o a.spmi --only-live {flags} --");
    let mut command = desk.command(&flags, &program(10, "Scenarios", "server stop"));
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
    }
    let mut spmi = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(spmi.stdout.take().unwrap());
    let mut line = String::new();
    output.read_line(&mut line).unwrap();
    has(&line, &["ready"]);
    (spmi, output)
}

/// The pipe ends when the last process that holds it has.
fn rest(mut output: impl Read) -> String {
    let start = Instant::now();
    let mut rest = String::new();
    output.read_to_string(&mut rest).unwrap();
    assert!(
        start.elapsed() < Duration::from_secs(60),
        "a process lived on"
    );
    rest
}

#[track_caller]
fn assert_saved(desk: &Desk) {
    assert_eq!(desk.list("-c a.spmi --method Scenarios:Server").len(), 1);
    assert!(!desk.path("a.spmi-spool").exists());
    desk.verify("a.spmi", "live");
}

#[test]
fn ctrl_c_ends_the_command_and_saves() {
    for flags in ["", "--duration 200"] {
        let desk = Desk::new();
        let (spmi, output) = serving(&desk, flags);
        run(&mut desk.plain(&program(
            10,
            "Portable",
            &format!("interrupt {}", spmi.id()),
        )))
        .expect(0);
        assert!(!rest(output).contains("farewell"));
        has(
            &Ran::from(spmi.wait_with_output().unwrap()).stderr,
            &["recorded"],
        );
        assert_saved(&desk);
    }
}

#[test]
fn a_duration_stops_the_command_and_another_collect_is_refused_meanwhile() {
    let desk = Desk::new();
    let (spmi, output) = serving(&desk, "--duration 15");
    desk.with("collect -o a.spmi --force --only-live --", &[dotnet(10)])
        .refused(&["another spmi collect"]);
    assert!(!rest(output).contains("farewell"));
    Ran::from(spmi.wait_with_output().unwrap()).expect(0);
    assert_saved(&desk);
}

#[cfg(windows)]
#[test]
fn no_child_outlives_spmi_and_its_recording_can_be_recovered() {
    let desk = Desk::new();
    let (mut spmi, output) = serving(&desk, "");
    spmi.kill().unwrap();
    spmi.wait().unwrap();
    assert!(!rest(output).contains("farewell"));
    desk.spmi("collect -o a.spmi --recover").expect(0);
    assert_saved(&desk);
}

#[test]
fn a_script_and_all_its_descendants_are_recorded() {
    let desk = Desk::new();
    let line = format!("\"{}\"", program(10, "Scenarios", "children").join("\" \""));
    let command = if cfg!(windows) {
        fs::write(desk.path("build.cmd"), format!("@{line}\r\n")).unwrap();
        vec!["build"]
    } else {
        vec!["sh", "-c", &line]
    };
    let ran = desk
        .with("collect -o a.spmi --only-live --", &command)
        .expect(0);
    assert_eq!(ran.stdout, "7 children finished\n");
    assert_eq!(desk.list("-c a.spmi --method :child").len(), 8);
    desk.verify("a.spmi", "live");
}

#[test]
fn arguments_and_the_exit_status_pass_through() {
    let desk = Desk::new();
    let status = if cfg!(windows) { 0x300 } else { 0x30 };
    let words = ["two words", "", "a\"b", r"ends\", "%PATH%", "*"];
    let mut command = program(10, "Portable", &format!("echo {status}"));
    command.extend(words.map(str::to_owned));
    let ran = desk
        .with("collect -o a.spmi --only-live --", &command)
        .expect(status);
    assert_eq!(ran.stdout, format!("echo|{status}|{}\n", words.join("|")));
    desk.spmi("collect -o b.spmi -- no-such-command")
        .refused(&["no-such-command does not exist"]);
}

#[test]
fn neither_the_shims_path_nor_a_setting_for_diagnostics_keeps_it_out() {
    let desk = Desk::new();
    let folder = desk.path("a;b=c d");
    fs::create_dir(&folder).unwrap();
    let shim = library("spmi_shim");
    fs::copy(kit::built(&shim), folder.join(&shim)).unwrap();
    let mut collect = desk.command(
        "collect -o a.spmi --only-live --",
        &program(10, "Portable", "few"),
    );
    run(collect
        .env("SPMI_LIBRARY_DIR", folder)
        .env("DOTNET_EnableDiagnostics", "0"))
    .expect(0);
    assert_eq!(desk.list("-c a.spmi --method Few:").len(), 5);
}
