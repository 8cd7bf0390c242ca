//! Turns a build into a static library, and tells Cargo and the `kernels!` macro of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use cuda_bridge::{Fingerprint, diagnose};

use crate::cache::{self, Record};
use crate::compiler::Compiler;
use crate::context::{self, Context};
use crate::directives::Model;
use crate::guard::Plan;
use crate::headers::SearchPath;
use crate::host::Host;
use crate::isolate::{self, Object};
use crate::unit::{self, Unit};
use crate::{Build, Error, Result, jobs, parameters, scan};

/// The compiler of each kind of file that a build has: CUDA, or one with directives.
type Compilers = BTreeMap<Option<Model>, Compiler>;

pub(crate) fn make(build: &Build) -> Result<()> {
    let context = Context::read()?;
    let library = unique_name(&context);
    let folder = context.folder(&library);
    fs::create_dir_all(&folder).map_err(Error::file(&folder))?;
    let units = unit::gather(build, scan::blocks(&context, &build.bridges)?, &context, &library, &folder)?;
    let mut links = vec![format!("static={library}")];
    // With nothing compiled, what was to be guarded counts as that.
    let mut guarded: Vec<_> = units.iter().flat_map(|unit| &unit.plan).flat_map(Plan::fingerprints).collect();

    if context::variable("DOCS_RS").is_some() {
        // Nothing is compiled for documentation, and rustc looks for a `dylib` only when it links.
        links[0] = format!("dylib={library}");
    } else if !units.is_empty() {
        let models: BTreeSet<_> = units.iter().map(|unit| unit.model).collect();
        let compilers = models.into_iter().map(|model| Ok((model, Compiler::new(model, build, &context, &folder)?)));
        let compilers: Compilers = compilers.collect::<Result<_>>()?;
        let records = compile(&context, &compilers, &units)?;
        guarded = records.iter().flat_map(|record| record.guarded.clone()).collect();
        let objects = objects(&context, &compilers, &units, &records, &library)?;
        let mut archiver = cc::Build::new();
        archiver.objects(objects).out_dir(&folder).cargo_metadata(false).cargo_warnings(false);
        archiver.try_compile(&library).map_err(|error| Error(format!("cannot archive the kernels: {error}")))?;
        for compiler in compilers.values() {
            links.extend(if let Compiler::Offload(offload) = compiler {
                offload.runtimes()?
            } else {
                openmp(compiler.host())
            });
        }
        links.push(format!("dylib={}", context::variable("CXXSTDLIB").as_deref().unwrap_or("stdc++")));
        println!("cargo::rustc-link-search=native={}", folder.display());
        links.iter().for_each(|link| println!("cargo::rustc-link-lib={link}"));
    }
    announce(&context, &units, &guarded, &links.join(","))
}

/// A name that no other build has, in this package or in any other of the same program.
fn unique_name(context: &Context) -> String {
    static BUILDS: AtomicUsize = AtomicUsize::new(0);
    // Cargo names the folder above OUT_DIR after the package's identity.
    let identity = context.out.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let package = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"].map(|name| env::var(name).unwrap_or_default()).join(" ");
    let digest = cuda_bridge::digest(format!("{package} {identity}")) >> 16;
    format!("kernels_{digest:012x}_{}", BUILDS.fetch_add(1, Ordering::Relaxed))
}

fn compile(context: &Context, compilers: &Compilers, units: &[Unit]) -> Result<Vec<Record>> {
    let shorten = |text: &str| text.replace(&format!("{}/", context.package.display()), "");
    // Any file of the build may define a launcher that another declares.
    let has_launchers = units.iter().flat_map(|unit| &unit.glue.declarations).any(|declared| declared.is_host);
    let (records, errors): (Vec<_>, Vec<_>) =
        jobs::map(units, |unit| unit.compile(&compilers[&unit.model], has_launchers))
            .into_iter()
            .partition(Result::is_ok);
    if !errors.is_empty() {
        let messages: Vec<_> = errors.into_iter().filter_map(Result::err).map(|error| shorten(&error.0)).collect();
        return Err(Error(messages.join("\n\nerror: ")));
    }
    let records: Vec<Record> = records.into_iter().flatten().collect();
    check_parameter_names(units, &records)?;
    let watched = units.iter().zip(&records).flat_map(|(unit, record)| unit.search.watched(&record.inputs, context));
    watched.collect::<BTreeSet<_>>().into_iter().for_each(|path| context.watch(path));
    records.iter().for_each(|record| cuda_toolkit::warn(&shorten(&diagnose::distinct(&record.warnings))));
    Ok(records)
}

