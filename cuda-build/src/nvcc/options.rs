//! The options that the user gives to nvcc, some of which change what else the build must do.

use crate::Build;
use crate::context::variable;

/// An option's short and long name.
pub(super) type Name = [&'static str; 2];

pub(super) const HOST_COMPILER: Name = ["-ccbin", "--compiler-bindir"];
pub(super) const DEBUG: Name = ["-G", "--device-debug"];
pub(super) const KEEP: Name = ["-keep", "--keep"];
pub(super) const KEEP_DIR: Name = ["-keep-dir", "--keep-dir"];
const RELOCATABLE: Name = ["-rdc", "--relocatable-device-code"];
const DEVICE_C: Name = ["-dc", "--device-c"];
const LTO: Name = ["-dlto", "--dlink-time-opt"];
const LTO_ALIAS: Name = ["-lto", "--lto"];
const CODE: Name = ["-gencode", "--generate-code"];
/// What the simulator chooses itself.
const FOR_A_GPU: [Name; 4] = [CODE, DEBUG, ["-arch", "--gpu-architecture"], ["-code", "--gpu-code"]];
/// What a device link must not be given, since it has no source.
const OF_SOURCES: [Name; 2] = [["-x", "--x"], ["-include", "--pre-include"]];

/// The words of `nvcc_flag` and of the variables that nvcc reads by itself, with `-name value` as one entry.
#[derive(Debug)]
pub(super) struct Options {
    given: Vec<Vec<String>>,
    from_environment: Vec<Vec<String>>,
}

impl Options {
    pub fn new(build: &Build) -> Self {
        let group = |words: &[String]| words.chunk_by(|_, next| !next.starts_with('-')).map(<[_]>::to_vec).collect();
        let variables = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(|name| variable(name).unwrap_or_default());
        let words: Vec<_> = variables.join(" ").split_whitespace().map(String::from).collect();
        Self { given: group(&build.nvcc_flags), from_environment: group(&words) }
    }

    fn all(&self) -> impl Iterator<Item = &Vec<String>> {
        self.from_environment.iter().chain(&self.given)
    }

    /// The value that the option was last given, which is empty if it takes none.
    pub fn get(&self, name: Name) -> Option<&str> {
        self.all().filter_map(|option| value(option, name)).last()
    }

    pub fn sets_optimisation(&self) -> bool {
        self.all().any(|option| option[0].starts_with("-O") || option[0].starts_with("--optimize"))
    }

    /// Whether device code is to be optimised across files when it is linked.
    pub fn optimises_at_link(&self) -> bool {
        self.all().any(|option| is_lto(option) || is_lto_code(option))
    }

    /// Whether the objects will need a device link.
    pub fn separates(&self) -> bool {
        self.get(RELOCATABLE) == Some("true") || self.get(DEVICE_C).is_some() || self.optimises_at_link()
    }

    /// The `nvcc_flag`s for compiling a file, less those that `Nvcc` adds itself.
    pub fn for_compiling(&self, is_simulated: bool) -> impl Iterator<Item = &String> {
        let is_for_gpu = |option: &[String]| FOR_A_GPU.iter().any(|&name| value(option, name).is_some());
        self.given
            .iter()
            .filter(move |option| !(is_added_by_us(option) || is_simulated && is_for_gpu(option)))
            .flatten()
    }

    /// The `nvcc_flag`s for the device link.
    pub fn for_linking(&self) -> impl Iterator<Item = &String> {
        let of_sources = |option: &[String]| OF_SOURCES.iter().any(|&name| value(option, name).is_some());
        let applies =
            move |option: &&Vec<String>| !is_added_by_us(option) && !is_lto_code(option) && !of_sources(option);
        self.given.iter().filter(applies).flatten()
    }
}

fn value(option: &[String], name: Name) -> Option<&str> {
    let (first, value) = option[0].split_once('=').unwrap_or((&option[0], option.get(1).map_or("", String::as_str)));
    name.contains(&first).then_some(value)
}

fn is_added_by_us(option: &[String]) -> bool {
    is_lto(option) || [RELOCATABLE, DEVICE_C, KEEP, KEEP_DIR].iter().any(|&name| value(option, name).is_some())
}

fn is_lto(option: &[String]) -> bool {
    value(option, LTO).or(value(option, LTO_ALIAS)).is_some()
}

fn is_lto_code(option: &[String]) -> bool {
    value(option, CODE).is_some_and(|code| code.contains("lto_"))
}
