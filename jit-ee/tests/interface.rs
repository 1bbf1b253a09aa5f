//! An interface that is not built in is served from its description alone.

use jit_ee::calls::{Args, Callee, RawCall};
use jit_ee::interface::Description;
use jit_ee::{Call, Guid, Helper, JitInfo, Version};
use std::ffi::c_void;

fn like_net10(number: u32) -> Description {
    Description {
        guid: Guid(number, 0, 0, [0; 8]),
        major: 11,
        ..Version::Net10.interface().description().clone()
    }
}

struct Echo;

impl Callee for Echo {
    unsafe fn receive(_: *mut c_void, call: Call, _: &Args) -> u64 {
        call as u64
    }
}

#[test]
fn slots_and_helpers_follow_the_description() {
    let mut description = like_net10(1);
    description.calls.reverse();
    description.calls.retain(|name| name != "getUnboxedEntry");
    description.helpers.insert(1, "BRAND_NEW".into());
    let version = Version::described(description.clone()).unwrap();

    let vtable = version.interface().vtable::<Echo>();
    let mut object: *const RawCall = vtable.as_ptr();
    let info = JitInfo((&raw mut object).cast());
    for (slot, name) in description.calls.iter().enumerate() {
        // SAFETY: the object is a pointer to a vtable, whose every slot ignores its arguments.
        let heard = Call::from_tag(unsafe { info.call_slot(slot, &[0; 7]) } as u8).unwrap();
        assert_eq!(
            (heard.variant(), heard.slot(version)),
            (&**name, Some(slot))
        );
    }
    assert_eq!(Call::getUnboxedEntry.slot(version), None);
    assert_eq!(
        Helper(Helper::NEWSFAST.0 + 1).name(version),
        Some("NEWSFAST")
    );
    assert_eq!(Version::described(description), Ok(version));
}

#[test]
fn what_cannot_be_served_is_named() {
    let refusal = |change: fn(&mut Description)| {
        let mut description = like_net10(2);
        change(&mut description);
        Version::described(description).unwrap_err()
    };
    assert!(refusal(|it| it.calls.push("getWeather".into())).contains("getWeather"));
    assert!(refusal(|it| it.calls.push("canInline".into())).contains("canInline has two slots"));
    assert!(refusal(|it| it.structs.get_mut("CallInfo").unwrap().size += 8).contains("CallInfo"));
    assert!(
        refusal(|it| _ = it
            .numbers
            .get_mut("CorInfoType")
            .unwrap()
            .insert("PTR".into(), 16))
        .contains("CorInfoType")
    );
}

#[test]
fn built_in_versions_differ_where_their_headers_do() {
    let sizes = Version::ALL.map(|version| {
        let structs = &version.interface().description().structs;
        (
            structs["DevirtualizationInfo"].fields["exact_context"],
            version.interface().patchpoint_info_bytes(),
        )
    });
    assert_eq!(sizes, [(48, 32), (48, 32), (40, 40)]);
    let net10 = Version::Net10.interface().description();
    assert_eq!(net10.structs["MethodInfo"].fields["il_code_size"], 24);
    assert_eq!(Version::described(net10.clone()), Ok(Version::Net10));
}
