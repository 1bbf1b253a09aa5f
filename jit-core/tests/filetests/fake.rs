//! A runtime without .NET, which answers just what these tests ask.

use std::ffi::CStr;

use jit_core::options::{Host, Options};
use jit_core::vm::{Output, Runtime, Vm};
use jit_ee::*;

/// The one method to which the runtime allows no tail call.
const NO_TAIL_CALL: u64 = 0xbad;
/// Helpers are at this address plus their number.
const HELPERS: u64 = 0x7000;

/// A struct of integers has this plus its size as its class.
const STRUCTS: u64 = 0x500;

/// An x64 machine with AVX2, which asks for one method to be optimised.
#[derive(Default)]
pub struct Fake {
    pub name: &'static str,
    pub il: &'static [u8],
    /// Those of the parameters, and then of the locals.
    pub variables: &'static [CorInfoType],
}

impl Fake {
    pub fn runtime(self) -> Runtime {
        Runtime::new(self)
    }

    /// The method, as a static one whose first `parameters` variables are its parameters.
    pub fn method(&self, parameters: u16, result: CorInfoType) -> MethodInfo {
        MethodInfo {
            ftn: MethodHandle(0x1000),
            il_code_size: self.il.len() as u32,
            options: method_option::INIT_LOCALS,
            args: SigInfo {
                num_args: parameters,
                ret_type: result.0 as u8,
                ..SigInfo::default()
            },
            locals: SigInfo {
                num_args: self.variables.len() as u16 - parameters,
                args: ArgList(parameters.into()),
                ..SigInfo::default()
            },
            ..MethodInfo::default()
        }
    }
}

impl Vm for Fake {
    fn get_expected_target_architecture(&self) -> u32 {
        Target::X64.machine()
    }

    fn jit_flags(&self) -> JitFlags {
        let mut flags = JitFlags::default();
        for set in [
            isa::x64::X86BASE,
            isa::x64::SSE42,
            isa::x64::AVX,
            isa::x64::AVX2,
        ] {
            flags.instruction_sets[0] |= 1 << set;
        }
        flags
    }

    fn display_name(&self, _: MethodHandle) -> String {
        self.name.to_owned()
    }

    fn il(&self, _: &MethodInfo) -> &[u8] {
        self.il
    }

    fn get_method_attribs(&self, _: MethodHandle) -> u32 {
        method_flag::STATIC
    }

    fn next_argument(&self, position: ArgList) -> ArgList {
        ArgList(position.0 + 1)
    }

    fn argument_type(&self, _: &SigInfo, position: ArgList) -> (CorInfoTypeWithMod, ClassHandle) {
        (
            CorInfoTypeWithMod(self.variables[position.0 as usize].0),
            ClassHandle::NULL,
        )
    }

    fn argument_class(&self, _: &SigInfo, _: ArgList) -> ClassHandle {
        ClassHandle::NULL
    }

    fn init_class(&self, _: FieldHandle, _: MethodHandle, _: ContextHandle) -> u32 {
        0
    }

    fn can_tail_call(
        &self,
        _: MethodHandle,
        callee: MethodHandle,
        _: MethodHandle,
        _: bool,
    ) -> bool {
        callee.0 != NO_TAIL_CALL
    }

    fn get_class_size(&self, class: ClassHandle) -> u32 {
        (class.0 - STRUCTS) as u32
    }

    fn gc_layout(&self, _: ClassHandle, _: u32) -> Option<smallvec::SmallVec<[u8; 32]>> {
        None
    }

    fn system_v_passing(&self, _: ClassHandle) -> SysVDescriptor {
        SysVDescriptor {
            passed_in_registers: true,
            eight_byte_count: 2,
            sizes: [8, 8],
            offsets: [0, 8],
            ..SysVDescriptor::default()
        }
    }

    fn helper_entry(&self, helper: Helper) -> ConstLookup {
        ConstLookup {
            access_type: AccessType::VALUE,
            address: Address(HELPERS + u64::from(helper.0)),
        }
    }

    fn get_reloc_type_hint(&self, _: Address) -> RelocKind {
        RelocKind::REL32
    }

    fn publish(&self, _: MethodHandle, _: &Output) -> Address {
        Address(0x10000)
    }

    fn report_metadata(&self, _: &CStr, _: &[u8]) {}
}

struct Strings<'s>(&'s [(&'s CStr, &'s str)]);

impl Host for Strings<'_> {
    fn integer(&self, _: &CStr, default: i32) -> i32 {
        default
    }

    fn string(&self, name: &CStr) -> Option<String> {
        let (_, value) = self.0.iter().find(|(known, _)| *known == name)?;
        Some((*value).to_owned())
    }
}

/// The defaults, but for these options.
pub fn options(strings: &[(&CStr, &str)]) -> Options {
    Options::read(&Strings(strings))
}
