//! Loads machine code into this process and calls it.

use jit_core::backend::{BackendHelper, Linker, MachineCode, RelocationTarget};
use jit_core::ir::Callee;

pub struct Helpers;

impl Linker for Helpers {
    fn helper(&self, helper: BackendHelper) -> Callee {
        assert_eq!(helper, BackendHelper::StackProbe);
        static PROBE: extern "C" fn() = probe;
        Callee::Cell(&raw const PROBE as u64)
    }

    fn is_near(&self, _: u64) -> bool {
        false
    }
}

/// A thread's stack is mapped already.
#[unsafe(naked)]
extern "C" fn probe() {
    std::arch::naked_asm!("ret")
}

pub fn mix(arguments: [u64; 8]) -> u64 {
    arguments
        .into_iter()
        .fold(7, |sum, next| sum.rotate_left(9).wrapping_mul(31) ^ next)
}

/// What the generated functions call. It takes two arguments on the stack, and destroys every
/// volatile register.
pub extern "C" fn callee(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64) -> u64 {
    // SAFETY: it writes only registers that it declares.
    unsafe {
        std::arch::asm!(
            ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
            "mov \\r, -77",
            ".endr",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
            "movq xmm\\n, rax",
            ".endr",
            "movaps xmm0, [rsp]",
            clobber_abi("C"),
        );
    }
    mix([a, b, c, d, e, f, g, h])
}

pub fn run(code: &MachineCode, memory: &mut [u8]) -> u64 {
    let data = code.code.len().next_multiple_of(64);
    let mut image = code.code.clone();
    image.resize(data, 0xCC);
    image.extend(&code.data);
    for relocation in &code.relocations {
        let RelocationTarget::Data(offset) = relocation.target else {
            panic!("{relocation:?}")
        };
        let displacement =
            (data as u32 + offset) as i32 + relocation.delta - (relocation.offset as i32 + 4);
        image[relocation.offset as usize..][..4].copy_from_slice(&displacement.to_le_bytes());
    }
    let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
    let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new and holds the image, whose function takes a pointer to the memory
    // and stays within it.
    unsafe {
        let mapping = libc::mmap(std::ptr::null_mut(), image.len(), access, kind, -1, 0);
        assert_ne!(mapping, libc::MAP_FAILED);
        std::ptr::copy_nonoverlapping(image.as_ptr(), mapping.cast(), image.len());
        let result = std::mem::transmute::<*mut libc::c_void, extern "C" fn(*mut u8) -> u64>(
            mapping,
        )(memory.as_mut_ptr());
        libc::munmap(mapping, image.len());
        result
    }
}
