//! An interface that is not built in is served from its description alone.

use jit_ee::bridge::Form;
use jit_ee::description::{Base, Description, Signature, Type};
use jit_ee::{Call, Guid, Helper, Version};

fn like_net10(change: impl FnOnce(&mut Description)) -> Result<Version, String> {
    let mut description = Version::Net10.interface().description().into_owned();
    description.guid = Guid(1, 0, 0, [0; 8]);
    change(&mut description);
    Version::described(description)
}

#[test]
fn the_description_of_a_release_is_served_just_as_that_release() {
    for release in Version::ALL {
        let description = release.interface().description().into_owned();
        let learned = Version::described(description).unwrap().interface();
        assert_eq!(learned.differences_from(release.interface()), [""; 0]);
        let mut forms = learned.forms().iter();
        assert!(forms.all(|form| matches!(form, Form::Same(_))), "{release}");
    }
}

#[test]
fn slots_and_helpers_follow_their_names() {
    let version = like_net10(|description| {
        description.calls.reverse();
        description.calls.retain(|it| it.name != "getUnboxedEntry");
        for (_, number) in description.enums.get_mut("CorInfoHelpFunc").unwrap() {
            *number += 1;
        }
    });
    let version = version.unwrap();
    let last = version.interface().forms().len() - 1;
    assert_eq!(Call::isIntrinsic.slot(Version::Net10), Some(0));
    assert_eq!(Call::isIntrinsic.slot(version), Some(last));
    assert_eq!(Call::getUnboxedEntry.slot(version), None);
    let moved = Helper(Helper::NEWSFAST.0 + 1);
    assert_eq!(moved.name(version), Some("NEWSFAST"));
}

#[test]
fn each_kind_of_difference_from_a_release_is_found() {
    let differences = |change: fn(&mut Description)| {
        let learned = like_net10(change).unwrap().interface();
        let found = learned.differences_from(Version::Net10.interface());
        found.join("\n")
    };
    assert!(differences(|it| it.calls.swap(0, 1)).contains("slot 1 is isIntrinsic"));
    let grown = |it: &mut Description| it.structs.get_mut("CORINFO_CALL_INFO").unwrap().size += 8;
    assert!(differences(grown).contains("getCallInfo has other"));
    let renumbered = |it: &mut Description| it.enums.get_mut("CorInfoType").unwrap()[1].1 = 40;
    assert!(differences(renumbered).contains("CORINFO_TYPE_VOID is 40, not 1"));
    assert!(differences(|it| it.gc_info = Some(5)).contains("GC info has version 5"));
}

#[test]
fn what_cannot_be_served_is_named() {
    let twice = like_net10(|it| it.calls.push(it.calls[0].clone()));
    assert!(twice.unwrap_err().contains("isIntrinsic has two slots"));
    let returns_struct = Signature {
        name: "getTemperature".into(),
        result: Type::of(Base::Struct("CORINFO_CALL_INFO".into())),
        ..Signature::default()
    };
    let refusal = like_net10(|it| it.calls.push(returns_struct)).unwrap_err();
    assert!(refusal.contains("getTemperature"), "{refusal}");
    let shrunk = like_net10(|it| it.structs.get_mut("CORINFO_METHOD_INFO").unwrap().size = 8);
    assert!(shrunk.unwrap_err().contains("beyond its end"));
}
