//! The `cuda-sim` command: compiles a CUDA C++ program with the host's compiler, and runs it on the simulator.

use cuda_sim::modules::{Scratch, open};
use cuda_sim_compile::Compiler;
use std::error::Error;
use std::ffi::{CString, OsString, c_char, c_int};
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
  --help, --version";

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
                options.flags.extend([flag.into(), words.next().ok_or(format!("{flag} needs a value"))?]);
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

/// Compiles and loads the program. Its static constructors run.
fn load(options: &Options) -> Result<Main, Box<dyn Error>> {
    let scratch = Scratch::new()?;
    let mut compiler = Compiler::new(&scratch.0);
    for flag in &options.flags {
        compiler.flag(flag);
    }
    let mut objects = Vec::new();
    for (index, file) in options.files.iter().enumerate() {
        let mut object = scratch.0.join(format!("{index}.o"));
        match options.language(file) {
            Some(Language::Cuda) => eprint!("{}", compiler.compile(file, &object)?.warnings),
            Some(Language::Host) => eprint!("{}", compiler.compile_host(file, &object)?),
            _ => object = std::path::absolute(file)?,
        }
        objects.push(object);
    }
    let library = scratch.0.join("program.so");
    compiler.link(&objects, &library)?;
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
    if options.check {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("CUDA_SIM_CHECK", "1") };
    }
    let main = load(&options).unwrap_or_else(|problem| {
        eprintln!("cuda-sim: {problem}");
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
