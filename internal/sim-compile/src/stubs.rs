//! Stand-ins for NVIDIA's functions that the simulator lacks. A program that only mentions one links and runs, and a
//! program that calls one ends with its name.

use crate::compiler::write;
use crate::{Compiler, Error};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

/// The libraries that get stand-ins, by the names that `-l` takes.
pub const NVIDIA_LIBRARIES: [&str; 8] =
    ["cuda", "cudart", "cublas", "cublasLt", "cufft", "curand", "cusolver", "cusparse"];

impl Compiler {
    /// Makes `object` define each function of the toolkit's `library` that the program or library `runtime` does not
    /// export. Says whether `folder` has that library.
    ///
    /// # Errors
    /// If the C++ compiler or nm fails.
    pub fn compile_stubs(&self, folder: &Path, library: &str, runtime: &Path, object: &Path) -> Result<bool, Error> {
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.file_name());
        let Some(real) = files.filter(|name| name.to_string_lossy().starts_with(&format!("lib{library}.so"))).max()
        else {
            return Ok(false);
        };
        let (wanted, present) = (self.functions(&folder.join(real))?, self.functions(runtime)?);
        let stub = |name| format!("__attribute__((weak)) void {name}(void) {{ cudaSimLacks(\"{name}\"); }}\n");
        let stubs: String = wanted.difference(&present).map(stub).collect();
        let source = self.work_dir.join("stubs.c");
        write(&source, format!("void cudaSimLacks(const char*);\n{stubs}").as_bytes())?;
        let mut compile = Command::new(&self.program);
        compile.args(["-fPIC", "-w", "-c", "-x", "c"]).arg(source).arg("-o").arg(object);
        self.run(&mut compile, &mut String::new()).map(|_| true)
    }

    /// The functions of NVIDIA's C interfaces that a shared object exports.
    fn functions(&self, file: &Path) -> Result<BTreeSet<String>, Error> {
        let mut list = Command::new(self.tool("nm")?);
        let symbols = self.run(list.args(["-D", "-P", "--defined-only"]).arg(file), &mut String::new())?;
        let name = |line: &str| {
            let name = line.split([' ', '@']).next().filter(|_| line.contains(" T "))?;
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            (is_plain && name.trim_start_matches('_').starts_with("cu")).then(|| name.into())
        };
        Ok(String::from_utf8_lossy(&symbols).lines().filter_map(name).collect())
    }
}
