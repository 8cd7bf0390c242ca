//! One install of the toolkit: from its nvcc to its headers and library, in each layout that NVIDIA and others ship.

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

const OLDEST: Version = Version { major: 12, minor: 0 };

/// A toolkit's release, such as 12.9.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// The 12 of 12.9.
    pub major: u32,
    /// The 9 of 12.9.
    pub minor: u32,
}

impl Version {
    /// Reads `12.9`.
    pub fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.')?;
        Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? })
    }

    /// Whether `-lineinfo` is safe to pass. With it, the ptxas of 12.0 and 12.1 crashes on a virtual call for sm_90.
    pub fn takes_line_info(self) -> bool {
        self >= Self { major: 12, minor: 2 }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// A complete install, of release 12.0 or later.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Toolkit {
    /// The folder that holds the install.
    pub root: PathBuf,
    /// The compiler to run.
    pub nvcc: PathBuf,
    /// The folder of `cuda_runtime_api.h`.
    pub include: PathBuf,
    /// The folder of the static runtime library.
    pub lib: PathBuf,
    /// The compiler's release.
    pub version: Version,
}

impl Toolkit {
    /// Completes the install that `nvcc` belongs to, for the Rust target `arch`. The error says what it lacks.
    pub(crate) fn from_nvcc(nvcc: &Path, arch: &str) -> Result<Self, String> {
        // nvcc looks for its parts beside the name it was run by, so a link has to be followed. A link to a program of
        // another name, such as ccache, works only by the link's name.
        let real = fs::canonicalize(nvcc).ok().filter(|real| real.ends_with("nvcc"));
        let nvcc = real.unwrap_or_else(|| nvcc.to_owned());
        let version = release(&nvcc)?;
        if version < OLDEST {
            return Err(format!("CUDA {version} is too old: the minimum is CUDA {OLDEST}"));
        }
        let homes = [Some(nvcc.clone()), wrapped(&nvcc)];
        let roots: Vec<_> = homes.iter().rev().flatten().flat_map(|nvcc| roots(nvcc, version)).collect();
        let mut lack = format!("CUDA {version} has no cuda_runtime_api.h: install the runtime's development package");
        for root in roots {
            for base in bases(&root, arch) {
                let include = base.join("include");
                let Some(headers) = header_version(&include) else { continue };
                if headers.major != version.major {
                    lack = format!("nvcc is of CUDA {version}, but {} is of CUDA {headers}", include.display());
                } else if let Some(lib) = library_folder(&base, arch) {
                    match processor_of(&lib.join("libcudart_static.a")) {
                        Some(other) if other != arch => {
                            lack = format!(
                                "the runtime of CUDA {version} in {} is for {other}, and the target is {arch}: to \
                                 cross-compile, install the target's runtime under `targets/` (NVIDIA's `cuda-cross-*` packages)",
                                lib.display()
                            );
                        }
                        _ => return Ok(Self { root, nvcc, include, lib, version }),
                    }
                } else {
                    lack = format!("CUDA {version} has no libcudart_static.a: install the static runtime's package");
                }
            }
        }
        Err(lack)
    }
}

/// Runs `program`, for its standard output.
pub(crate) fn output_of(program: &Path, args: &[&str]) -> Result<String, String> {
    let command = || format!("`{} {}`", program.display(), args.join(" "));
    let output = Command::new(program).args(args).output().map_err(|e| format!("{} does not start: {e}", command()))?;
    if !output.status.success() {
        return Err(format!("{} failed: {}", command(), String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn release(nvcc: &Path) -> Result<Version, String> {
    let text = output_of(nvcc, &["--version"])?;
    let release = text.split_once("release ").and_then(|(_, rest)| Version::parse(rest.split(',').next()?.trim()));
    release.ok_or_else(|| format!("{} is not nvcc: its --version names no CUDA release", nvcc.display()))
}

/// The real nvcc behind a wrapper, as it reports itself.
fn wrapped(nvcc: &Path) -> Option<PathBuf> {
    if nvcc.with_file_name("nvcc.profile").exists() {
        return None;
    }
    let output = Command::new(nvcc).args(["--dryrun", "-E", "probe.cu"]).output().ok()?;
    let plan = String::from_utf8_lossy(&output.stderr);
    let here = plan.lines().find_map(|line| line.strip_prefix("#$ _HERE_="))?;
    fs::canonicalize(Path::new(here.trim()).join("nvcc")).ok()
}

/// The folders that may be the top of the install whose compiler is `nvcc`.
fn roots(nvcc: &Path, version: Version) -> Vec<PathBuf> {
    let Some(root) = nvcc.ancestors().nth(2) else { return Vec::new() };
    let mut roots = vec![root.to_owned()];
    if root.ends_with("compilers") {
        // The HPC SDK keeps each CUDA release beside its own compilers.
        roots.push(root.with_file_name("cuda").join(version.to_string()));
    }
    if root.ends_with("lib/nvidia-cuda-toolkit") {
        // Debian spreads the toolkit over /usr.
        roots.extend(root.ancestors().nth(2).map(Path::to_owned));
    }
    roots
}

/// The folders of `root` that may hold `include` and `lib`, the one for `arch` first. The host's comes last, so that a
/// cross build learns that the runtime is for another processor.
fn bases(root: &Path, arch: &str) -> Vec<PathBuf> {
    let targets = |arch| {
        let names = match arch {
            "aarch64" => vec!["sbsa", "aarch64"],
            "powerpc64" => vec!["ppc64le"],
            other => vec![other],
        };
        names.into_iter().map(|name| root.join(format!("targets/{name}-linux")))
    };
    let host = std::env::consts::ARCH;
    targets(arch).chain([root.to_owned()]).chain(targets(host).filter(|_| host != arch)).collect()
}

fn library_folder(base: &Path, arch: &str) -> Option<PathBuf> {
    let folders = ["lib64", "lib", &format!("lib/{arch}-linux-gnu")].map(|lib| base.join(lib));
    folders.into_iter().find(|lib| lib.join("libcudart_static.a").is_file())
}

/// The processor that a static library's first object is for, as Rust names it, if it is ELF for one that CUDA supports.
fn processor_of(library: &Path) -> Option<&'static str> {
    // Only the archive's index comes before the first object.
    let mut start = Vec::new();
    File::open(library).ok()?.take(1 << 20).read_to_end(&mut start).ok()?;
    let header = start.windows(20).find(|bytes| bytes.starts_with(b"\x7fELF"))?;
    match u16::from_le_bytes([header[18], header[19]]) {
        21 => Some("powerpc64"),
        62 => Some("x86_64"),
        183 => Some("aarch64"),
        _ => None,
    }
}

fn header_version(include: &Path) -> Option<Version> {
    let header = fs::read(include.join("cuda_runtime_api.h")).ok()?;
    let number: u32 = String::from_utf8_lossy(&header).lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == "#define" && words.next()? == "CUDART_VERSION").then(|| words.next()?.parse().ok())?
    })?;
    Some(Version { major: number / 1000, minor: number % 1000 / 10 })
}
