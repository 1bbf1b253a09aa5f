//! Children, servers, signals, full disks and awkward paths.

use crate::*;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};

/// `spmi collect` on the server scenario, in a process group of its own, once the server is up.
struct Server {
    collect: Child,
    app: i32,
    stdout: BufReader<ChildStdout>,
}

impl Server {
    fn start(desk: &Desk, flags: &str) -> Server {
        let mut command = desk.command(
            &format!("collect --only-live {flags} --"),
            &[&dotnet(10), &scenarios(), "server", "stop"],
        );
        let mut collect = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let mut stdout = BufReader::new(collect.stdout.take().unwrap());
        let mut line = String::new();
        stdout.read_line(&mut line).unwrap();
        Server {
            collect,
            app: line.trim().strip_prefix("ready ").unwrap().parse().unwrap(),
            stdout,
        }
    }

    /// What else the server printed before it ended, and the status of `spmi`.
    fn finish(mut self) -> (String, Option<i32>) {
        let mut rest = String::new();
        self.stdout.read_to_string(&mut rest).unwrap();
        (rest, self.collect.wait().unwrap().code())
    }
}

fn signal(process: i32, signal: i32) {
    // SAFETY: sending a signal touches no memory.
    assert_eq!(unsafe { libc::kill(process, signal) }, 0);
}

fn has(desk: &Desk, file: &str, method: &str) -> bool {
    strings(&desk.list(&format!("-c {file}")), "method")
        .iter()
        .any(|name| name.contains(method))
}

#[test]
fn input_output_and_exit_status_are_the_programs() {
    let desk = Desk::new();
    let mut command = desk.command(
        "collect -o a.spmi --only-live --json a.json --",
        &[&dotnet(10), &scenarios(), "exit", "7"],
    );
    let mut collect = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    collect
        .stdin
        .take()
        .unwrap()
        .write_all(b"a line\n")
        .unwrap();
    assert_eq!(
        Ran::from(collect.wait_with_output().unwrap())
            .expect(7)
            .stdout,
        "read a line\n"
    );
    let json: Value = serde_json::from_slice(&fs::read(desk.path("a.json")).unwrap()).unwrap();
    assert_eq!(
        (&json["contexts"], &json["processes"]),
        (&desk.verify("a.spmi").into(), &1.into())
    );
    assert_eq!(
        (&json["damaged"], &json["interface"]),
        (&0.into(), &"7a8cbc56-9e19-4321-80b9-a0d2c578c945".into())
    );
}

#[test]
fn children_are_recorded_even_the_one_that_is_killed() {
    let desk = Desk::new();
    assert_eq!(
        desk.record("-o a.spmi", "children").stdout,
        "7 children finished\n"
    );
    assert_eq!(desk.list("-c a.spmi --method :child").len(), 8);
    assert_eq!(desk.spmi("info -c a.spmi --json -").json()["processes"], 9);
    desk.verify("a.spmi");
    desk.record("-o b.spmi --process *child?5", "children");
    assert_eq!(
        strings(&desk.list("-c b.spmi --method :child"), "method"),
        ["(dynamicClass):child5(int):int"]
    );
}

#[test]
fn several_versions_give_one_file_each() {
    let desk = Desk::new();
    let script = "for dotnet; do \"$dotnet\" \"$0\" dynamic 3; done";
    let ran = desk
        .with(
            "collect -o a.spmi -- sh -c",
            &[script, &scenarios(), &dotnet(8), &dotnet(10), &dotnet(9)],
        )
        .expect(0);
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    for (file, guid) in [
        ("a.spmi", "7a8cbc56"),
        ("a.net9.spmi", "d6218a78"),
        ("a.net8.spmi", "4bceb905"),
    ] {
        assert!(
            desk.spmi(&format!("info -c {file} --json -")).json()["interface"]
                .as_str()
                .unwrap()
                .starts_with(guid)
        );
        desk.verify(file);
    }
    desk.spmi("merge -o all.spmi a.spmi a.net8.spmi").refused(&[
        ".NET 10",
        ".NET 8",
        "one version",
    ]);
}

#[test]
fn dotnet_run_records_the_program_and_not_the_sdk() {
    let desk = Desk::new();
    let project = r#"<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType><TargetFramework>net10.0</TargetFramework><UseAppHost>false</UseAppHost></PropertyGroup></Project>"#;
    fs::write(desk.path("Hello.csproj"), project).unwrap();
    fs::write(
        desk.path("Hello.cs"),
        "System.Console.WriteLine(\"hello\");",
    )
    .unwrap();
    fs::write(
        desk.path("nuget.config"),
        "<configuration><packageSources><clear/></packageSources></configuration>",
    )
    .unwrap();
    let mut collect = desk.command(
        "collect -o a.spmi --only-live --tiering on --",
        &["dotnet", "run"],
    );
    assert!(kit::stdout_of(collect.env("DOTNET_CLI_HOME", desk.path("home"))).ends_with("hello\n"));
    let info = desk.spmi("info -c a.spmi --json -").json();
    assert_eq!(
        strings(info["files"][0]["processes"].as_array().unwrap(), "name"),
        ["Hello.dll"]
    );
}

#[test]
fn a_server_is_stopped_by_duration_or_by_ctrl_c_and_saved() {
    let desk = Desk::new();
    assert_eq!(
        Server::start(&desk, "-o a.spmi --duration 4").finish(),
        (String::new(), Some(0))
    );
    let server = Server::start(&desk, "-o b.spmi");
    signal(-(server.collect.id() as i32), libc::SIGINT);
    assert_eq!(server.finish(), (String::new(), Some(130)));
    let server = Server::start(&desk, "-o c.spmi");
    signal(server.app, libc::SIGKILL);
    assert_eq!(server.finish(), (String::new(), Some(137)));
    for file in ["a.spmi", "b.spmi", "c.spmi"] {
        assert!(
            has(&desk, file, "Scenarios:Server") && !desk.path(format!("{file}-spool")).exists()
        );
        desk.verify(file);
    }
}

