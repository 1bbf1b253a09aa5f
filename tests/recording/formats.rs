//! The samples stand for the collections that users keep, and are never recorded again.

use crate::*;
use std::os::unix::fs::PermissionsExt;

/// Each sample, with the number of contexts that the spmi that wrote it counted.
const SAMPLES: [(&str, u64); 3] = [
    ("format-1.spmi", 138),
    ("format-1-shadowed.spmi", 132),
    ("format-2.spmi", 133),
];

/// The last byte of SQLite's `user_version`.
const FORMAT_OFFSET: usize = 63;

fn sample(name: &str) -> Vec<u8> {
    fs::read(kit::repository().join("collector/store/tests").join(name)).unwrap()
}

/// How many contexts of a file replay as they ran. The samples were recorded on 10.0.0.
fn same_as_live(desk: &Desk, file: &str) -> u64 {
    let ryujit = text(kit::ryujit("10.0.0"));
    let flags = format!("replay --verify -c {file} --json -");
    let side = desk.with(&flags, &[&ryujit]).expect(0).json();
    side["same_as_live"].as_u64().unwrap()
}

#[test]
fn each_sample_opens_whole_and_is_not_changed_by_reading() {
    for (name, contexts) in SAMPLES {
        let desk = Desk::new();
        fs::create_dir(desk.path("shelf")).unwrap();
        fs::write(desk.path("shelf/a.spmi"), sample(name)).unwrap();
        let set_mode = |mode| {
            for path in ["shelf/a.spmi", "shelf"] {
                fs::set_permissions(desk.path(path), fs::Permissions::from_mode(mode)).unwrap();
            }
        };
        set_mode(0o555);
        let checked = desk.spmi("check -c shelf --json -").expect(0).json();
        assert_eq!(checked["contexts"], contexts, "{name}");
        assert_eq!(same_as_live(&desk, "shelf"), contexts, "{name}");
        let id = desk.id_of("shelf", "Features:Handlers");
        let shown = desk.spmi(&format!("show {id} -c shelf")).expect(0);
        assert!(shown.stdout.contains("thirty-nine"), "{name}");
        assert!(fs::read(desk.path("shelf/a.spmi")).unwrap() == sample(name));
        assert_eq!(desk.path("shelf").read_dir().unwrap().count(), 1);
        set_mode(0o755);
    }
}

#[test]
fn appending_to_an_older_format_keeps_every_context_under_its_id() {
    let desk = Desk::new();
    let (name, contexts) = SAMPLES[1];
    fs::write(desk.path("a.spmi"), sample(name)).unwrap();
    let before = strings(&desk.list("-c a.spmi"), "id");
    desk.record("-o a.spmi --append", "dynamic 10");
    let after = strings(&desk.list("-c a.spmi"), "id");
    assert!(before.iter().all(|id| after.contains(id)));
    assert!(after.len() as u64 >= contexts + 10);
    assert_eq!(fs::read(desk.path("a.spmi")).unwrap()[FORMAT_OFFSET], 2);
    desk.spmi("check -c a.spmi").expect(0);
    assert_eq!(desk.list("-c a.spmi --method :dynamic9").len(), 1);
}

/// Format 1 has no survey, and does not say where its marks were made.
#[test]
fn format_1_does_not_pass_a_change_to_the_inliner() {
    let desk = Desk::new();
    fs::write(desk.path("a.spmi"), sample(SAMPLES[1].0)).unwrap();
    let base = text(kit::ryujit("10.0.0"));
    let verdict = |diff: &str| {
        let ran = desk.with("asmdiffs -c a.spmi --json -", &[&base, diff]);
        ran.json()["verdict"].as_str().unwrap().to_owned()
    };
    assert_eq!(verdict(&base), "unchanged");
    for option in [
        "JitExtDefaultPolicyMaxIL=100",
        "JitExtDefaultPolicyMaxBB=10",
    ] {
        let verdict = verdict(&format!("{base},{option}"));
        assert!(
            ["inconclusive", "regressed"].contains(&&*verdict),
            "{option}: {verdict}"
        );
    }
}

#[test]
fn a_newer_format_is_refused() {
    let desk = Desk::new();
    let mut newer = sample("format-2.spmi");
    newer[FORMAT_OFFSET] = 3;
    fs::write(desk.path("newer.spmi"), newer).unwrap();
    desk.spmi("info -c newer.spmi")
        .refused(&["format version 3", "versions 1 to 2"]);
}
