//! Reading the JIT-EE interface from the headers in a checkout of dotnet/runtime.
//!
//! The user's C++ compiler compiles the headers with debug information, and that is read: so every
//! slot, offset and number is the compiler's own. [`Hints`] add what headers cannot say.

mod checkout;
mod compiler;
mod debug_info;
mod declarations;
mod hints;

pub use checkout::Checkout;
pub use hints::Hints;

use anyhow::{Context, Result, ensure};
use debug_info::Entries;
use declarations::Declarations;
use jit_ee::description::{Convention, Description};
use jit_ee::{Os, Target, Version};

/// The two small interfaces, which spmi implements as they have always been.
#[rustfmt::skip]
const FIXED_CLASSES: [(&str, &[&str]); 2] = [
    ("ICorJitCompiler", &["compileMethod", "ProcessShutdownWork", "getVersionIdentifier", "setTargetOS"]),
    ("ICorJitHost", &[
        "allocateMemory", "freeMemory", "getIntConfigValue", "getStringConfigValue",
        "freeStringConfigValue", "allocateSlab", "freeSlab",
    ]),
];

/// Enumerations that spmi reads though no signature names them, beside those of the built-in
/// interfaces.
const FURTHER_ENUMS: [&str; 2] = ["CorJitAllocMemFlag", "ICorDebugInfo::RegNum"];

/// Describes the interface as this machine's compiler lays it out.
pub fn learn(checkout: &Checkout, hints: &Hints) -> Result<Description> {
    let compiled = compiler::compile(checkout)?;
    let entries = Entries::read(&compiled.object).context("cannot read what the compiler made")?;
    let mut declarations = Declarations::new(&entries);
    for (class, expected) in FIXED_CLASSES {
        let found = Declarations::new(&entries).methods(class)?;
        let names: Vec<&str> = found.iter().map(|method| method.name.as_str()).collect();
        ensure!(
            names.is_empty() || names == expected,
            "{class} has the methods {}, which needs a newer spmi",
            names.join(", ")
        );
    }
    let calls = declarations.methods("ICorJitInfo")?;
    ensure!(!calls.is_empty(), "ICorJitInfo has no virtual methods");
    ensure!(
        checkout.has_patchpoints() || calls.iter().all(|call| call.name != "getOSRInfo"),
        checkout.missing(checkout::PATCHPOINTS)
    );
    declarations.include("CORINFO_METHOD_INFO");
    declarations.include("AllocMemArgs");
    let built_in = Version::Net10.interface().description();
    for name in built_in
        .enums
        .keys()
        .map(String::as_str)
        .chain(FURTHER_ENUMS)
    {
        declarations.include(name);
    }
    let guid = debug_info::guid(&compiled.object)?;
    let released = Version::from_guid(guid).and_then(|version| version.interface().major);
    let mut description = Description {
        guid,
        major: released.or(checkout.major()),
        gc_info: compiled.gc_info,
        convention: convention(),
        calls,
        structs: declarations.structs,
        enums: declarations.enums,
    };
    hints.apply(&mut description)?;
    Hints::known().apply_where_they_fit(&mut description);
    Ok(description)
}

fn convention() -> Convention {
    match Target::HOST {
        Target::Arm64 => Convention::Arm64,
        Target::X64 if Os::host() == Os::Windows => Convention::Windows,
        Target::X64 => Convention::SystemV,
    }
}
