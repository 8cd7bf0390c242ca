//! The `cuda-sim` command: compiles a CUDA C++ program and runs it on the simulator.

extern crate cuda_sim_libraries;

use cuda_sim::modules::open;
use cuda_sim_compile::{Compiler, NVCC_ADVICE, NVIDIA_LIBRARIES, Nvcc, Scratch, xcompiler};
use cuda_toolkit::{Search, Toolkit};
use std::error::Error;
use std::ffi::{CString, OsString, c_char, c_int};
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::exit;

const USAGE: &str = "\
usage: cuda-sim [--check] [-I DIR] [-D NAME[=VALUE]] FILE... [-- ARGS]

Compiles a CUDA C++ program and runs it on the CPU, with ARGS. Its output and exit status are passed on.
As with nvcc, a FILE is CUDA (.cu), plain C++ or C (.cpp, .cc, .cxx, .c), or compiled already (.o, .a, .so).

  --check          report races, bad accesses and divergent barriers, and then exit with status 66
  -I DIR           search DIR for headers
  -D NAME[=VALUE]  define a macro
  -x cu            take every source file as CUDA
  -std=, -l, -L, -U, -W, -f…  passed to the C++ compiler, which is $CXX or else c++
  --help, --version

Where there is a CUDA toolkit, nvcc compiles the program and its PTX runs. CUDA_SIM_ENGINE=source or ptx forces the choice.";

#[derive(Default)]
struct Options {
    check: bool,
    all_cuda: bool,
    flags: Vec<OsString>,
    files: Vec<PathBuf>,
    arguments: Vec<OsString>,
}

enum Language {
    Cuda,
    Host,
    Compiled,
}

impl Options {
    fn language(&self, file: &Path) -> Option<Language> {
        match file.extension().unwrap_or_default().as_bytes() {
            b"o" | b"a" | b"so" => Some(Language::Compiled),
            extension if extension == b"cu" || self.all_cuda => Some(Language::Cuda),
            b"cpp" | b"cc" | b"cxx" | b"c" => Some(Language::Host),
            _ => None,
        }
    }

    /// The flags with which nvcc compiles `file`.
    fn for_nvcc(&self, file: &Path) -> Vec<OsString> {
        let is_cuda = |file: &Path| matches!(self.language(file), Some(Language::Cuda));
        let mut flags: Vec<OsString> = vec!["-Xcompiler=-fPIC".into(), "-O1".into()];
        flags.extend(self.all_cuda.then(|| "-x=cu".into()));
        flags.extend((self.files.iter().filter(|file| is_cuda(file)).count() > 1).then(|| "-rdc=true".into()));
        let compiler = std::env::var_os("CXX").filter(|name| !name.is_empty());
        flags.extend(compiler.into_iter().flat_map(|compiler| ["-ccbin".into(), compiler]));
        // nvcc would take the host compiler's default, which may be too old for its own headers.
        let has_standard = self.flags.iter().any(|flag| flag.as_bytes().starts_with(b"-std="));
        let standard = (!has_standard).then(|| "-std=c++17".into());
        for flag in self.flags.iter().map(|flag| flag.to_string_lossy()).chain(standard) {
            match flag.strip_prefix("-std=") {
                Some(_) if !is_cuda(file) && file.extension().is_some_and(|extension| extension == "c") => {}
                Some(standard) => flags.push(format!("-std={}", standard.replace("gnu", "c")).into()),
                None if flag.starts_with("-l") || flag.starts_with("-L") || flag.starts_with("-Wl,") => {}
                None => flags.push(xcompiler(&flag).into()),
            }
        }
        flags
    }
}

fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Options, String> {
    let mut options = Options::default();
    while let Some(word) = words.next() {
        match &*word.to_string_lossy() {
            "--" => options.arguments.extend(&mut words),
            "--check" => options.check = true,
            "-x" if words.next().is_some_and(|language| language == "cu") => options.all_cuda = true,
            "-x" => return Err("-x takes only `cu`".into()),
            "--help" | "-h" => finish(USAGE),
            "--version" | "-V" => finish(concat!("cuda-sim ", env!("CARGO_PKG_VERSION"))),
            flag @ ("-I" | "-D" | "-U" | "-L" | "-l") => {
                let value = words.next().filter(|value| !value.is_empty()).ok_or(format!("{flag} needs a value"))?;
                options.flags.push(OsString::from_iter([flag.into(), value]));
            }
            flag if ["-I", "-D", "-U", "-L", "-l", "-W", "-f", "-std="].iter().any(|start| flag.starts_with(start)) => {
                options.flags.push(word.clone());
            }
            flag if flag.starts_with('-') => return Err(format!("unknown option {flag}")),
            file if !Path::new(&word).exists() => {
                return Err(format!("{file}: no such file (the program's own arguments go after --)"));
            }
            file if Path::new(&word).is_dir() => return Err(format!("{file} is a folder, not a source file")),
            _ => options.files.push(word.clone().into()),
        }
    }
    if let Some(file) = options.files.iter().find(|file| options.language(file).is_none()) {
        return Err(format!("{}: cannot tell its language: name it .cu or .cpp, or pass `-x cu`", file.display()));
    }
    if options.files.is_empty() { Err("no source file was given".into()) } else { Ok(options) }
}

