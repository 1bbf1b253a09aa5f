//! A collection from one platform, on the others.
//!
//! Each pair in `samples/` is two runs of `Portable few` as a single-file app, cut down to the
//! class `Few`. `scripts/record-samples` makes them again.

use crate::*;

const PLATFORMS: [&str; 2] = ["win-x64", "linux-arm64"];

fn desk() -> Desk {
    let desk = Desk::new();
    macro_rules! unpack {
        ($($name:literal),*) => {$(
            fs::write(desk.path($name), include_bytes!(concat!("../../samples/", $name))).unwrap();
        )*};
    }
    unpack!(
        "win-x64-1.spmi",
        "win-x64-2.spmi",
        "linux-arm64-1.spmi",
        "linux-arm64-2.spmi"
    );
    desk
}

#[test]
fn listings_and_their_tables_follow_the_abi_of_the_recording() {
    let desk = desk();
    let expected: [&[&str]; 2] = [
        &[
            "0x01 push rsi",
            "0x0c movaps [rsp+0x20], xmm6",
            "safepoint rsi(byref)",
            "variable 0 in rcx",
        ],
        &[
            "prolog: str d8, [sp, #16]",
            "blr      x16",
            "safepoint x20(byref)",
            "variable 0 in x0",
        ],
    ];
    for (platform, parts) in PLATFORMS.into_iter().zip(expected) {
        has(
            &desk
                .spmi(&format!("info -c {platform}-1.spmi"))
                .expect(0)
                .stdout,
            &[platform],
        );
        assert_eq!(
            desk.list(&format!("-c {platform}-1.spmi --method Few:"))
                .len(),
            5
        );
        let shown = desk
            .spmi(&format!("show Few:Total -c {platform}-1.spmi"))
            .expect(0)
            .stdout;
        has(&shown, parts);
        has(&shown, &[platform]);
        let inspected = desk
            .spmi(&format!("inspect -c {platform}-1.spmi"))
            .expect(0)
            .stdout;
        has(
            &inspected,
            &["box of Int32", "virtual call to IPriced:Price, in a loop"],
        );
    }
}

#[test]
fn two_runs_compare_as_unchanged_and_two_platforms_do_not() {
    let desk = desk();
    for platform in PLATFORMS {
        has(
            &desk
                .spmi(&format!("compare {platform}-1.spmi {platform}-2.spmi"))
                .expect(0)
                .stdout,
            &["unchanged"],
        );
    }
    let across = desk
        .spmi("compare win-x64-1.spmi linux-arm64-1.spmi -o out")
        .expect(1);
    has(
        &(across.stdout + &across.stderr),
        &["is from win-x64", "nearly all code differs"],
    );
    desk.spmi("merge -o all.spmi win-x64-1.spmi linux-arm64-1.spmi")
        .refused(&["one platform"]);
}

#[test]
fn where_its_jit_cannot_run_the_message_says_where_it_can() {
    let desk = desk();
    for platform in PLATFORMS.into_iter().filter(|&it| it != PLATFORM) {
        let advice = format!("replay it with spmi on {platform}");
        desk.spmi(&format!("replay live -c {platform}-1.spmi"))
            .refused(&[&advice, PLATFORM]);
    }
    if !cfg!(windows) {
        desk.spmi("replay core -c win-x64-1.spmi")
            .refused(&["spmi on win-x64"]);
        let side = desk
            .spmi("replay core -c linux-arm64-1.spmi --json -")
            .expect(0)
            .json();
        // A later jit-core may ask what the samples do not hold.
        assert!(
            side["failed"] == 0 && side["ok"].as_u64() > Some(0),
            "{side:#}"
        );
        desk.spmi("replay core --target x64 -c linux-arm64-1.spmi")
            .refused(&["only arm64 code"]);
    }
}

#[test]
fn the_bundled_collection_is_from_linux_x64_and_opens_anywhere() {
    let desk = Desk::new();
    has(&desk.spmi("info").expect(0).stdout, &["linux-x64"]);
    has(
        &desk
            .spmi("show System.String:GetNonRandomizedHashCode")
            .expect(0)
            .stdout,
        &["variable 0 in rdi"],
    );
    desk.spmi("inspect --method System.String:").expect(0);
    if PLATFORM != "linux-x64" {
        desk.spmi("replay live").refused(&["spmi on linux-x64"]);
    }
}
