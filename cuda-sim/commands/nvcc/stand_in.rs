//! A folder that is laid out like a toolkit, and in whose `lib` NVIDIA's library names lead to the simulator.
//!
//! That comes first on every link's search path. It lasts, because CMake notes it once and then links without nvcc.

use cuda_sim_compile::{Compiler, NVIDIA_LIBRARIES};
use cuda_toolkit::Toolkit;
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

/// Returns the folder, after making it or bringing it up to date.
pub fn folder(compiler: &Compiler, toolkit: &Toolkit) -> Result<PathBuf, Box<dyn Error>> {
    let command = env::current_exe()?;
    let runtime = command.with_file_name("cuda-sim-runtime");
    let built = fs::metadata(&runtime).and_then(|file| file.modified()).map_err(|error| {
        format!("cannot read {}: {error}. `cargo install` puts it beside this command", runtime.display())
    })?;
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let mut hasher = DefaultHasher::new();
    (&runtime, &toolkit.lib).hash(&mut hasher);
    let cache = cache.ok_or("set HOME or XDG_CACHE_HOME, for a folder of libraries to link with")?;
    let folder = cache.join(format!("cuda-safe/nvcc-{:016x}", hasher.finish()));

    let stamp = format!("{built:?} {:?}", fs::metadata(&toolkit.lib).and_then(|folder| folder.modified()).ok());
    if fs::read_to_string(folder.join("stamp")).is_ok_and(|old| old == stamp) {
        return Ok(folder);
    }
    let unwritable = |error| format!("cannot write in {} (set XDG_CACHE_HOME): {error}", folder.display());
    ["bin", "lib"].iter().try_for_each(|name| fs::create_dir_all(folder.join(name))).map_err(unwritable)?;
    // Other links may be reading the folder, so each file appears whole.
    let draft = folder.join(format!("draft-{}", process::id()));
    let publish = |name: &str| fs::rename(&draft, folder.join(name)).map_err(unwritable);
    let write = |name: &str, text: &str| fs::write(&draft, text).map_err(unwritable).and_then(|()| publish(name));
    let nvvm = toolkit.root.join("nvvm");
    let links = [("bin/nvcc", &*command), ("include", &toolkit.include), ("lib64", "lib".as_ref()), ("nvvm", &nvvm)];
    for (name, target) in links {
        symlink(target, &draft).map_err(unwritable).and_then(|()| publish(name))?;
    }
    write("lib/libcudadevrt.a", "!<arch>\n")?;
    for library in NVIDIA_LIBRARIES {
        let mut inputs = quoted(&runtime)?;
        if compiler.compile_stubs(&toolkit.lib, library, &runtime, &draft)? {
            publish(&format!("{library}-stubs.o"))?;
            inputs += &quoted(&folder.join(format!("{library}-stubs.o")))?;
        }
        // The linker reads a library that is text as a script.
        for name in [format!("lib/lib{library}.so"), format!("lib/lib{library}_static.a")] {
            write(&name, &format!("INPUT({inputs} -lm)\n"))?;
        }
    }
    write("stamp", &stamp)?;
    Ok(folder)
}

fn quoted(path: &Path) -> Result<String, String> {
    let text = path.to_str().filter(|text| !text.contains('"'));
    Ok(format!(" \"{}\"", text.ok_or(format!("the linker cannot name {path:?}: it must be Unicode, with no quote"))?))
}
