//! The binary interface between CoreCLR and its JIT.
