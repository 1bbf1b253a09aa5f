//! What a new user meets first: the README, `--help`, `doctor` and the bundled collection.

use crate::sandbox::*;
use spmi_testkit::{Workload, repository};
use std::fs;
use std::path::Path;

const SPMI: &str = env!("CARGO_BIN_EXE_spmi");

/// Each command of the README's `sh` blocks, in a folder that has the scripts and an `app.dll`.
#[test]
fn the_readme_commands_work() {
    let sandbox = Sandbox::new();
    Workload::prepare("shop", &sandbox.path("shop"));
    for (link, to) in [
        ("app.dll", "shop/shop.dll"),
        ("app.runtimeconfig.json", "shop/shop.runtimeconfig.json"),
    ] {
        fs::copy(sandbox.path(to), sandbox.path(link)).unwrap();
    }
    for (link, version) in [("base", "10.0.0"), ("diff", "10.0.12")] {
        std::os::unix::fs::symlink(
            spmi_testkit::ryujit(version).parent().unwrap(),
            sandbox.path(link),
        )
        .unwrap();
    }
    for name in ["scripts", "corpora", ".tools"] {
        std::os::unix::fs::symlink(repository().join(name), sandbox.path(name)).unwrap();
    }

    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let commands = readme
        .split("```sh\n")
        .skip(1)
        .flat_map(|block| block.split("```").next().unwrap().lines());
    // The first is what runs this test, and scripts/test-install runs the second.
    let commands: Vec<&str> = commands
        .filter(|line| !line.starts_with("scripts/test") && !line.starts_with("cargo install"))
        .collect();
    assert!(
        commands.len() >= 4 && commands.iter().any(|it| it.starts_with("scripts/demo")),
        "{commands:?}"
    );
    for line in commands {
        let script = format!("PATH=$(dirname \"$SPMI\"):$PATH; {line}");
        let ran = Sandbox::finish(
            sandbox
                .command("bash")
                .args(["-c", &script])
                .env("SPMI", SPMI),
        );
        let is_comparison = line.contains("asmdiffs") || line.starts_with("scripts/demo");
        let found = line.contains("asmdiffs") && ran.stdout.contains(" differ");
        assert!(
            ran.status == 0 || ran.status == 1 && found,
            "{line}\n{}\n{}",
            ran.stdout,
            ran.stderr
        );
        assert!(
            !is_comparison || ran.stdout.contains("Perf score"),
            "{line}\n{}",
            ran.stdout
        );
    }
}

#[test]
fn links_between_the_pages_lead_somewhere() {
    let pages = fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for page in pages.chain(["README.md", "ARCHITECTURE.md"].map(|name| repository().join(name))) {
        let text = fs::read_to_string(&page).unwrap_or_default();
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
            .filter(|link| link.ends_with(".md"));
        for link in links {
            assert!(
                page.with_file_name(link).exists(),
                "{} links to {link}",
                page.display()
            );
        }
    }
}

#[test]
fn every_command_has_examples_and_completions() {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["--help"]).expect(0).stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<&str> = listed.filter(|&command| command != "help").collect();
    assert!(commands.len() >= 15, "{help}");
    let completions =
        ["bash", "zsh", "fish"].map(|shell| sandbox.run(&["completions", shell]).expect(0).stdout);
    for command in commands {
        let help = sandbox.run(&[command, "--help"]).expect(0).stdout;
        assert!(
            help.split_once("Examples:")
                .is_some_and(|(_, examples)| examples.contains(&format!("spmi {command}"))),
            "{help}"
        );
        assert!(completions.iter().all(|script| script.contains(command)));
    }
    assert_eq!(
        sandbox.run(&["--version"]).expect(0).stdout,
        concat!("spmi ", env!("CARGO_PKG_VERSION"), "\n")
    );
}

#[test]
fn doctor_finds_the_runtime_and_misses_a_library() {
    let sandbox = Sandbox::new();
    let findings = sandbox.json(0, &["doctor"]);
    assert!(
        list(&findings["findings"])
            .iter()
            .any(|finding| text(&finding["part"]).starts_with(".NET 10.") && finding["ok"] == true)
    );
    let broken = Sandbox::finish(
        sandbox
            .command(SPMI)
            .arg("doctor")
            .env("SPMI_LIBRARY_DIR", "nowhere"),
    )
    .expect(1);
    assert!(
        broken.stdout.contains("libjitcore.so is missing"),
        "{}",
        broken.stdout
    );
}

/// If jit-core has come to miss here, run scripts/record-bundled.
#[test]
fn the_bundled_collection_needs_no_dotnet() {
    let bundled = repository().join("corpora/bundled.spmi");
    assert!(bundled.metadata().unwrap().len() <= 2_000_000);
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(SPMI);
    command.env_remove("DOTNET_ROOT").env("PATH", "");
    let args = [
        "asmdiffs",
        "core,JitEnablePhysicalPromotion=0",
        "core",
        "--target",
        "x64,arm64",
        "--exit-zero-on-diff",
    ];
    let ran = Sandbox::finish(command.args(args)).expect(0);
    assert!(
        ran.stderr.contains("using the bundled one") && ran.stdout.contains(" differ, "),
        "{}",
        ran.stdout
    );

    let collection = spmi_store::Collection::open(&bundled).unwrap();
    for jit in collection
        .pages()
        .flat_map(|page| collection.page(page).unwrap().process.jits.clone())
    {
        assert!(
            Path::new(&jit.path).is_relative(),
            "{} is a path of the machine that recorded it",
            jit.path
        );
    }
}
