//! Runs nvcc.
//!
//! `cc` makes the command: the host compiler, the target's and the environment's flags, macros and include folders. It is
//! run from here, one file at a time, because `cc` neither returns a compiler's output nor skips an unchanged file.

mod explain;
mod guarded;
mod kept;
mod options;
mod translator;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use cuda_sim_compile::{NVCC_ADVICE, xcompiler};

use self::options::Options;
use self::translator::Translator;
use crate::cache::{self, Record};
use crate::context::{Context, Toolkit, variable};
use crate::directives::refuse_ignored;
use crate::error::run;
use crate::headers::prerequisites;
use crate::host::{self, Host};
use crate::parameters::{Names, dwarf};
use crate::{Build, Error, Result};

/// nvcc with its flags. The `Debug` form is the cache key of its objects.
#[derive(Debug)]
pub(crate) struct Nvcc {
    pub host: Host,
    is_separate: bool,
    /// Present if the objects are for the simulator.
    translator: Option<Translator>,
    toolkit: Toolkit,
    /// Where it runs. Files under this folder are named relative to it.
    directory: PathBuf,
    options: Options,
    /// The flags of both compiling and device linking.
    common: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    /// The flags of compiling alone.
    compiling: Vec<String>,
    /// Makes the cache key change when nvcc is replaced.
    _identity: String,
}

impl Nvcc {
    /// `folder` is where the objects go.
    pub fn new(
        mut cc: cc::Build,
        build: &Build,
        standard: &str,
        toolkit: &Toolkit,
        context: &Context,
        folder: &Path,
    ) -> Result<Self> {
        let options = Options::new(build);
        let cxx = host::command_of(&cc)?;
        // Unless the user names a compiler, nvcc gets no `-ccbin`: it runs g++, or the one that its packager chose.
        let is_default = cxx.path() == Path::new("c++") && !cxx.is_like_clang();
        let flagged = options.get(options::HOST_COMPILER).map(PathBuf::from);
        let named = flagged.clone().or(["NVCC_CCBIN", "CUDAHOSTCXX"].into_iter().find_map(variable).map(PathBuf::from));
        let mut host = Host::new(&match &named {
            Some(folder) if folder.is_dir() => folder.join("g++"),
            Some(program) => program.clone(),
            None => if is_default { Path::new("g++") } else { cxx.path() }.to_owned(),
        })?;

        cc.cuda(true).ccbin(named.is_none() && !is_default);
        cc.flags(named.iter().filter(|_| flagged.is_none()).map(|program| format!("-ccbin={}", program.display())));
        cc.flag(format!("-std={standard}")).flag("-Wno-deprecated-gpu-targets");
        let mut own = build.host_flags.clone();
        let includes = context.includes(build);
        if includes.iter().all(|folder| is_plain_path(folder)) {
            cc.includes(&includes);
        } else {
            own.extend(includes.iter().map(|folder| format!("-I{}", folder.display())));
        }
        own.push("-fno-lto".into());

        // `cc` gives the host's flags as `-Xcompiler FLAG` pairs. They are taken out and written again, because it does
        // not quote them, and picks them for `CXX` even when nvcc will run another compiler.
        let tool = host::command_of(&cc)?;
        let (pairs, single): (Vec<_>, Vec<_>) =
            tool.args().chunk_by(|word, _| word == "-Xcompiler").partition(|words| words.len() == 2);
        let mut inherited = host::inherited(pairs.iter().map(|pair| &pair[1]));
        if named.is_some() && host.program != cxx.path() {
            // clang needs `--target`, while each g++ is built for one target.
            inherited
                .extend(env::var("TARGET").map(|target| format!("--target={target}")).ok().filter(|_| host.is_clang()));
            inherited = host.accepted(&inherited);
        }
        host.flags = [inherited, own].concat();
        let mut common = single.concat();
        common.extend(host.flags.iter().map(|flag| xcompiler(flag).into()));

        let separate = separates(build);
        let translator = context.backend.is_simulator().then(|| Translator::new(&host, toolkit, context));
        let mut compiling = match &translator {
            Some(translator) => translator.flags()?,
            None => targets(toolkit, options.optimises_at_link()),
        };
        if translator.is_none() && toolkit.version.takes_line_info() && options.get(options::DEBUG).is_none() {
            compiling.push("-lineinfo".into());
        }
        if !options.sets_optimisation() {
            compiling.push("-O3".into());
        }
        if separate {
            compiling.push("-rdc=true".into());
        }
        compiling.extend(options.for_compiling(translator.is_some()).cloned());
        Ok(Self {
            host,
            is_separate: separate,
            translator,
            toolkit: toolkit.clone(),
            directory: working_directory(context, folder)?,
            options,
            common,
            environment: tool.get_envs().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            compiling,
            _identity: cache::identity(toolkit.nvcc()),
        })
    }

