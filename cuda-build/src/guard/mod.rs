//! Guarded kernels: which a file has, and the rewriting of its PTX.
//!
//! With a toolkit, a file's guarded kernels are a unit of their own. nvcc proves the declarations as for any unit, but only
//! its PTX is kept. The unit's object is the rewritten code and a [stub](stub) that registers it, so it has none of the
//! file's host code. The simulator's source front end has no PTX, and guards a kernel as it runs.

pub(crate) mod stub;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cuda_bridge::{Block, Fingerprint, Kernel, PROBE, Pointer};
use cuda_guard::{Refusal, Rewriter};

use crate::context::{self, Context};
use crate::parameters::Names;
use crate::scan::Declared;
use crate::{Error, Result, cache};

const VOUCH: &str = "To vouch for it yourself, declare it a `safe fn` in an `unsafe extern \"CUDA\"` block.";

/// Whether `CUDA_SAFE_GUARD` asks for every `safe fn` to be guarded.
pub(crate) fn is_for_all() -> Result<bool> {
    match context::variable("CUDA_SAFE_GUARD").as_deref() {
        None | Some("0") => Ok(false),
        Some("1") => Ok(true),
        Some(other) => {
            Err(Error(format!("CUDA_SAFE_GUARD is {other:?}. Set it to 1 to guard every `safe fn`, or to 0")))
        }
    }
}

/// The line that lists a `safe fn` which `CUDA_SAFE_GUARD` leaves as it is.
pub(crate) fn unguarded(subject: &str, why: &str) -> String {
    format!("{subject} is not guarded: {why}")
}

pub(crate) fn subject(declared: &Declared, kernel: &Kernel) -> String {
    format!("{}:{}: `{}`", declared.file, kernel.item.ident.span().start().line, kernel.item.ident)
}

/// What to guard in one file.
pub(crate) struct Plan {
    /// What the getters of the rewritten code are named after.
    pub prefix: String,
    groups: Vec<Group>,
    package: PathBuf,
}

/// Items that are guarded together or not at all: a kernel's instances, or a whole block if it has variables, since
/// rewritten code has its own copy of those.
struct Group {
    /// Whether a refusal stops the build. Otherwise `CUDA_SAFE_GUARD` asked for it.
    is_required: bool,
    instances: Vec<Instance>,
    variables: Vec<Variable>,
}

struct Instance {
    subject: String,
    fingerprint: Fingerprint,
    pointers: Vec<Pointer>,
}

#[derive(Debug)]
struct Variable {
    fingerprint: Fingerprint,
    bytes: usize,
    is_mutable: bool,
}

/// What was rewritten. An item with no symbol is one that the simulator leaves out.
#[derive(Default)]
pub(crate) struct Rewritten {
    /// Each kernel's symbol, and its table of sites.
    kernels: BTreeMap<Fingerprint, (Option<String>, String)>,
    /// Each variable's symbol, and its size.
    variables: BTreeMap<Fingerprint, (Option<String>, usize)>,
    /// The `safe fn`s that could not be guarded, each on a line.
    pub left_out: String,
}

impl Rewritten {
    pub fn fingerprints(&self) -> Vec<String> {
        self.kernels.keys().chain(self.variables.keys()).map(Fingerprint::to_string).collect()
    }
}

/// Why `CUDA_SAFE_GUARD` cannot guard a `safe fn`, as far as its block's declarations tell.
pub(crate) fn why_not(block: &Block, kernel: &Kernel) -> Option<String> {
    let shares = |other: &Kernel| {
        let is_unguarded = !block.variables.is_empty() && (!other.safe || other.why_unguardable().is_some());
        is_unguarded.then(|| shares_variables(&format!("`{}`", other.item.ident)))
    };
    let of_variables = || block.variables.iter().find_map(cuda_bridge::Variable::why_unguardable);
    kernel.why_unguardable().or_else(of_variables).or_else(|| block.kernels.iter().find_map(shares))
}

fn shares_variables(other: &str) -> String {
    format!("it shares variables with {other}, which is not guarded")
}

