//! Compiles a unit of guarded kernels.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_bridge::PROBES_VARIABLES;

use super::{Nvcc, kept};
use crate::cache::Record;
use crate::error::run;
use crate::guard::{Plan, stub};
use crate::headers::prerequisites;
use crate::{Error, Result};

impl Nvcc {
    pub fn compile_guarded(&self, source: &Path, object: &Path, plan: &Plan) -> Result<Record> {
        self.with_keep_dir(object, |kept| {
            let (rule, stem) = (object.with_extension("d"), source.file_stem().unwrap_or_default().to_string_lossy());
            let made = |ending: &str| files(kept, &format!("{stem}."), ending);
            // The user's own `--keep-dir` may hold an earlier build's.
            made(".ptx")?.iter().try_for_each(|file| fs::remove_file(file).map_err(Error::file(file)))?;

            // `--cuda` stops before the host's compiler.
            let command = || {
                let mut command = self.command(kept, &kept.join(format!("{stem}.host.ii")));
                command.args(self.compiling.iter().filter(|flag| !["-G", "--device-debug"].contains(&flag.as_str())));
                // Only the PTX needs lines, so they need not reach a ptxas that can crash on them.
                command.arg(if self.toolkit.version.takes_line_info() {
                    "-lineinfo"
                } else {
                    "-Xcicc=-generate-line-info"
                });
                command.arg(format!("-D{PROBES_VARIABLES}")).arg("--cuda").arg(self.relative(source));
                command
            };
            let warnings = self.run(command().args(["-MD", "-MT", "object", "-MF"]).arg(self.relative(&rule)))?;
            let (found, ptx) = (kept::read(kept, &stem)?, made(".ptx")?);
            let (names, _) = found
                .filter(|_| !ptx.is_empty())
                .ok_or_else(|| Error(format!("nvcc kept no PTX in {}, and the guard needs it", kept.display())))?;
            let rewritten = plan.rewrite(&ptx, &names, self.toolkit.include_dir())?;

            let fatbin = self.translator.is_none().then(|| format!("{stem}.fatbin.c"));
            if fatbin.is_some() {
                // Nothing that was made from the original PTX may end up in the object.
                let original = [made(".cubin")?, made(".fatbin.c")?].concat();
                original.iter().try_for_each(|file| fs::remove_file(file).map_err(Error::file(file)))?;
                self.assemble(&self.run(command().arg("--dryrun"))?)?;
            }
            let host_code = kept.join(format!("{stem}.stub.cpp"));
            fs::write(&host_code, stub::write(&rewritten, &plan.prefix, fatbin.as_deref()))
                .map_err(Error::file(&host_code))?;
            self.run(self.command(kept, object).arg("-c").arg(self.relative(&host_code)))?;
            self.translator.iter().try_for_each(|translator| translator.translate(kept, &stem, object))?;
            Ok(Record {
                inputs: prerequisites(&rule, &self.directory)?,
                names,
                guarded: rewritten.fingerprints(),
                warnings: format!("{warnings}\n\n{}", rewritten.left_out),
                ..Record::default()
            })
        })
    }

    /// Runs ptxas and fatbinary again, as nvcc's `--dryrun` lists them. So the rewritten PTX is assembled for the same GPUs
    /// and with the same options as any other file's. Each step is a command for the shell, which is how nvcc runs it.
    fn assemble(&self, steps: &str) -> Result<()> {
        let steps: Vec<_> = steps.lines().filter_map(|line| line.strip_prefix("#$ ")).collect();
        let path = steps.iter().find_map(|step| step.strip_prefix("PATH="));
        for step in steps.iter().filter(|step| step.starts_with("ptxas ") || step.starts_with("fatbinary ")) {
            let mut shell = Command::new("/bin/sh");
            shell.current_dir(&self.directory).envs(path.map(|path| ("PATH", path)));
            run(shell.args(["-c", step]))?;
        }
        Ok(())
    }
}

fn files(folder: &Path, start: &str, ending: &str) -> Result<Vec<PathBuf>> {
    let is_named = |name: &str| name.starts_with(start) && name.ends_with(ending);
    let all = fs::read_dir(folder).map_err(Error::file(folder))?.flatten();
    let mut named: Vec<_> =
        all.filter(|file| is_named(&file.file_name().to_string_lossy())).map(|file| file.path()).collect();
    named.sort();
    Ok(named)
}
