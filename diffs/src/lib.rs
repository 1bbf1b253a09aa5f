//! Comparison of compiled code, and the reports made from it.
