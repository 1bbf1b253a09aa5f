//! Plays the runtime's part towards a JIT.