fn finish(text: &str) -> ! {
    use std::io::Write;
    let _ = writeln!(std::io::stdout(), "{text}");
    exit(0)
}

type Main = unsafe extern "C" fn(c_int, *mut *mut c_char, *mut *mut c_char) -> c_int;

/// Compiles and loads the program, through the PTX front end if there is a toolkit. Its static constructors run.
fn load(options: &Options, toolkit: Option<Toolkit>) -> Result<Main, Box<dyn Error>> {
    let scratch = Scratch::new()?;
    let (mut compiler, mut objects) = (Compiler::new(&scratch.0), Vec::new());
    let mut flags = options.flags.clone();
    if let Some(toolkit) = &toolkit {
        for library in NVIDIA_LIBRARIES {
            let is_named = flags.extract_if(.., |flag| *flag == *format!("-l{library}")).count() > 0;
            let (runtime, stubs) = (std::env::current_exe()?, scratch.0.join(format!("{library}.o")));
            if (is_named || library == "cudart") && compiler.compile_stubs(&toolkit.lib, library, &runtime, &stubs)? {
                objects.push(stubs);
            }
        }
    }
    for flag in &flags {
        compiler.flag(flag);
    }
    let nvcc = toolkit.map(|it| Nvcc { program: it.nvcc, include: it.include, major: it.version.major });
    for (index, file) in options.files.iter().enumerate() {
        let mut object = scratch.0.join(format!("{index}.o"));
        match (options.language(file), &nvcc) {
            (Some(Language::Compiled) | None, _) => object = std::path::absolute(file)?,
            (_, Some(nvcc)) => eprint!("{}", compiler.compile_with(nvcc, &options.for_nvcc(file), file, &object)?),
            (Some(Language::Cuda), None) => eprint!("{}", compiler.compile(file, &object)?.warnings),
            (Some(Language::Host), None) => eprint!("{}", compiler.compile_host(file, &object)?),
        }
        objects.push(object);
    }
    let library = scratch.0.join("program.so");
    compiler.link(&objects, &library)?;
    // A report reads the lines of host code from the file, after its folder has gone.
    let has_lines = nvcc.is_some() && Path::new("/proc/self/fd").exists();
    let library =
        if has_lines { format!("/proc/self/fd/{}", File::open(library)?.into_raw_fd()).into() } else { library };
    // SAFETY: running the user's program is this command's purpose. The name is a C string, and `main` has this type or
    // takes fewer arguments.
    unsafe {
        let program =
            open(&library, libc::RTLD_LOCAL).map_err(|reason| format!("cannot load the program: {reason}"))?;
        let main = std::mem::transmute::<*mut libc::c_void, Option<Main>>(libc::dlsym(program, c"main".as_ptr()));
        Ok(main.ok_or("the program has no `main` function")?)
    }
}

unsafe extern "C" {
    static environ: *mut *mut c_char;
}

fn main() {
    let options = parse(std::env::args_os().skip(1)).unwrap_or_else(|problem| {
        eprintln!("cuda-sim: {problem}\n{}", USAGE.lines().next().unwrap_or(USAGE));
        exit(2)
    });
    let toolkit =
        Search::new(Path::new(env!("CARGO_MANIFEST_DIR")).parent()).simulator_engine().unwrap_or_else(|problem| {
            eprintln!("cuda-sim: {problem}");
            exit(2)
        });
    if options.check {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("CUDA_SIM_CHECK", "1") };
    }
    let advice = if toolkit.is_some() { NVCC_ADVICE } else { "" };
    let main = load(&options, toolkit).unwrap_or_else(|problem| {
        eprintln!("cuda-sim: {problem}{advice}");
        exit(1)
    });
    let words = std::iter::once(options.files[0].with_extension("").into_os_string()).chain(options.arguments);
    let words = words.map(|word| CString::new(word.into_vec()).expect("arguments are C strings").into_raw());
    let mut argv: Vec<_> = words.chain([std::ptr::null_mut()]).collect();
    // SAFETY: the arguments are as C's start-up code makes them. A C program expects a closed pipe to end it.
    exit(unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        main(argv.len() as c_int - 1, argv.as_mut_ptr(), environ)
    })
}
