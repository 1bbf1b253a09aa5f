//! Spare questions: ones that no JIT asked, but that the next build of one is likely to.
//!
//! They are all about things that the compile has loaded already, so asking has no effect on the
//! program.

use jit_ee::record::{Kind, Note, Reader, Token};
use jit_ee::*;
use jit_host::{Answers, Role, Runtime, Session};
use rustc_hash::FxHashSet;
use std::ptr::{null, null_mut};

/// Helpers that a change of code generation may start to use without any new fact about the method.
/// Each is native or is among the first that any program needs.
const HELPERS: [Helper; 14] = [
    Helper::RNGCHKFAIL,
    Helper::OVERFLOW,
    Helper::THROWDIVZERO,
    Helper::THROWNULLREF,
    Helper::ASSIGN_REF,
    Helper::CHECKED_ASSIGN_REF,
    Helper::ASSIGN_BYREF,
    Helper::BULK_WRITEBARRIER,
    Helper::MEMSET,
    Helper::MEMZERO,
    Helper::MEMCPY,
    Helper::POLL_GC,
    Helper::STACK_PROBE,
    Helper::FAIL_FAST,
];

/// # Safety
/// The compile is in progress, on .NET 10, and `answers` is its record.
pub(crate) unsafe fn ask(runtime: Runtime, root: &MethodInfo, answers: &mut Answers) {
    let (mut classes, mut methods, mut seen) = (Vec::new(), vec![root.ftn], FxHashSet::default());
    // What a token or a signature names is fully loaded. Handles from elsewhere, such as a profile,
    // may not be.
    let sources = [
        Call::resolveToken as u8,
        Call::getArgType as u8,
        Call::getArgClass as u8,
        Note::Root as u8,
    ];
    for entry in answers.record().entries() {
        if sources.contains(&entry.tag()) {
            let named = Reader::new(entry.answer).filter_map(|token| match token {
                // Bit 1 marks a pointer or byref type, about which the runtime throws. Throwing
                // runs managed code, which takes locks while the method's own is
                // held, and can deadlock the program.
                Token::Handle(Kind::Class, class) if class & 2 == 0 && seen.insert(class) => {
                    Some(ClassHandle(class))
                }
                _ => None,
            });
            classes.extend(named);
        } else if entry.tag() == Call::getCallInfo as u8
            && let Some(Token::Handle(Kind::Method, method)) = Reader::new(entry.answer).next()
            && seen.insert(method)
        {
            methods.push(MethodHandle(method));
        }
    }
    let session = Session::new(
        Role::Shadow {
            runtime,
            marks: None,
        },
        Target::HOST,
        None,
        answers,
    );
    let info = session.info();
    // SAFETY: the caller's promise; each call is valid for any loaded class or method, or is
    // guarded below.
    unsafe {
        runtime.trap(|| {
            info.get_ee_info(&mut EeInfo::default());
            for id in [
                ClassId::SYSTEM_OBJECT,
                ClassId::STRING,
                ClassId::RUNTIME_TYPE,
            ] {
                info.get_builtin_class(id);
            }
            for helper in HELPERS {
                info.get_helper_ftn(helper, &mut ConstLookup::default(), null_mut());
            }
            for method in methods {
                info.get_method_attribs(method);
                info.get_method_class(method);
                if info.is_intrinsic(method) {
                    let (mut class, mut namespace, mut enclosing) = (null(), null(), [null(); 2]);
                    info.get_method_name_from_metadata(
                        method,
                        &mut class,
                        &mut namespace,
                        enclosing.as_mut_ptr(),
                        2,
                    );
                }
            }
            for class in classes {
                info.get_class_attribs(class);
                info.is_exact_type(class);
                info.is_value_class(class);
                if info.as_cor_info_type(class) == CorInfoType::VALUECLASS {
                    let mut slots = vec![0; info.get_class_size(class).div_ceil(8) as usize];
                    info.get_class_gc_layout(class, slots.as_mut_ptr());
                    info.get_system_v_amd64_pass_struct_in_register_descriptor(
                        class,
                        &mut SysVDescriptor::default(),
                    );
                    info.is_intrinsic_type(class);
                }
            }
        });
    }
}
