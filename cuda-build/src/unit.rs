//! One user's file with its generated glue: what the compiler is run on.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use cuda_bridge::{Glue, Origin, diagnose};
use syn::Ident;

use crate::cache::{self, Record};
use crate::compiler::{self, Compiler};
use crate::context::Context;
use crate::directives::Model;
use crate::guard::{self, Plan};
use crate::headers::SearchPath;
use crate::scan::Declared;
use crate::{Build, Error, Result, nvcc};

pub(crate) struct Unit {
    /// The user's file, as the package names it.
    pub name: String,
    /// Its kind of directives, if it is not CUDA.
    pub model: Option<Model>,
    /// Whether it is compiled as C, and so has no glue.
    is_c: bool,
    pub glue: Glue,
    /// Present if it has guarded kernels. With a toolkit, its object then has nothing else.
    pub plan: Option<Plan>,
    pub object: PathBuf,
    pub search: SearchPath,
    /// The text of the file that is compiled, which includes the user's and the glue.
    main: String,
}

/// A unit for each file that `build` names, itself or through these blocks. Their objects go in `folder`.
pub(crate) fn gather(
    build: &Build,
    blocks: Vec<Declared>,
    context: &Context,
    library: &str,
    folder: &Path,
) -> Result<Vec<Unit>> {
    // Paths that differ only in how they reach the folder are one unit. A link to a file is another, since the compiler
    // finds other headers beside it.
    let mut sources: BTreeMap<PathBuf, (PathBuf, Vec<Declared>)> = BTreeMap::new();
    let identify = |path: &Path| {
        require_utf8(path)?;
        let folder = path.parent().unwrap_or(path).canonicalize().map_err(Error::file(path))?;
        Ok::<_, Error>(folder.join(path.file_name().unwrap_or_default()))
    };
    for path in build.files.iter().map(|file| context.locate(file)) {
        sources.entry(identify(&path)?).or_insert((path, Vec::new()));
    }
    let guards_all = guard::is_for_all()?;
    for declared in blocks {
        let Origin::File(source) = &declared.block.origin else {
            list_unguarded(&declared, Some("its text comes at run time").filter(|_| guards_all), false);
            continue;
        };
        let path = context.locate(source.value());
        File::open(&path).map_err(|error| {
            Error(format!(
                "{}:{}: cannot read the source {}: {error}\n  The path is relative to the folder of Cargo.toml.",
                declared.file,
                source.span().start().line,
                path.display()
            ))
        })?;
        sources.entry(identify(&path)?).or_insert((path, Vec::new())).1.push(declared);
    }
    let mut models = BTreeMap::new();
    for (path, model) in &build.directives {
        let file = identify(&context.locate(path))?;
        models.extend([(file.with_extension("h"), *model), (file, *model)]);
    }
    let obstacle = nvcc::separates(build)
        .then_some("its build has separate compilation, and the guard must see all of a kernel's code");
    let mut units = Vec::new();
    for (file, (path, blocks)) in &sources {
        let model = models.get(file).copied();
        model.map_or(Ok(()), |_| check_launchers(path, blocks, context))?;
        check_variables(path, blocks, context)?;
        let (required, others): (Vec<_>, Vec<_>) = blocks.iter().partition(|declared| declared.block.is_guarded);
        if let (Some(Declared { file, .. }), Some(why)) = (required.first(), obstacle) {
            return Err(Error(format!(
                "{file}: the block of {} cannot be guarded: {why}.\n  Bridge it in a `Build` of its own.",
                context.short(path)
            )));
        }
        others.iter().filter(|_| guards_all).for_each(|declared| list_unguarded(declared, obstacle, true));
        let all: Vec<_> = blocks.iter().collect();
        let guarded = if guards_all && obstacle.is_none() { &all } else { &required };
        let plan = Some(Plan::new(guarded, library, context)).filter(|plan| !plan.is_empty());
        let unit = |blocks, plan| Unit::new(build, context, (library, folder), path, blocks, model, plan);
        if context.toolkit.is_none() || plan.is_none() {
            units.push(unit(&all, plan)?);
            continue;
        }
        let is_named =
            build.files.iter().any(|named| identify(&context.locate(named)).is_ok_and(|named| named == *file));
        if is_named || !others.is_empty() {
            units.push(unit(&others, None)?);
        }
        units.push(unit(guarded, plan)?);
    }
    Ok(units)
}

