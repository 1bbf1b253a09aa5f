//! CIL decoding, the flow graph, and profiles.
