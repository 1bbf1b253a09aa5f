//! What the importer expands in place: each with its switch on and off, and where it must not fire.

use spmi_testkit::compile;

use crate::listings::{Listings, TIERED, UNTIERED};

/// With the switch on, and with it off.
fn on_and_off(switch: &str, settings: &[(&str, &str)]) -> [Listings; 2] {
    let program = compile("expanded", &["corpora/cases/Expanded.cs"], &[]);
    let skip = format!("JitSkipPasses={switch}");
    [&[][..], &[skip.as_str()]].map(|options| {
        let listings = Listings::of(&program, "Expanded:*", options, settings);
        assert_eq!(listings.stdout, "True False True True n 1\n");
        listings
    })
}

#[test]
fn only_an_ordinal_comparison_with_an_ascii_literal_ignores_case_in_place() {
    let [on, off] = on_and_off("literals", UNTIERED);
    let calls = |listings: &Listings, method| listings.method(method).count("StartsWith");
    assert_eq!(calls(&on, "Expanded:Literal"), 0);
    assert_eq!(calls(&off, "Expanded:Literal"), 1);
    assert_eq!(calls(&on, "Expanded:ByCulture"), 1);
    assert_eq!(calls(&on, "Expanded:BeyondAscii"), 1);
}

#[test]
fn a_thread_static_is_found_in_place_unless_it_is_only_for_a_throw() {
    let [on, off] = on_and_off("thread-statics", UNTIERED);
    // That is the call of `__tls_get_addr`, which finds the thread's table.
    let lookups = |listings: &Listings, method| listings.method(method).count("call     rax");
    assert_eq!(lookups(&on, "Expanded:ThreadStatic"), 1);
    assert_eq!(lookups(&off, "Expanded:ThreadStatic"), 0);
    assert_eq!(lookups(&on, "Expanded:OnlyToThrow"), 0);
}

#[test]
fn a_cast_first_tests_for_a_class_only_if_its_profile_has_a_common_one() {
    let [on, off] = on_and_off("likely-casts", TIERED);
    let tests = |listings: &Listings, method| listings.method(method).count("cmp");
    assert_eq!(tests(&on, "Expanded:OneClass (Tier1)"), 1);
    assert_eq!(tests(&off, "Expanded:OneClass (Tier1)"), 0);
    assert_eq!(tests(&on, "Expanded:AnyClass (Tier1)"), 0);
}
