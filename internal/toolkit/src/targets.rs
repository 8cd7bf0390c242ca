//! The GPU architectures that kernels are compiled for.

use std::collections::BTreeSet;
use std::fmt;

use crate::install::output_of;
use crate::{Error, Search, Toolkit};

/// From Pascal to Blackwell. Machine code also runs on later GPUs of the same major version.
const COMMON: [u32; 9] = [60, 70, 75, 80, 86, 89, 90, 100, 120];
/// The GPUs of Jetson boards, from TX2 to Thor. They are on ARM machines only, and run no other GPU's machine code.
const JETSON: [u32; 5] = [62, 72, 87, 101, 110];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    ptx: bool,
    number: u32,
    /// `a` for the features of one architecture, `f` for those of its family.
    suffix: &'static str,
}

/// A set of machine codes and PTX versions. It displays as `sm_80,sm_90,compute_90`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Targets(BTreeSet<Target>);

impl Targets {
    /// Reads a list in the notation of CMake's `CUDAARCHS`, or of nvcc, or as `9.0`. A bare number asks for machine
    /// code and PTX; `sm_90` and `90-real` for machine code; `compute_90` and `90-virtual` for PTX.
    ///
    /// # Errors
    ///
    /// The list is empty, or an entry is no architecture.
    pub fn parse(list: &str) -> Result<Self, Error> {
        let mut targets = BTreeSet::new();
        for word in list.split([';', ',', ' ']).filter(|word| !word.is_empty()) {
            targets.extend(entry(&word.to_ascii_lowercase()).ok_or_else(|| misspelt(word))?);
        }
        if targets.is_empty() { Err(misspelt(list)) } else { Ok(Self(targets)) }
    }

    /// The flags that make nvcc compile for these targets.
    pub fn nvcc_flags(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|target| format!("-gencode=arch=compute_{}{},code={target}", target.number, target.suffix))
    }

    /// Their compute capabilities, such as 90, oldest first.
    pub fn capabilities(&self) -> Vec<u32> {
        self.0.iter().map(|target| target.number).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Machine code for each of `numbers`, and PTX for the newest, which later GPUs compile when they load it.
    fn covering(numbers: impl IntoIterator<Item = u32>) -> Self {
        let mut targets: BTreeSet<_> =
            numbers.into_iter().map(|number| Target { ptx: false, number, suffix: "" }).collect();
        targets.extend(targets.last().cloned().map(|newest| Target { ptx: true, ..newest }));
        Self(targets)
    }

    fn check(&self, toolkit: &Toolkit, known: &BTreeSet<u32>) -> Result<(), Error> {
        let Some(target) = self.0.iter().find(|target| !known.contains(&target.number)) else { return Ok(()) };
        let fix = match target.number {
            50..=72 if toolkit.version.major > 12 => "For Maxwell, Pascal and Volta GPUs, use CUDA 12",
            number if Some(&number) > known.last() => {
                "Use a newer toolkit, or an older target, whose PTX newer GPUs run"
            }
            _ => "`nvidia-smi --query-gpu=compute_cap --format=csv` shows a GPU's own",
        };
        let known: Vec<_> = known.iter().map(u32::to_string).collect();
        let (version, known) = (toolkit.version, known.join(", "));
        Err(Error(format!("CUDA {version} cannot compile for {target}: it supports {known}. {fix}.")))
    }
}

fn entry(word: &str) -> Option<Vec<Target>> {
    let real = word.strip_prefix("sm_").or_else(|| word.strip_suffix("-real"));
    let ptx = word.strip_prefix("compute_").or_else(|| word.strip_suffix("-virtual"));
    let name = real.or(ptx).unwrap_or_else(|| word.strip_suffix("+ptx").unwrap_or(word));
    let suffix = ["a", "f"].into_iter().find(|suffix| name.ends_with(suffix)).unwrap_or("");
    let digits = match name.strip_suffix(suffix)?.split_once('.') {
        Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
        _ => name.strip_suffix(suffix)?.to_owned(),
    };
    let number = digits.parse().ok().filter(|number| *number >= 10 && !digits.starts_with('+'))?;
    let kinds = [ptx.is_none().then_some(false), real.is_none().then_some(true)];
    Some(kinds.into_iter().flatten().map(|ptx| Target { ptx, number, suffix }).collect())
}

fn misspelt(word: &str) -> Error {
    Error(format!(
        "`{word}` is not a GPU architecture. Write one like 90, 9.0, sm_90, 90a or 80-real, a list like `80;90`, \
         or one of native, all and all-major."
    ))
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}{}", if self.ptx { "compute" } else { "sm" }, self.number, self.suffix)
    }
}

impl fmt::Display for Targets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Target::to_string).collect::<Vec<_>>().join(","))
    }
}

impl Search {
    /// The targets that `CUDAARCHS` or `CUDA_COMPUTE_CAP` ask for, or else the GPUs from Pascal on that `toolkit` supports.
    pub(crate) fn targets(&mut self, toolkit: &Toolkit) -> Result<Targets, Error> {
        let listed = output_of(&toolkit.nvcc, &["--list-gpu-code"]).map_err(Error)?;
        let known: BTreeSet<u32> =
            listed.split_whitespace().filter_map(|code| code.strip_prefix("sm_")?.parse().ok()).collect();
        let is_future_major = |number: u32| number > COMMON[COMMON.len() - 1] && number.is_multiple_of(10);
        let jetson = |number: u32| self.arch() == "aarch64" && JETSON.contains(&number);
        let mut common = Targets::covering(
            known.iter().copied().filter(|&n| COMMON.contains(&n) || jetson(n) || is_future_major(n)),
        );
        // The oldest PTX serves any GPU that falls between the machine codes.
        common.0.extend(common.0.first().cloned().map(|oldest| Target { ptx: true, ..oldest }));
        let asked = ["CUDAARCHS", "CUDA_COMPUTE_CAP"].into_iter().find_map(|name| Some((name, self.text(name)?)));
        let Some((name, list)) = asked else { return Ok(common) };
        let targets = match list.trim() {
            "all" => Ok(Targets::covering(known.iter().copied())),
            "all-major" => {
                Ok(Targets::covering(known.iter().copied().filter(|n| n % 10 == 0 || Some(n) == known.first())))
            }
            "native" => Ok(native(toolkit).unwrap_or_else(|| {
                self.warnings.push(format!("{name} is `native`, but no GPU is visible here: compiling for {common}"));
                common
            })),
            list => Targets::parse(list),
        };
        let checked = targets.and_then(|targets| targets.check(toolkit, &known).map(|()| targets));
        checked.map_err(|why| Error(format!("{name} is `{list}`, but {why}")))
    }
}

/// The GPUs of this machine.
fn native(toolkit: &Toolkit) -> Option<Targets> {
    let list = output_of(&toolkit.nvcc.with_file_name("__nvcc_device_query"), &[])
        .or_else(|_| output_of("nvidia-smi".as_ref(), &["--query-gpu=compute_cap", "--format=csv,noheader"]));
    Targets::parse(&list.ok()?.replace('\n', " ")).ok()
}
