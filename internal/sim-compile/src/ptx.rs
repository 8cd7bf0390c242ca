//! The PTX front end: nvcc compiles a file, and its object gets the translation of its PTX in place of device code.

use crate::compiler::{Compiler, has_fma, write};
use crate::host_calls::{CLANG_HOOKS, GCC_HOOKS, HostCalls};
use crate::translate::{Files, MODULE, preamble, translate};
use crate::{Error, Scratch, headers};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The flags with which nvcc must compile for the simulator, in place of any that choose a GPU.
pub const NVCC_FLAGS: [&str; 3] = ["-gencode=arch=compute_90,code=compute_90", "-lineinfo", "-D__CUDA_SIM__"];

/// Follows an error of nvcc's, which a user of the simulator may not have expected to run.
pub const NVCC_ADVICE: &str = "\nThe simulator used nvcc. With CUDA_SIM_ENGINE=source, it does without.";

/// The one function that [`Compiler::compile_module`] exports.
pub const MODULE_GETTER: &str = "cuda_sim_module";

/// `-O1` compiles several times faster than `-O2`, and the hooks dominate the time anyway.
const CODE_FLAGS: &[&str] = &[
    "-std=gnu++17",
    "-O1",
    "-w",
    "-fPIC",
    "-fno-exceptions",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    // The translation fuses just where a GPU does.
    "-ffp-contract=off",
    // A large frame must not step over its stack's guard.
    "-fstack-clash-protection",
    "-fno-stack-protector",
];

/// What the PTX front end needs to know of a toolkit.
#[derive(Clone, Debug)]
pub struct Nvcc {
    /// The compiler.
    pub program: PathBuf,
    /// The folder of its headers. Code that is inlined from there is reported at the user's call.
    pub include: PathBuf,
    /// The 13 of CUDA 13.0.
    pub major: u32,
}

