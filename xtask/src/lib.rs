//! Tasks for this repository. `cargo xtask help` lists them.

mod bindings;
mod bundle;
mod new;
mod shell;
mod test;
mod toolkit;

use std::io::Write;
use std::process::ExitCode;

use pico_args::Arguments;

type Result<T = (), E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

const HELP: &str = "\
usage: cargo xtask TASK

  test [FILTER]              run every test that this machine can, and say what was left out
  toolkit [RELEASE]          install NVIDIA's compiler wheels in .toolkit/, where builds find them;
                             RELEASE is 13.0 (the default), a later 13.x, or `latest`
      --libraries            also install cuBLAS and cuFFT, which take 1 GB
      --into DIR             install there instead, for use through CUDA_HOME
  new DIR                    write a small standalone crate with one kernel
      --git URL              depend on cuda-safe at URL, not on this checkout
  bundle                     write dist/, for a GPU node that has no Rust
      --features LIST        turn on these features
      --skip PART            leave out `tests`, `conformance`, `bench` or `libraries`; may be repeated
  bindings [TOOLKIT]...      regenerate the bindings from CUDA 12.0 and 13.0; needs libclang
      --check                fail if they differ, and write nothing
";

const INSTALLED_HELP: &str = "\
usage: cuda-safe TASK

  new DIR --git URL          write a small crate with one kernel, which depends on cuda-safe at URL
  toolkit [RELEASE]          install NVIDIA's compiler wheels in ~/.local/share/cuda-safe, where builds find them;
                             RELEASE is 13.0 (the default), a later 13.x, or `latest`
      --libraries            also install cuBLAS and cuFFT, which take 1 GB
      --into DIR             install there instead, for use through CUDA_HOME
";

/// Which of this package's two programs is running.
#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    /// `cargo xtask`, in a checkout.
    Xtask,
    /// `cuda-safe`, which `cargo install` puts on `PATH`. It has the tasks that need no checkout.
    Installed,
}

/// A mistake in the command line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

impl Program {
    /// Runs the task that the command line names.
    pub fn main(self) -> ExitCode {
        let Err(error) = self.dispatch(Arguments::from_env()) else { return ExitCode::SUCCESS };
        eprintln!("error: {error}");
        if error.is::<Usage>() {
            eprintln!("\n{}", self.help());
        }
        ExitCode::from(if error.is::<Usage>() || error.is::<pico_args::Error>() { 2 } else { 1 })
    }

    fn help(self) -> &'static str {
        if self == Self::Xtask { HELP } else { INSTALLED_HELP }
    }

    fn dispatch(self, mut args: Arguments) -> Result {
        let task = if args.contains(["-h", "--help"]) { Some("help".into()) } else { args.subcommand()? };
        match (task.as_deref(), self) {
            (Some("toolkit"), _) => toolkit::run(args, self),
            (Some("new"), _) => new::run(args, self),
            (Some("test"), Self::Xtask) => test::run(args),
            (Some("bundle"), Self::Xtask) => bundle::run(args),
            (Some("bindings"), Self::Xtask) => bindings::run(args),
            (Some("help"), _) => {
                // A reader that has gone wants no more.
                let _ = std::io::stdout().write_all(self.help().as_bytes());
                Ok(())
            }
            (Some(other), _) => Err(Usage(format!("there is no task `{other}`")).into()),
            (None, _) => Err(Usage("name a task".into()).into()),
        }
    }
}

/// The arguments that are left once a task has taken its options, of which there may be `most`.
fn operands(args: Arguments, most: usize) -> Result<Vec<std::ffi::OsString>> {
    let rest = args.finish();
    match rest.iter().find(|word| word.to_string_lossy().starts_with('-')).or(rest.get(most)) {
        Some(extra) => Err(Usage(format!("unexpected argument `{}`", extra.display())).into()),
        None => Ok(rest),
    }
}
