//! Each mistake gets one clear message and exit status 2, and loses nothing.

use crate::*;

#[test]
fn files_that_are_not_collections() {
    let desk = Desk::new();
    fs::write(desk.path("text.spmi"), "hello").unwrap();
    fs::write(desk.path("empty.spmi"), "").unwrap();
    fs::write(
        desk.path("other.spmi"),
        [b"SQLite format 3\0".as_slice(), &[0; 4080]].concat(),
    )
    .unwrap();
    for file in ["text.spmi", "empty.spmi", "other.spmi"] {
        for command in [
            "info -c",
            "list -c",
            "check -c",
            "replay live -c",
            "show 0 -c",
            "merge -o out.spmi",
            "compare text.spmi",
        ] {
            desk.spmi(&format!("{command} {file}"))
                .refused(&[".spmi is not a collection"]);
        }
    }
    desk.spmi("info -c absent.spmi")
        .refused(&["cannot open absent.spmi"]);
    desk.spmi("collect -o text.spmi --append -- true")
        .refused(&["text.spmi is not a collection"]);
    assert_eq!(fs::read(desk.path("text.spmi")).unwrap(), b"hello");
}

#[test]
fn jits_options_and_selections() {
    let desk = Desk::new();
    desk.record("-o a.spmi", "features");
    let library = |major, name| {
        text(
            kit::tool(major)
                .join("shared/Microsoft.NETCore.App")
                .read_dir()
                .unwrap()
                .next()
                .unwrap()
                .unwrap()
                .path()
                .join(name),
        )
    };
    let replay = |jit: &str| desk.with("replay -c a.spmi", &[jit]);
    replay("absent.so").refused(&["cannot read the JIT absent.so"]);
    replay("a.spmi").refused(&["a.spmi is not a JIT", "ELF"]);
    replay(&library("dotnet", "libSystem.Native.so")).refused(&["is not a JIT", "jitStartup"]);
    replay(&library("dotnet9", "libclrjit.so")).refused(&[
        "for .NET 9 (interface d6218a78",
        "on .NET 10 (interface 7a8cbc56",
        "supports .NET 8",
    ]);
    replay(&faulty("version")).refused(&["12345678-0001-0002", "7a8cbc56", "supports .NET 8"]);
    replay("live,JitEnablePhysicalPromotoin=0").refused(&[
        "JitEnablePhysicalPromotoin",
        "nearest is JitEnablePhysicalPromotion",
    ]);
    replay("live,JitEnablePhysicalPromotion=no").refused(&["hexadecimal", "`no`"]);
    desk.with(
        "collect -o b.spmi --also",
        &[&faulty("version"), "--", "true"],
    )
    .refused(&["12345678-0001-0002", "supports .NET 8"]);
    // Only the process knows its own JIT, so these are found late. What was recorded is kept.
    let other_version = library("dotnet9", "libclrjit.so");
    for (shadow, message) in [
        ("live,JitNoCSE2=1", "reads the option JitNoCSE2"),
        (&other_version, "interface d6218a78"),
    ] {
        let ran = desk.with(
            "collect -o b.spmi --only-live --force --also",
            &[shadow, "--", &dotnet(10), &scenarios(), "dynamic", "1"],
        );
        assert!(ran.expect(2).stderr.contains(message));
        desk.verify("b.spmi");
    }
    desk.spmi("run --jit core,JitDumb=1 -- true")
        .refused(&["nearest is JitDump"]);
    desk.spmi("list -c a.spmi --method Features:Shapez")
        .refused(&["--method Features:Shapez", "nearest are: Features:Shapes"]);
    desk.spmi("list -c a.spmi --tier Tier9")
        .refused(&["--tier Tier9", "FullOpts"]);
    desk.spmi("show 000000000000 -c a.spmi")
        .refused(&["000000000000"]);
}

#[test]
fn commands_and_outputs() {
    let desk = Desk::new();
    desk.spmi("collect -o a.spmi --only-live -- no-such-program")
        .refused(&["no-such-program does not exist"]);
    desk.spmi("collect -o a.spmi --only-live -- true")
        .refused(&["ran no .NET code", "native AOT"]);
    desk.spmi("run -- true").refused(&["ran no .NET code"]);
    desk.spmi("collect -o absent/a.spmi --only-live -- true")
        .refused(&["cannot write absent/a.spmi"]);
    desk.spmi("collect -o a.spmi --recover")
        .refused(&["no recording to recover"]);
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 0);

    fs::write(desk.path("a.spmi"), "precious").unwrap();
    desk.spmi("collect -o a.spmi --only-live -- touch ran")
        .refused(&["a.spmi already exists", "--append", "--force"]);
    desk.spmi("merge -o a.spmi a.spmi")
        .refused(&["a.spmi already exists"]);
    desk.spmi("collect -o a.spmi --only-live --force -- true")
        .refused(&["ran no .NET code"]);
    assert!(fs::read(desk.path("a.spmi")).unwrap() == b"precious" && !desk.path("ran").exists());
}

#[test]
fn a_live_jit_that_has_changed_is_refused_and_an_unknown_runtime_is_left_alone() {
    // A copy of the runtime, whose JIT the test can replace.
    let desk = Desk::new();
    let mut copy = Command::new("cp");
    kit::stdout_of(
        copy.args([
            "-r",
            "--parents",
            "dotnet",
            "host",
            "shared/Microsoft.NETCore.App",
        ])
        .arg(desk.path(""))
        .current_dir(kit::tool("dotnet")),
    );
    let jit = desk
        .path("shared/Microsoft.NETCore.App")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("libclrjit.so");
    let program = ["./dotnet", &scenarios(), "dynamic", "1"];
    desk.with("collect -o a.spmi --only-live --", &program)
        .expect(0);

    // The same change to the interface's identifier in the JIT and in the runtime makes an unknown
    // version of .NET.
    let known = 0x7a8c_bc56_u32.to_le_bytes();
    for path in [jit.clone(), jit.with_file_name("libcoreclr.so")] {
        let mut bytes = fs::read(&path).unwrap();
        let places: Vec<usize> = (0..bytes.len() - 6)
            .filter(|&at| bytes[at..at + 4] == known && bytes[at + 4..at + 6] == [0x19, 0x9e])
            .collect();
        assert!(!places.is_empty());
        places.into_iter().for_each(|at| bytes[at] ^= 1);
        fs::remove_file(&path).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let mut elsewhere = desk.command("replay live -c", &["a.spmi"]);
    elsewhere.env("PATH", "").env("DOTNET_ROOT", desk.path(""));
    Ran::from(elsewhere.output().unwrap()).refused(&["libclrjit.so has changed"]);
    let ran = desk
        .with("collect -o b.spmi --only-live --", &program)
        .expect(2);
    assert!(
        ran.stdout == "0\n"
            && ran
                .stderr
                .contains("left alone: its runtime has interface 7a8cbc57"),
        "{}",
        ran.stderr
    );
}