impl Compiler {
    /// Compiles a file of any of nvcc's languages into `object`. Returns the warnings.
    ///
    /// `flags` go to nvcc. Those that were added with [`flag`](Self::flag) do not.
    ///
    /// # Errors
    /// If nvcc does not start or refuses the source, or as for [`add_device_code`](Self::add_device_code).
    pub fn compile_with(&self, nvcc: &Nvcc, flags: &[OsString], source: &Path, object: &Path) -> Result<String, Error> {
        let kept = self.work_dir.join("kept");
        let _ = fs::remove_dir_all(&kept);
        fs::create_dir_all(&kept).map_err(|cause| Error::File(kept.clone(), cause))?;
        let is_cuda = source.extension().is_some_and(|extension| extension == "cu");
        let has_sanitizer = flags.iter().any(|flag| flag.to_string_lossy().contains("-fsanitize="));
        let (mut command, mut warnings) = (Command::new(&nvcc.program), String::new());
        command
            .args(NVCC_FLAGS)
            .arg(self.host_flags(is_cuda && !has_sanitizer)?)
            .args(flags)
            // objcopy cannot rename the symbols of an object that is left to link-time optimisation.
            .args(["-Xcompiler=-fno-lto", "--keep", "--keep-dir"])
            .arg(&kept);
        // nvcc leaves temporary files behind when it fails.
        let output = command.env("TMPDIR", &kept).arg("-c").arg(source).arg("-o").arg(object).output();
        let output = output.map_err(|cause| Error::File(nvcc.program.clone(), cause))?;
        warnings.extend([&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text)));
        if !output.status.success() {
            return Err(Error::Source(format!("{warnings}nvcc failed ({})", output.status)));
        }
        let here = env::current_dir().ok().filter(|_| source.is_relative());
        let files = fs::read_dir(&kept).map_err(|cause| Error::File(kept.clone(), cause))?.flatten();
        let ptx = files.map(|file| file.path()).find(|path| path.extension().is_some_and(|it| it == "ptx"));
        // An object that lacks its device code must not look up to date to `make`.
        self.add_device_code(nvcc, ptx.as_deref(), object, here.as_deref())
            .inspect_err(|_| _ = fs::remove_file(object))?;
        Ok(warnings)
    }

    /// The option for nvcc that lets reports name host code, and with `checks` has its accesses checked.
    ///
    /// # Errors
    /// If the C++ compiler does not start.
    pub fn host_flags(&self, checks: bool) -> Result<String, Error> {
        let mut all = vec!["-g1"];
        if checks {
            let version = self.run(Command::new(&self.program).arg("--version"), &mut String::new())?;
            all.extend(if String::from_utf8_lossy(&version).contains("clang") { CLANG_HOOKS } else { GCC_HOOKS });
        }
        Ok(format!("-Xcompiler={}", all.join(",")))
    }

    /// Makes an object that nvcc compiled with [`NVCC_FLAGS`] run on the simulator. `ptx` is the file that nvcc kept, if
    /// the source was CUDA. Reports shorten the paths under `here`.
    ///
    /// # Errors
    /// If the PTX is malformed or exceeds a GPU's limits, or the C++ compiler or objcopy fails.
    pub fn add_device_code(
        &self,
        nvcc: &Nvcc,
        ptx: Option<&Path>,
        object: &Path,
        here: Option<&Path>,
    ) -> Result<(), Error> {
        let symbols = self.run(Command::new(self.tool("nm")?).args(["-u", "-P"]).arg(object), &mut String::new())?;
        let symbols = String::from_utf8_lossy(&symbols);
        let undefined: Vec<_> = symbols.lines().filter_map(|line| line.split(' ').next()).collect();
        let HostCalls { cpp: wrappers, mut wrapped } = HostCalls::new(&undefined, nvcc.major);

        // With `-rdc=true`, the object calls a function of its own, which a device link would have defined.
        let linked = undefined.iter().find(|name| name.starts_with("__cudaRegisterLinkedBinary"));
        let mut cpp = preamble(linked.is_some());
        if let Some(ptx) = ptx {
            cpp += &device_code(nvcc, ptx, here, linked.is_some())?;
            let (name, register) = (linked.unwrap_or(&"__cudaRegisterFatBinary"), "ptx::cudaSimRegisterModule");
            cpp += &match linked {
                Some(_) => {
                    format!("extern \"C\" void __wrap_{name}(void (*each)(void*)) {{ each({register}(&{MODULE})); }}\n")
                }
                None => format!("extern \"C\" void* __wrap_{name}() {{ return {register}(&{MODULE}); }}\n"),
            };
            wrapped.push(name.to_string());
        }
        if wrapped.is_empty() {
            return Ok(());
        }
        let scratch = Scratch::new().map_err(Error::Source)?;
        let [device, both] = ["device.o", "both.o"].map(|name| scratch.0.join(name));
        self.compile_translation(&(cpp + &wrappers), &device)?;

        // Only nvcc's object is redirected to the wrappers, which are then hidden from other objects.
        let objcopy = self.tool("objcopy")?;
        let mut redirect = Command::new(&objcopy);
        redirect.args(wrapped.iter().map(|name| format!("--redefine-sym={name}=__wrap_{name}"))).arg(object);
        let mut merge = Command::new(&self.program);
        merge.args(["-r", "-nostdlib"]).args([object, &device]).arg("-o").arg(&both);
        let mut hide = Command::new(&objcopy);
        hide.args(wrapped.iter().map(|name| format!("--localize-symbol=__wrap_{name}"))).args([&both, object]);
        [redirect, merge, hide].iter_mut().try_for_each(|step| self.run(step, &mut String::new()).map(drop))
    }

    /// Compiles the text of a PTX module into `object`, whose function [`MODULE_GETTER`] gives the runtime's `Module`.
    ///
    /// # Errors
    /// If the PTX is malformed or exceeds a GPU's limits, or the C++ compiler fails.
    pub fn compile_module(&self, ptx: &str, object: &Path) -> Result<(), Error> {
        let module = parse(ptx)?;
        let is_system = |path: &Path| path.components().any(|part| part.as_os_str() == "include");
        let cpp = translate(&module, Files::new(&module, "PTX", None, is_system), false)?;
        let getter = format!("extern \"C\" const void* {MODULE_GETTER}() {{ return &{MODULE}; }}\n");
        self.compile_translation(&(preamble(false) + &cpp + &getter), object)
    }

    fn compile_translation(&self, cpp: &str, object: &Path) -> Result<(), Error> {
        let source = object.with_extension("cpp");
        write(&source, cpp.as_bytes())?;
        let mut compile = Command::new(&self.program);
        let target = self.run(Command::new(&self.program).arg("-dumpmachine"), &mut String::new())?;
        compile.arg("-I").arg(headers::write(&self.work_dir)?).args(CODE_FLAGS);
        compile.args((has_fma() && target.starts_with(b"x86_64")).then_some("-mfma"));
        self.run(compile.arg("-c").arg(&source).arg("-o").arg(object), &mut String::new()).map(drop)
    }

    /// The program of binutils that goes with the C++ compiler.
    pub(crate) fn tool(&self, name: &str) -> Result<String, Error> {
        let path = self.run(Command::new(&self.program).arg(format!("-print-prog-name={name}")), &mut String::new())?;
        Ok(String::from_utf8_lossy(&path).trim_end().into())
    }
}

/// The translation of the file `ptx`.
fn device_code(nvcc: &Nvcc, ptx: &Path, here: Option<&Path>, is_relocatable: bool) -> Result<String, Error> {
    let text = fs::read(ptx).map_err(|cause| Error::File(ptx.into(), cause))?;
    let include = nvcc.include.canonicalize().unwrap_or(nvcc.include.clone());
    let is_system = |path: &Path| {
        path.canonicalize().is_ok_and(|path| path.starts_with(&include) || path.starts_with("/usr/include"))
    };
    let name = ptx.file_name().unwrap_or_default().to_string_lossy();
    let module = parse(&String::from_utf8_lossy(&text))?;
    translate(&module, Files::new(&module, &name, here, is_system), is_relocatable)
}

fn parse(ptx: &str) -> Result<cuda_ptx::Module, Error> {
    ptx.parse().map_err(|error: cuda_ptx::Error| {
        let line = ptx.lines().nth(error.line as usize - 1).unwrap_or_default().trim();
        Error::Source(format!("error: {error}\n  {}", String::from_iter(line.chars().take(200))))
    })
}

/// The option that makes nvcc give `flag` to the host's compiler, unchanged.
///
/// nvcc splits the value of `-Xcompiler` at commas, undoes one level of backslashes, and gives the rest to a shell.
pub fn xcompiler(flag: &str) -> String {
    let is_word = flag.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+./:,".contains(c));
    let quoted = if is_word { flag.to_owned() } else { format!("'{}'", flag.replace('\'', r"'\''")) };
    format!("-Xcompiler={}", quoted.replace('\\', r"\\").replace(',', r"\,").replace('"', "\\\""))
}
