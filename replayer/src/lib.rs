//! Replays recorded compiles on a JIT.
