//! GC info and unwind info, written and read.
