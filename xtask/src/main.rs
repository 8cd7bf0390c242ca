//! Tasks for this repository.

fn main() {}
