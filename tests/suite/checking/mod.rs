//! The checker, as a Rust test meets it.
