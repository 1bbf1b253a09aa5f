//! The collection file and the spool.