    pub fn compile(&self, source: &Path, object: &Path, has_launchers: bool) -> Result<Record> {
        self.with_keep_dir(object, |kept| {
            let rule = object.with_extension("d");
            let compile = |phase: &str, output: &Path| {
                let mut command = self.command(kept, output);
                command.args(&self.compiling);
                if has_launchers {
                    command.args(["-Xcompiler=-g2", "-Xcompiler=-gdwarf-4"]);
                    // These would merge two functions, or split one, and its names would be lost.
                    let whole = ["-Xcompiler=-fno-ipa-icf", "-Xcompiler=-fno-reorder-blocks-and-partition"];
                    command.args(whole.iter().filter(|_| !self.host.is_clang()));
                }
                command.args([phase, "-MD", "-MT", "object", "-MF"]);
                self.run(command.arg(self.relative(&rule)).arg(self.relative(source)))
            };
            let warnings = compile("-c", object)?;
            let inputs = prerequisites(&rule, &self.directory)?;

            let stem = source.file_stem().unwrap_or_default().to_string_lossy();
            let mut found = kept::read(kept, &stem)?;
            if found.is_none() {
                // A cache such as ccache returned the object without the intermediate files. It does not cache `--cuda`.
                compile("--cuda", &kept.join("host.ii"))?;
                found = kept::read(kept, &stem)?;
            }
            let (kernels, device_symbols) = found.ok_or_else(|| {
                Error(format!("nvcc kept no `.cudafe1.gpu` file in {}, and the checks need it", kept.display()))
            })?;
            refuse_ignored(&kept.join(format!("{stem}.cpp4.ii")), None)?;
            let mut names = if has_launchers { dwarf::read(&self.host.tool("readelf"), object)? } else { Names::new() };
            names.extend(kernels);
            self.translator.iter().try_for_each(|translator| translator.translate(kept, &stem, object))?;
            Ok(Record { inputs, names, device_symbols, warnings, ..Record::default() })
        })
    }

    pub fn needs_device_link(&self) -> bool {
        self.is_separate && self.translator.is_none()
    }

    /// Resolves the device code of separately compiled `objects`, into one more object.
    pub fn device_link(&self, objects: &[PathBuf], output: &Path) -> Result<Record> {
        self.with_keep_dir(output, |kept| {
            let mut command = self.command(kept, output);
            command.arg("--device-link").args(targets(&self.toolkit, false)).args(self.options.for_linking());
            command.args(self.options.optimises_at_link().then_some("-dlto")).arg("-L").arg(self.toolkit.lib_dir());
            let warnings = self.run(command.args(objects.iter().map(|object| self.relative(object))))?;
            Ok(Record { inputs: objects.to_vec(), warnings, ..Record::default() })
        })
    }

    /// The library of what a kernel needs to launch kernels.
    pub fn device_runtime(&self) -> PathBuf {
        self.toolkit.lib_dir().join("libcudadevrt.a")
    }

    /// Runs `work` with a folder for `--keep-dir`. The checks read nvcc's intermediate files, and kept ones have fixed
    /// names, while temporary ones would put nvcc's process id into the object.
    fn with_keep_dir(&self, output: &Path, work: impl FnOnce(&Path) -> Result<Record>) -> Result<Record> {
        let users = self.options.get(options::KEEP_DIR).map(|folder| self.directory.join(folder));
        let stays = users.is_some() || self.options.get(options::KEEP).is_some();
        let kept = users.unwrap_or_else(|| output.with_extension("kept"));
        fs::create_dir_all(&kept).map_err(Error::file(&kept))?;
        let record = work(&kept);
        if !stays {
            fs::remove_dir_all(&kept).map_err(Error::file(&kept))?;
        }
        record
    }

    fn command(&self, kept: &Path, output: &Path) -> Command {
        // `cc` would take nvcc from `NVCC` or `PATH`, which need not be the toolkit whose runtime is linked.
        let mut command = Command::new(self.toolkit.nvcc());
        command.current_dir(&self.directory).envs(self.environment.clone()).args(&self.common);
        command.args(["--keep", "--keep-dir"]).arg(self.relative(kept)).arg("-o").arg(self.relative(output));
        command
    }

    /// Returns the warnings.
    fn run(&self, command: &mut Command) -> Result<String> {
        let advice = if self.translator.is_some() { NVCC_ADVICE } else { "" };
        let explain = |error| Error(explain::explain(error, self.toolkit.version, &self.host).0 + advice);
        let printed = run(command).map_err(explain)?;
        Ok(printed.stdout + &printed.stderr)
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.directory).unwrap_or(path)
    }
}

/// Whether the build's device code is compiled separately, and then linked.
pub(crate) fn separates(build: &Build) -> bool {
    build.separate || Options::new(build).separates()
}

/// The flags for the GPU targets. To be optimised at link time, a file is compiled to an intermediate form for each.
fn targets(toolkit: &Toolkit, intermediate: bool) -> Vec<String> {
    let flags = toolkit.targets.nvcc_flags();
    if !intermediate {
        return flags.collect();
    }
    let flags = flags.map(|flag| flag.replace("code=sm_", "code=lto_").replace("code=compute_", "code=lto_"));
    flags.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Whether nvcc leaves a path intact. It splits one at commas, and gives it to a shell in double quotes.
fn is_plain_path(path: &Path) -> bool {
    !path.to_string_lossy().contains([',', '$', '`', '"', '\\'])
}

/// The directory to run nvcc in. That is the package, to which the user's flags are relative, unless nvcc would mangle
/// the path from there to `folder`.
fn working_directory(context: &Context, folder: &Path) -> Result<PathBuf> {
    // nvcc also gives the shell each source's real path, as a label. A `$b` in that does no harm, but these would.
    let real = folder.canonicalize().map_err(Error::file(folder))?.display().to_string();
    if let Some(syntax) = ["`", "$(", "${", "\""].into_iter().find(|syntax| real.contains(syntax)) {
        return Err(Error(format!(
            "nvcc cannot compile in {real}: it would give the {syntax} in that path to a shell.\n\
             Set CARGO_TARGET_DIR to a folder with none."
        )));
    }
    let from_package = folder.strip_prefix(&context.package).unwrap_or(folder);
    Ok(if is_plain_path(from_package) { &context.package } else { folder }.to_owned())
}
