//! `cargo xtask`: the tasks of this repository.

fn main() -> std::process::ExitCode {
    xtask::Program::Xtask.main()
}
