//! Damage is counted and named, and the rest replays. The store's own tests flip bits by the
//! thousand.

use crate::*;

#[test]
fn a_flipped_bit_or_a_cut_costs_only_the_pages_that_it_touches() {
    let desk = Desk::new();
    desk.record("-o whole.spmi", "dynamic 8000");
    let (whole, total) = (
        fs::read(desk.path("whole.spmi")).unwrap(),
        desk.verify("whole.spmi"),
    );
    let mut flipped = whole.clone();
    let frame = flipped
        .windows(4)
        .rposition(|magic| magic == [0x28, 0xB5, 0x2F, 0xFD])
        .unwrap();
    flipped[frame + 100] ^= 4;
    for (file, bytes) in [
        ("flipped.spmi", &flipped[..]),
        ("cut.spmi", &whole[..whole.len() * 6 / 10 + 77]),
    ] {
        fs::write(desk.path(file), bytes).unwrap();
        let checked = desk
            .spmi(&format!("check -c {file} --json -"))
            .expect(1)
            .json();
        let damaged = checked["damaged"].as_u64().unwrap();
        assert!(
            checked["contexts"] == total && damaged > 0 && damaged < total * 7 / 10,
            "{file}: {damaged} of {total}"
        );
        if file == "flipped.spmi" {
            assert!(
                strings(checked["damage"].as_array().unwrap(), "method")
                    .iter()
                    .all(|method| method.contains(':'))
            );
        }
        let ran = desk
            .spmi(&format!("replay live --verify -c {file} --json -"))
            .expect(1);
        assert!(
            ran.json()["same_as_live"] == total - damaged && ran.stderr.contains("damaged context"),
            "{}",
            ran.stderr
        );

        desk.spmi(&format!("merge --force -o saved.spmi {file}"))
            .expect(1);
        desk.spmi("check -c saved.spmi").expect(0);
        assert_eq!(desk.verify("saved.spmi"), total - damaged);
    }
    desk.spmi("collect -o cut.spmi --append -- touch ran")
        .refused(&["cut.spmi is damaged", "spmi merge"]);
    assert!(!desk.path("ran").exists());
}
