//! The table of calls is whole for every version.

use jit_ee::{Call, Helper, Version};

#[test]
fn each_version_fills_every_slot_once() {
    for (version, slots, helpers) in [
        (Version::Net8, 170, 206),
        (Version::Net9, 174, 198),
        (Version::Net10, 176, 197),
    ] {
        let mut filled: Vec<usize> = Call::all().filter_map(|call| call.slot(version)).collect();
        filled.sort();
        assert_eq!(filled, (0..slots).collect::<Vec<_>>(), "{version}");
        assert_eq!(
            (0..)
                .map_while(|number| Helper(number).name(version))
                .count(),
            helpers,
            "{version}"
        );
    }
}

#[test]
fn tags_are_row_numbers_below_those_of_notes_and_outputs() {
    assert!(
        Call::all()
            .enumerate()
            .all(|(row, call)| call as usize == row && row < 223)
    );
    assert_eq!(Call::getHelperFtn_9.name(), "getHelperFtn");
}