fn objects(
    context: &Context,
    compilers: &Compilers,
    units: &[Unit],
    records: &[Record],
    library: &str,
) -> Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for (model, compiler) in compilers {
        let own = units.iter().zip(records).filter(|(unit, _)| unit.model == *model);
        let object = |(unit, record): (&Unit, &Record)| Object {
            path: unit.object.clone(),
            device_symbols: record.device_symbols.clone(),
        };
        all.extend(link_device_code(compiler, *model, own.map(object).collect(), &context.folder(library))?);
    }
    isolate::rename(&all, library, compilers[&units[0].model].host())
}

/// Gives back one compiler's objects, after the link that their device code needs, if any.
fn link_device_code(
    compiler: &Compiler,
    model: Option<Model>,
    mut objects: Vec<Object>,
    folder: &Path,
) -> Result<Vec<Object>> {
    let inputs: Vec<_> = objects.iter().map(|object| object.path.clone()).collect();
    let path = folder.join(format!("{}_link.o", model.map_or("device", Model::name)));
    let link = |link: &dyn Fn() -> Result<Record>| {
        let record =
            cache::reuse_or(&path, &format!("{}{inputs:?}", compiler.cache_key()), &SearchPath::default(), link)?;
        cuda_toolkit::warn(&record.warnings);
        Ok::<_, Error>(Object { path: path.clone(), device_symbols: Vec::new() })
    };
    match compiler {
        Compiler::Nvcc(nvcc) if nvcc.needs_device_link() => {
            objects.push(link(&|| nvcc.device_link(&inputs, &path))?);
            // libcudadevrt registers itself with the device link that it was part of, so each library needs its own copy.
            objects.extend(isolate::unpack(&nvcc.device_runtime(), folder, &nvcc.host)?);
        }
        Compiler::Offload(offload) if offload.makes_code_at_link() => {
            objects = vec![link(&|| offload.link(&inputs, &path))?]
        }
        _ => {}
    }
    Ok(objects)
}

fn check_parameter_names(units: &[Unit], records: &[Record]) -> Result<()> {
    let mut mistakes = Vec::new();
    for (unit, own) in units.iter().zip(records) {
        mistakes
            .extend(unit.glue.declarations.iter().filter_map(|it| parameters::mistake(it, &unit.name, own, records)));
    }
    mistakes.dedup();
    if mistakes.is_empty() { Ok(()) } else { Err(Error(mistakes.join("\n\nerror: "))) }
}

/// OpenMP's library, if the host code of CUDA files needs it.
fn openmp(host: &Host) -> Vec<String> {
    if !host.flags.iter().any(|flag| flag == "-fopenmp") {
        return Vec::new();
    }
    // rustc links with `cc`, which does not know where clang keeps its libraries.
    if let Some(folder) = host.clang_libraries() {
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
    vec![format!("dylib={}", if host.is_clang() { "omp" } else { "gomp" })]
}

/// Tells the macro which declarations were checked, which of them are guarded, and what each links to.
fn announce(context: &Context, units: &[Unit], guarded: &[String], links: &str) -> Result<()> {
    static ANNOUNCED: Mutex<BTreeSet<Fingerprint>> = Mutex::new(BTreeSet::new());
    let mut announced = ANNOUNCED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    // A `safe fn` that is also guarded is in two units, of which the guarded one comes last.
    let all: BTreeMap<_, _> =
        units.iter().flat_map(|unit| unit.glue.addresses.keys().map(move |it| (*it, unit))).collect();
    for (fingerprint, unit) in all {
        if !announced.insert(fingerprint) {
            return Err(Error(format!(
                "two builds declare the same item of {}: bridge each Rust file once",
                unit.name
            )));
        }
        let plan = unit.plan.as_ref().filter(|_| guarded.contains(&fingerprint.to_string()));
        let guard = plan.map(|plan| format!("guard={},", if context.toolkit.is_some() { &plan.prefix } else { "" }));
        println!("cargo::rustc-env={}={}{links}", fingerprint.variable(), guard.unwrap_or_default());
    }
    Ok(())
}
