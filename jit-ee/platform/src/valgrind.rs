//! Talking to valgrind from inside the program that it runs.

/// Requests to callgrind. They do nothing in a program that does not run under it.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Callgrind {
    /// Writes the counts to the next numbered file, and zeroes them.
    Dump = 0x4354_0000,
    Zero = 0x4354_0001,
    /// Until this, a program started with `--instr-atstart=no` runs several times faster.
    Start = 0x4354_0004,
}

impl Callgrind {
    pub fn request(self) {
        let request = [self as u64, 0, 0, 0, 0, 0];
        // SAFETY: on a real CPU the rotations add up to nothing. Valgrind knows them, and reads the
        // request.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!(
                "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                in("rax") request.as_ptr(), inout("rdx") 0usize => _, out("rdi") _,
            );
        }
        // SAFETY: as above.
        #[cfg(target_arch = "aarch64")]
        unsafe {
            std::arch::asm!(
                "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61",
                "orr x10, x10, x10",
                in("x4") request.as_ptr(), inout("x3") 0usize => _,
            );
        }
    }
}
