//! The command loads the user's program as a shared library, which finds the runtime among the command's own symbols.

fn main() {
    println!("cargo::rustc-link-arg-bins=-rdynamic");
    println!("cargo::rerun-if-changed=build.rs");
}
