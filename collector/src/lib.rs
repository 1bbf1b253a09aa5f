//! The drivers of `spmi collect` and `spmi run`.
