//! Compiles CUDA C++ or PTX into a shared object and loads it, for `cuda-safe`'s modules. It can change in any release.

use super::registration::{self, Module};
use cuda_sim_compile::{Compiler, MODULE_GETTER, Scratch};
use std::ffi::{CStr, CString, c_int, c_void};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

pub use super::registration::Item;

/// Each function that compiled kernels call, with its address. The build script lists them.
fn hooks() -> Vec<(&'static str, usize)> {
    macro_rules! hooks {
        ($($name:ident)*) => {{
            unsafe extern "C" { $(fn $name();)* }
            vec![$((stringify!($name), $name as *const () as usize)),*]
        }};
    }
    include!(concat!(env!("OUT_DIR"), "/hooks.rs"))
}

/// Compiles the first of `files`, which are pairs of a relative path and a text, and may include each other. Only the
/// symbols in `exports` are visible. Returns the shared object and the compiler's warnings.
///
/// # Errors
/// The compiler's words, if it refuses the text.
pub fn compile(files: &[(&str, &str)], flags: &[&str], exports: &[&str]) -> Result<(Vec<u8>, String), String> {
    let scratch = Scratch::new()?;
    let (sources, object, library) =
        (scratch.0.join("sources"), scratch.0.join("module.o"), scratch.0.join("module.so"));
    let build = || -> Result<_, Box<dyn std::error::Error>> {
        for (name, text) in files {
            let path = sources.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&sources))?;
            // The checker's reports then name the file as the program does.
            fs::write(path, format!("#line 1 \"{name}\"\n{text}"))?;
        }
        let mut compiler = Compiler::new(&scratch.0);
        compiler.flag("-I").flag(&sources);
        flags.iter().for_each(|flag| _ = compiler.flag(flag));
        let warnings = compiler.compile(&sources.join(files[0].0), &object)?.warnings;
        // Two modules would otherwise share the static variables of their templates and inline functions.
        let visible = scratch.0.join("exports");
        fs::write(
            &visible,
            format!(
                "{{ global: cuda_sim_none; {} local: *; }};",
                exports.iter().map(|name| format!("{name}; ")).collect::<String>()
            ),
        )?;
        compiler.flag("-Xlinker").flag("--version-script").flag("-Xlinker").flag(visible).link(&[object], &library)?;
        Ok((fs::read(&library)?, warnings))
    };
    build().map_err(|error| error.to_string().replace(&format!("{}/", sources.display()), ""))
}

/// Loads what [`compile`] made, and returns the addresses of `exports`. It stays loaded, since reports point into it.
///
/// # Safety
/// `image` came from [`compile`].
///
/// # Errors
/// If it uses a function that a device lacks, or the temporary folder cannot hold a program.
pub unsafe fn load(image: &[u8], exports: &[&str]) -> Result<Vec<*const c_void>, String> {
    let scratch = Scratch::new()?;
    export_hooks(&scratch.0)?;
    let library = scratch.0.join("module.so");
    fs::write(&library, image).map_err(|error| format!("{}: {error}", library.display()))?;
    // SAFETY: the caller's promise.
    let module = unsafe { open(&library, libc::RTLD_LOCAL) }?;
    let find = |name: &&str| {
        // SAFETY: the module is open, and the name is a C string.
        let address = CString::new(*name).ok().map(|name| unsafe { libc::dlsym(module, name.as_ptr()) }.cast_const());
        address.filter(|address| !address.is_null()).ok_or(format!("it lacks `{name}`"))
    };
    exports.iter().map(find).collect()
}

/// Translates a module of PTX into a shared object.
///
/// # Errors
/// If the text is malformed, with its line, or the C++ compiler fails.
pub fn translate(ptx: &str) -> Result<Vec<u8>, String> {
    let scratch = Scratch::new()?;
    let (compiler, object, library) =
        (Compiler::new(&scratch.0), scratch.0.join("module.o"), scratch.0.join("module.so"));
    let built = compiler.compile_module(ptx, &object).and_then(|()| compiler.link(&[object], &library));
    built.map_err(|error| error.to_string())?;
    fs::read(&library).map_err(|error| format!("{}: {error}", library.display()))
}

/// Loads what [`translate`] made, and returns its kernels and its variables.
///
/// # Safety
/// `image` came from [`translate`].
///
/// # Errors
/// If the temporary folder cannot hold a program.
pub unsafe fn load_translation(image: &[u8]) -> Result<[Vec<Item>; 2], String> {
    // SAFETY: the caller's promise. A translation's getter has this type, and its library stays loaded.
    let getter: extern "C" fn() -> &'static Module = unsafe { std::mem::transmute(load(image, &[MODULE_GETTER])?[0]) };
    Ok(registration::register_alone(getter()))
}

/// A Rust program exports no symbols. So the first load makes a library that has only the hooks' names and addresses.
fn export_hooks(folder: &Path) -> Result<(), String> {
    static IS_DONE: Mutex<bool> = Mutex::new(false);
    let mut is_done = crate::base::lock(&IS_DONE);
    if !*is_done {
        let (mut linker, library) = (Compiler::new(folder), folder.join("hooks.so"));
        hooks().iter().for_each(|(name, address)| _ = linker.flag(format!("-Wl,--defsym={name}={address:#x}")));
        linker.flag("-xc++").flag("/dev/null").link(&[], &library).map_err(|error| error.to_string())?;
        // SAFETY: the library has no code.
        unsafe { open(&library, libc::RTLD_GLOBAL) }?;
        *is_done = true;
    }
    Ok(())
}

/// `dlopen`, with all symbols bound at once.
///
/// # Safety
/// The library's constructors run.
///
/// # Errors
/// The loader's reason.
pub unsafe fn open(library: &Path, scope: c_int) -> Result<*mut c_void, String> {
    let path = CString::new(library.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: the caller's promise. The path is a C string, and `dlerror` gives one after a failure.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | scope);
        if !handle.is_null() {
            return Ok(handle);
        }
        let reason = CStr::from_ptr(libc::dlerror()).to_string_lossy().replace(&format!("{}: ", library.display()), "");
        let advice =
            if reason.contains("failed to map") { ". Set TMPDIR to a folder that is not mounted `noexec`" } else { "" };
        Err(reason + advice)
    }
}