/// Warns of each `safe fn` that `CUDA_SAFE_GUARD` cannot guard because of `obstacle` or, if `asks_each`, its declaration.
fn list_unguarded(declared: &Declared, obstacle: Option<&str>, asks_each: bool) {
    for kernel in declared.block.kernels.iter().filter(|kernel| kernel.safe && !declared.block.is_guarded) {
        if let Some(why) =
            obstacle.map(String::from).or_else(|| guard::why_not(&declared.block, kernel).filter(|_| asks_each))
        {
            cuda_toolkit::warn(&guard::unguarded(&guard::subject(declared, kernel), &why));
        }
    }
}

/// Launches are ordered against the variables of their own block only.
fn check_variables(path: &Path, blocks: &[Declared], context: &Context) -> Result<()> {
    match blocks {
        [first, second, ..] if blocks.iter().any(|declared| !declared.block.variables.is_empty()) => {
            Err(Error(format!(
                "{} has declared variables, and is the source of two blocks, in {} and {}.\n  \
             Declare its kernels and variables in one block, so that each launch waits for writes to those variables.",
                context.short(path),
                first.file,
                second.file
            )))
        }
        _ => Ok(()),
    }
}

/// Refuses declarations that a file with directives cannot define.
fn check_launchers(path: &Path, blocks: &[Declared], context: &Context) -> Result<()> {
    let is_cuda =
        |Declared { block, .. }: &Declared| !block.variables.is_empty() || block.kernels.iter().any(|it| !it.is_host);
    let why = if is_c(path) && !blocks.is_empty() {
        "is C. Put its functions' prototypes in the `.h` beside it, and make that the `#[source]`"
    } else if blocks.iter().any(is_cuda) {
        "has directives, so declare only functions of it, each with `#[host]`"
    } else {
        return Ok(());
    };
    Err(Error(format!("{} {why}.", context.short(path))))
}

fn is_c(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "c")
}

/// [`include`] for a file with directives. A C file's header is what Rust is checked against, so it gets C's linkage, and
/// the C file is checked against it too.
fn include_with_directives(build: &Build, path: &Path) -> Result<String> {
    let (header, c) = (path.with_extension("h"), path.with_extension("c"));
    let name = header.file_name().unwrap_or_default().to_string_lossy();
    let text = include(build, path)?;
    if !header.is_file() || !c.is_file() {
        Ok(text)
    } else if path == header {
        Ok(format!("extern \"C\" {{\n{text}}}\n"))
    } else {
        let own = fs::read(path).map_err(Error::file(path))?;
        let includes_it = |line: &str| line.trim_start().starts_with('#') && line.contains(&*name);
        let has_it = !is_c(path) || String::from_utf8_lossy(&own).lines().any(includes_it);
        Ok(if has_it { text } else { text + &include(build, &header)? })
    }
}

impl Unit {
    fn new(
        build: &Build,
        context: &Context,
        (library, folder): (&str, &Path),
        path: &Path,
        blocks: &[&Declared],
        model: Option<Model>,
        plan: Option<Plan>,
    ) -> Result<Self> {
        let name = context.short(path);
        let simulated = context.backend.is_simulator();
        let left_out = simulated && !blocks.is_empty() && blocks.iter().all(|declared| declared.block.gpu_only);
        let include = if left_out {
            String::new()
        } else if model.is_some() {
            include_with_directives(build, path)?
        } else {
            include(build, path)?
        };
        let stem =
            path.file_stem().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let kind = if plan.is_some() && context.toolkit.is_some() { "guarded_" } else { "" };
        let stem = format!("{kind}{stem}_{:08x}", cuda_bridge::digest(&name) as u32);
        let header = format!("#include \"{stem}.bridge.hpp\"\n");
        // nvcc derives the symbols of anonymous namespaces from a file's first external definition. With none before them
        // it uses its process id, and two builds would differ.
        let anchor = format!("extern char {library}_{stem};\nchar {library}_{stem} = 1;\n");
        let places: Vec<_> = (blocks.iter())
            .map(|declared| move |ident: &Ident| format!("{}:{}: ", declared.file, ident.span().start().line))
            .collect();
        let placed: Vec<_> =
            blocks.iter().zip(&places).map(|(declared, place)| (&declared.block, place as _)).collect();
        let compiler = context.compiler();
        Ok(Self {
            name,
            model,
            is_c: model.is_some() && is_c(path),
            glue: Glue::write(&placed, library, compiler),
            plan,
            object: folder.join(format!("{stem}.o")),
            search: SearchPath {
                roots: path.parent().map(Path::to_owned).into_iter().chain(context.includes(build)).collect(),
            },
            main: format!("{anchor}{header}{include}{header}"),
        })
    }

