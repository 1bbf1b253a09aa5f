//! The direct path for unoptimised code.

use spmi_testkit::compile;

use crate::listings::{Listings, TIERED};

#[test]
fn only_unoptimised_code_is_emitted_directly_and_only_with_the_switch_on() {
    let program = compile("expanded", &["corpora/cases/Expanded.cs"], &[]);
    let [on, off] = [&[][..], &["JitDirectEmission=0"]]
        .map(|options| Listings::of(&program, "Expanded:*", options, TIERED));
    let is_direct =
        |listings: &Listings, method| listings.method(method).0.contains("; emitted directly");
    assert!(is_direct(&on, "Expanded:OneClass (Tier0)"));
    assert!(is_direct(&on, "Expanded:OneClass (Instrumented Tier0)"));
    assert!(!is_direct(&on, "Expanded:OneClass (Tier1)"));
    assert!(!is_direct(&off, "Expanded:OneClass (Tier0)"));
    assert_eq!(on.stdout, off.stdout);
}