#[test]
fn killing_collect_harms_neither_the_program_nor_the_collection_and_can_be_recovered_from() {
    let desk = Desk::new();
    desk.record("-o a.spmi", "dynamic 5");
    let before = fs::read(desk.path("a.spmi")).unwrap();
    let mut server = Server::start(&desk, "-o a.spmi --append");
    desk.spmi("collect -o a.spmi --append -- true")
        .refused(&["another spmi collect"]);
    server.collect.kill().unwrap();
    fs::write(desk.path("stop"), "").unwrap();
    assert_eq!(server.finish(), ("farewell\n".into(), None));
    assert_eq!(fs::read(desk.path("a.spmi")).unwrap(), before);

    desk.spmi("collect -o a.spmi --append -- true")
        .refused(&["cut short", "--recover"]);
    desk.spmi("collect -o a.spmi --recover").expect(0);
    assert!(has(&desk, "a.spmi", "Scenarios:Farewell") && has(&desk, "a.spmi", ":dynamic4"));
    desk.verify("a.spmi");
    assert_eq!(
        fs::read_dir(desk.path(""))
            .unwrap()
            .filter(|file| file
                .as_ref()
                .unwrap()
                .path()
                .to_string_lossy()
                .contains("spmi-"))
            .count(),
        0
    );
}

#[test]
fn a_process_that_outlives_the_command_goes_on_unrecorded() {
    let desk = Desk::new();
    let script = "mkfifo up; \"$0\" \"$1\" server stop | { read line; echo > up; cat; } 2> /dev/null & read line < up";
    let mut command = desk.command(
        "collect -o a.spmi --only-live -- sh -c",
        &[script, &dotnet(10), &scenarios()],
    );
    let mut collect = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    assert!(collect.wait().unwrap().success());
    fs::write(desk.path("stop"), "").unwrap();
    assert_eq!(
        std::io::read_to_string(collect.stdout.take().unwrap()).unwrap(),
        "farewell\n"
    );
    assert!(!has(&desk, "a.spmi", "Farewell") && !desk.path("a.spmi-spool").exists());
}

/// A limit on the size of files fails writes as a full disk does, and needs no privileges.
#[test]
fn running_out_of_space_harms_neither_the_program_nor_the_collection() {
    let desk = Desk::new();
    desk.record("-o a.spmi", "dynamic 500");
    let before = fs::read(desk.path("a.spmi")).unwrap();
    let expected = kit::stdout_of(kit::dotnet(scenarios().as_ref()).arg("features"));
    let collect = |flag: &str| {
        // Less than an empty collection, and room for a few contexts in the spool.
        let limit = libc::rlimit {
            rlim_cur: 22_000,
            rlim_max: 22_000,
        };
        let flags = format!("collect -o a.spmi --only-live --tiering on {flag} --");
        let mut command = desk.command(&flags, &[&dotnet(10), &scenarios(), "features"]);
        // The runtime's double mapping of code is a large file too.
        command.env("DOTNET_EnableWriteXorExecute", "0");
        // SAFETY: `setrlimit` may be called between fork and exec.
        unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_FSIZE, &limit))) };
        Ran::from(command.output().unwrap())
    };
    collect("--append").refused(&["cannot copy a.spmi"]);
    let ran = collect("--force").expect(2);
    assert!(
        ran.stdout == expected && ran.stderr.contains("--recover"),
        "{}",
        ran.stderr
    );
    assert_eq!(fs::read(desk.path("a.spmi")).unwrap(), before);

    assert!(
        desk.spmi("collect -o a.spmi --recover --append")
            .expect(1)
            .stderr
            .contains("stopped recording early")
    );
    assert!(!desk.list("-c a.spmi --tier Tier0").is_empty() && has(&desk, "a.spmi", ":dynamic499"));
    desk.verify("a.spmi");
}

#[test]
fn paths_may_hold_spaces_colons_and_other_letters() {
    let desk = Desk::new();
    let name = "a b:c, ü 日本";
    let home = desk.path(name);
    fs::create_dir(&home).unwrap();
    for file in ["spmi", "libspmi_shim.so", "libjitcore.so"] {
        fs::copy(kit::built(file), home.join(file)).unwrap();
    }
    fs::copy(kit::ryujit("10.0.12"), home.join("my jit.so")).unwrap();
    let spmi = |args: &[&str]| {
        // Through a shell, which does not hold the copy open for writing as another test's forked
        // child may.
        let mut command = kit::command("sh");
        command
            .args(["-c", "sleep 0.1; exec \"$0\" \"$@\""])
            .arg(home.join("spmi"))
            .args(args)
            .current_dir(desk.path(""));
        Ran::from(
            command
                .env("HOME", &home)
                .env("TMPDIR", &home)
                .env_remove("XDG_CACHE_HOME")
                .output()
                .unwrap(),
        )
        .expect(0)
    };
    let file = format!("{name}/file:x?.spmi");
    let jit = format!("{name}/my jit.so,JitEnablePhysicalPromotion=0");
    let ran = spmi(&[
        "collect",
        "-o",
        &file,
        "--also",
        &jit,
        "--",
        &dotnet(10),
        &scenarios(),
        "features",
    ]);
    assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
    assert_eq!(
        spmi(&["replay", &jit, "-c", name, "--json", "-"]).json()["missed"],
        0
    );
    assert!(
        spmi(&["run", "--", &dotnet(10), &scenarios(), "dynamic", "3"])
            .stderr
            .contains("failed 0")
    );
}