impl Plan {
    /// Guards all of a guarded block, and those `safe fn`s of another whose declarations allow it.
    pub fn new(blocks: &[&Declared], library: &str, context: &Context) -> Self {
        let mut groups = Vec::new();
        for &declared in blocks {
            let block = &declared.block;
            let instances = |kernel: &Kernel| {
                let instance = |it: &cuda_bridge::Instance| Instance {
                    subject: subject(declared, kernel),
                    fingerprint: Fingerprint::of_kernel(block, kernel, it),
                    pointers: it.pointers(),
                };
                kernel.instances.iter().map(instance).collect::<Vec<_>>()
            };
            let variable = |it: &cuda_bridge::Variable| Variable {
                fingerprint: Fingerprint::of_variable(block, &it.item, &it.ty),
                bytes: it.ty.size(),
                is_mutable: it.mutable,
            };
            let group = |instances| Group {
                is_required: block.is_guarded,
                instances,
                variables: block.variables.iter().map(variable).collect(),
            };
            let kernels = block.kernels.iter().filter(|it| it.safe && why_not(block, it).is_none()).map(instances);
            if block.variables.is_empty() {
                groups.extend(kernels.map(group));
            } else {
                groups.extend(
                    Some(group(kernels.flatten().collect())).filter(|it| it.is_required || !it.instances.is_empty()),
                );
            }
        }
        Self { prefix: format!("{library}_guarded"), groups, package: context.package.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Text that changes when the same PTX would be rewritten differently. Rust's line numbers count only where they can end
    /// up in a saved warning. The guard's rules are in the build script, so they change only when it does.
    pub fn cache_key(&self) -> String {
        let group = |it: &Group| {
            let subjects: Vec<_> = it.instances.iter().filter(|_| !it.is_required).map(|it| &it.subject).collect();
            format!("{subjects:?}{:?}", it.variables)
        };
        let (script, groups) =
            (env::current_exe().map(|script| cache::identity(&script)).ok(), self.groups.iter().map(group));
        format!("{script:?}{:?}{}", self.fingerprints(), String::from_iter(groups))
    }

    /// The fingerprints of all its items.
    pub fn fingerprints(&self) -> Vec<String> {
        let of = |group: &Group| {
            let kernels = group.instances.iter().map(|it| it.fingerprint);
            kernels.chain(group.variables.iter().map(|it| it.fingerprint)).map(|it| it.to_string()).collect::<Vec<_>>()
        };
        self.groups.iter().flat_map(of).collect()
    }

    /// Rewrites `files` in place. They hold the PTX of one source for each architecture, whose probes are in `names`.
    /// `include` is the toolkit's folder of headers.
    pub fn rewrite(&self, files: &[PathBuf], names: &Names, include: &Path) -> Result<Rewritten> {
        let include = include.canonicalize().unwrap_or(include.to_owned());
        let is_library = |path: &str| {
            Path::new(path)
                .canonicalize()
                .is_ok_and(|path| path.starts_with(&include) || path.starts_with("/usr/include"))
        };
        let read = |file: &PathBuf| {
            fs::read(file).map(|text| String::from_utf8_lossy(&text).into_owned()).map_err(Error::file(file))
        };
        let texts = files.iter().map(read).collect::<Result<Vec<_>>>()?;
        let parse = |text: &String| Rewriter::new(text, is_library);
        let (mut modules, mut all, mut errors) =
            (texts.iter().map(parse).collect::<std::result::Result<Vec<_>, _>>(), Rewritten::default(), Vec::new());
        // Two declarations can name one kernel, which is rewritten once.
        let mut done: Vec<(cuda_guard::Kernel, std::result::Result<String, Refusal>)> = Vec::new();
        let symbol = |fingerprint: Fingerprint| names.get(&format!("{PROBE}{fingerprint}"))?.first().cloned();
        for group in &self.groups {
            let variable = |it: &Variable| {
                Some(cuda_guard::Variable { symbol: symbol(it.fingerprint)?, is_mutable: it.is_mutable })
            };
            let variables: Vec<_> = group.variables.iter().filter_map(variable).collect();
            let mut sites_of = |instance: &Instance| {
                let Some(entry) = symbol(instance.fingerprint) else { return Ok(String::new()) };
                let kernel = cuda_guard::Kernel {
                    entry,
                    slices: instance.pointers.iter().map(slice).collect(),
                    variables: variables.clone(),
                };
                if let Some((_, outcome)) = done.iter().find(|(other, _)| *other == kernel) {
                    return outcome.clone();
                }
                let mut sites = String::new();
                let modules = modules.as_mut().map_err(|refusal| refusal.clone())?;
                let outcome =
                    modules.iter_mut().try_for_each(|module| module.guard(&kernel, &mut sites)).map(|()| sites);
                done.push((kernel, outcome.clone()));
                outcome
            };
            let outcomes: Vec<_> = group.instances.iter().map(|instance| (instance, sites_of(instance))).collect();
            let Some(refused) = outcomes.iter().find(|(_, outcome)| outcome.is_err()).map(|(it, _)| &it.subject) else {
                for (instance, sites) in outcomes {
                    let sites = sites.unwrap_or_default().replace(&format!("\t{}/", self.package.display()), "\t");
                    all.kernels.insert(instance.fingerprint, (symbol(instance.fingerprint), sites));
                }
                all.variables
                    .extend(group.variables.iter().map(|it| (it.fingerprint, (symbol(it.fingerprint), it.bytes))));
                continue;
            };
            for same in outcomes.chunk_by(|one, next| one.0.subject == next.0.subject) {
                let (subject, refusal) =
                    (&same[0].0.subject, same.iter().find_map(|(_, outcome)| outcome.as_ref().err()));
                if group.is_required {
                    errors.extend(refusal.map(|why| format!("{subject} cannot be guarded: {why}\n  {VOUCH}")));
                } else {
                    let why = refusal.map_or_else(|| shares_variables(refused), Refusal::to_string);
                    all.left_out += &(unguarded(subject, &why) + "\n");
                }
            }
        }
        if !errors.is_empty() {
            return Err(Error(errors.join("\n\nerror: ")));
        }
        for (file, module) in files.iter().zip(modules.iter().flatten()) {
            fs::write(file, module.to_string()).map_err(Error::file(file))?;
        }
        Ok(all)
    }
}

fn slice(pointer: &Pointer) -> cuda_guard::Slice {
    cuda_guard::Slice { parameter: pointer.parameter, offset: pointer.offset as u64, is_mutable: pointer.is_mutable }
}
