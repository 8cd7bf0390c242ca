//! `cuda-safe`: a new crate and a toolkit, with no checkout.

fn main() -> std::process::ExitCode {
    xtask::Program::Installed.main()
}