    pub fn compile(&self, compiler: &Compiler, has_launchers: bool) -> Result<Record> {
        let (source, header) = (
            self.object.with_extension(if self.is_c { "bridge.c" } else { "bridge.cu" }),
            self.object.with_extension("bridge.hpp"),
        );
        write_undated(&source, &self.main)?;
        write_undated(&header, &self.glue.text)?;
        let guard = self.plan.as_ref().map(Plan::cache_key);
        cache::reuse_or(
            &self.object,
            &format!("{}{has_launchers}{}{}{guard:?}", compiler.cache_key(), self.main, self.glue.text),
            &self.search,
            || {
                println!("compiling {}", self.name);
                let compiled = match (compiler, &self.plan) {
                    (Compiler::Nvcc(nvcc), Some(plan)) => nvcc.compile_guarded(&source, &self.object, plan),
                    (_, plan) => compiler
                        .compile(&source, &self.object, has_launchers)
                        .map(|record| Record { guarded: plan.iter().flat_map(Plan::fingerprints).collect(), ..record }),
                };
                let output = compiled.as_ref().map_or_else(|error| &error.0, |record| &record.warnings);
                diagnose::files_named(output).into_iter().try_for_each(require_utf8)?;
                let mut record =
                    compiled.map_err(|Error(output)| {
                        let file = header.file_name().unwrap_or_default().to_string_lossy();
                        let mistakes = diagnose::mistakes(&output, &file, &self.glue.checks);
                        Error(mistakes.unwrap_or_else(|| {
                            format!("cannot compile {}:\n{}", self.name, diagnose::distinct(&output))
                        }))
                    })?;
                // Generated files are no inputs: the key covers their text, and this compilation has just written some of them.
                record.inputs.retain(|input| !source.parent().is_some_and(|generated| input.starts_with(generated)));
                Ok(record)
            },
        )
    }
}

/// Writes a generated file. nvcc's line information holds each file's date, so that must not differ between builds.
fn write_undated(path: &Path, text: &str) -> Result<()> {
    let write =
        |mut file: File| file.write_all(text.as_bytes()).and(file.set_modified(UNIX_EPOCH + Duration::from_secs(1)));
    File::create(path).and_then(write).map_err(Error::file(path))
}

/// Refuses a file in UTF-16 or UTF-32, as Windows editors may save one. A compiler would complain of every line.
fn require_utf8(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)).map_err(Error::file(path))?;
    if start.contains(&0) || start.starts_with(&[0xff, 0xfe]) || start.starts_with(&[0xfe, 0xff]) {
        return Err(Error(format!(
            "{} is in UTF-16 or UTF-32, which C++ compilers cannot read: save it as UTF-8",
            path.display()
        )));
    }
    Ok(())
}

/// The C++ that brings in the user's file, after the macros that cannot go on a command line.
fn include(build: &Build, path: &Path) -> Result<String> {
    let mut text = String::new();
    for (name, value) in &build.defines {
        let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || "_(),.".contains(c));
        if !is_name || value.contains(['\n', '\r']) || value.trim_end().ends_with('\\') {
            return Err(Error(format!(
                "cannot define {name:?} as {value:?}: a macro needs a name, and a value on one line"
            )));
        }
        if !compiler::is_plain(name, value) {
            text += &format!("#define {name} {value}\n");
        }
    }
    match path.to_str().filter(|path| !path.contains(['"', '\n', '\r'])) {
        Some(path) => Ok(text + &format!("#include \"{path}\"\n")),
        None => {
            Err(Error(format!("C++ cannot include {path:?}: its path must be Unicode, with no quote or line break")))
        }
    }
}
