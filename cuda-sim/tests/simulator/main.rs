//! Runs CUDA C++ programs through the `cuda-sim` command.

mod checking;
mod command;
mod conformance;
mod environment;
mod undefined;

use std::path::Path;
use std::process::Command;

/// A finished program.
#[derive(Debug, PartialEq)]
struct Run {
    status: i32,
    /// Its stdout and its stderr, without the notice that it is simulated.
    output: String,
}

/// The command, in this folder's parent, with none of the caller's settings.
fn cuda_sim() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cuda-sim"));
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CUDA_")) {
        command.env_remove(name);
    }
    command
}

fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("cuda-sim: running on a CPU simulator"));
    Run { status: output.status.code().unwrap_or(-1), output: lines.collect() }
}

/// Runs cases of a program that includes `cases.h`.
fn run_cases(program: &str, cases: &[impl AsRef<str>]) -> Vec<Run> {
    let all = run(cuda_sim().args([program, "--"]).args(cases.iter().map(AsRef::as_ref)));
    assert_eq!(all.status, 0, "{}", all.output);
    let mut rest = all.output.as_str();
    let next = |_| {
        let (output, after) = rest.split_once("<exit ").unwrap();
        let (status, after) = after.split_once(">\n").unwrap();
        rest = after;
        Run { status: status.parse().unwrap(), output: output.into() }
    };
    cases.iter().map(next).collect()
}
