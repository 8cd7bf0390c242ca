//! `cargo xtask bundle`: the examples, tests and benchmarks as programs, for a GPU node that has no Rust.

use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use cuda_toolkit::{Backend, Targets, Toolkit};
use pico_args::Arguments;
use serde_json::Value;

use crate::shell::{self, at};
use crate::{Result, Usage};

const PARTS: [&str; 4] = ["tests", "conformance", "bench", "libraries"];
const ASSETS: [&str; 2] = ["run", "small-runs.txt"];
const DESCRIPTION: &str = "built-with.txt";
/// On each line, a tool of compute-sanitizer and a test that is not for it.
const NOT_SANITIZED: &str = "not-sanitized.txt";
/// Lists a bundle's files, one on each line.
const CONTENTS: &str = ".bundle-contents";

pub fn run(mut args: Arguments) -> Result {
    let features: Vec<String> = args.values_from_str("--features")?;
    let skipped: Vec<String> = args.values_from_str("--skip")?;
    crate::operands(args, 0)?;
    if let Some(unknown) = skipped.iter().find(|part| !PARTS.contains(&part.as_str())) {
        return Err(Usage(format!("a bundle has no part `{unknown}`")).into());
    }
    let [tests, conformance, bench, libraries] = PARTS.map(|part| !skipped.iter().any(|skipped| skipped == part));
    // A bundle is for a GPU node, so it is simulated only on request.
    let backend = match shell::search().backend()? {
        Backend::Simulator if env::var("CUDA_SAFE_BACKEND").as_deref() != Ok("sim") => {
            return Err("a bundle needs a CUDA toolkit: run `cargo xtask toolkit`, or set CUDA_SAFE_BACKEND=sim".into());
        }
        backend => backend,
    };

    let mut cargo = shell::cargo();
    cargo.env("CUDA_SAFE_BACKEND", if matches!(backend, Backend::Simulator) { "sim" } else { "gpu" });
    cargo.env("CARGO_PROFILE_RELEASE_STRIP", "symbols");
    cargo.args(["build", "--release", "--workspace", "--examples", "--message-format=json-render-diagnostics"]);
    cargo.arg("--features=cuda-kernels/nvml").args(features.iter().map(|list| format!("--features={list}")));
    cargo
        .args(["--test=suite", "--test=alone", "--test=bridge"].iter().filter(|_| tests))
        .args(bench.then_some("--bench=ratios"));
    cargo.args(libraries.then_some("--features=libraries")).args((libraries && tests).then_some("--test=numerics"));
    let programs: Vec<_> = shell::output(&mut cargo)?.lines().filter_map(program).collect();

    let (root, dist) = (shell::root(), shell::root().join("dist"));
    let sources = if conformance && matches!(backend, Backend::Gpu(..)) { conformance_sources()? } else { Vec::new() };
    let compiled = |source: &PathBuf| Path::new("conformance").join(source.file_stem().unwrap_or_default());
    let places = programs.iter().map(|(_, place)| place.clone()).chain(sources.iter().map(compiled));
    make_room(
        &dist,
        &places.chain(ASSETS.into_iter().chain([DESCRIPTION, NOT_SANITIZED]).map(PathBuf::from)).collect::<Vec<_>>(),
    )?;
    for (built, place) in programs {
        shell::copy(&built, &dist.join(place))?;
    }
    if let (Backend::Gpu(toolkit, targets), true) = (&backend, conformance) {
        compile_conformance(toolkit, targets, &sources, &dist.join("conformance"))?;
    }
    for asset in ASSETS {
        shell::copy(&root.join("xtask/assets").join(asset), &dist.join(asset))?;
    }
    shell::write(
        &dist.join(NOT_SANITIZED),
        &(not_sanitized(&root.join("tests"))? + &not_sanitized(&root.join("cuda-libs/tests"))?),
    )?;
    let description = match &backend {
        Backend::Gpu(toolkit, targets) => format!("CUDA {}, for {targets}", toolkit.version),
        Backend::Simulator => "the CPU SIMULATOR".to_owned(),
    };
    shell::write(&dist.join(DESCRIPTION), &format!("{description}\n"))?;
    println!("Wrote {}, built with {description}. Copy it to the node and run `dist/run test`.", dist.display());
    Ok(())
}

/// Removes the last bundle's files from `dist`, and claims `places` for the next. Any other file there is the user's.
fn make_room(dist: &Path, places: &[PathBuf]) -> Result {
    let contents = fs::read_to_string(dist.join(CONTENTS)).unwrap_or_default();
    let inside = |place: &&Path| place.components().all(|part| matches!(part, Component::Normal(_)));
    let last: Vec<_> = contents.lines().map(Path::new).filter(inside).collect();
    let taken = |place: &&PathBuf| !last.contains(&place.as_path()) && dist.join(place).symlink_metadata().is_ok();
    if let Some(place) = places.iter().find(taken) {
        let path = dist.join(place);
        return Err(format!("{} is not listed as a file of the last bundle: move it away first", path.display()).into());
    }
    last.iter().try_for_each(|place| shell::remove_file(&dist.join(place)))?;
    shell::write(&dist.join(CONTENTS), &places.iter().map(|place| format!("{}\n", place.display())).collect::<String>())
}

/// If one of Cargo's messages announces a program of the bundle, its path and its place. The layout is Cargo's, where a
/// test finds the examples in `../examples`.
fn program(message: &str) -> Option<(PathBuf, PathBuf)> {
    let message: Value = serde_json::from_str(message).ok()?;
    let folder = match message["target"]["kind"][0].as_str()? {
        "example" => "examples",
        "test" => "tests",
        "bench" => "benches",
        _ => return None,
    };
    Some((message["executable"].as_str()?.into(), Path::new(folder).join(message["target"]["name"].as_str()?)))
}

/// Finds the comments under `tests` that start with "Not under TOOL:", on a test or a module.
fn not_sanitized(tests: &Path) -> Result<String> {
    let mut list = String::new();
    for file in
        walkdir::WalkDir::new(tests).into_iter().flatten().filter(|file| file.path().extension() == Some("rs".as_ref()))
    {
        let text = at(file.path(), fs::read_to_string(file.path()))?;
        let module = format!("{}::", file.path().file_stem().unwrap_or_default().display());
        for (start, mark) in text.match_indices("/// Not under ").chain(text.match_indices("//! Not under ")) {
            let (tool, rest) = text[start + mark.len()..].split_once(':').unwrap_or_default();
            let test = rest.split_once("\nfn ").and_then(|(_, name)| name.split('(').next());
            list += &format!("{tool} {}\n", test.filter(|_| mark.starts_with("///")).unwrap_or(&module));
        }
    }
    Ok(list)
}

/// The programs that hold the simulator to a real GPU's behaviour.
fn conformance_sources() -> Result<Vec<PathBuf>> {
    let folder = shell::root().join("cuda-sim/tests/conformance");
    let entries = at(&folder, fs::read_dir(&folder))?.flatten().map(|entry| entry.path());
    Ok(entries.filter(|path| path.extension().is_some_and(|extension| extension == "cu")).collect())
}

fn compile_conformance(toolkit: &Toolkit, targets: &Targets, sources: &[PathBuf], into: &Path) -> Result {
    at(into, fs::create_dir_all(into))?;
    let compile = |source: &PathBuf| {
        let mut nvcc = Command::new(&toolkit.nvcc);
        nvcc.args(["-std=c++17", "-O2", "-Wno-deprecated-gpu-targets", "-Xlinker=-s"])
            .args(toolkit.version.takes_line_info().then_some("-lineinfo"))
            .args(targets.nvcc_flags());
        nvcc.arg("-L").arg(&toolkit.lib).arg("-o").arg(into.join(source.file_stem().unwrap_or_default())).arg(source);
        shell::run(&mut nvcc).map_err(|error| error.to_string())
    };
    let share = sources.len().div_ceil(thread::available_parallelism().map_or(1, usize::from)).max(1);
    thread::scope(|scope| {
        let workers: Vec<_> =
            sources.chunks(share).map(|share| scope.spawn(|| share.iter().try_for_each(compile))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("compiling does not panic").map_err(Into::into))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_on_tests_and_modules_keep_them_from_a_sanitizer() {
        let list = not_sanitized(&shell::root().join("tests")).unwrap();
        for line in ["compute-sanitizer faults::", "initcheck another_process_reads_and_writes_a_shared_buffer"] {
            assert!(list.lines().any(|listed| listed == line), "{list}");
        }
    }

    #[test]
    fn a_bundle_replaces_the_last_one_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let dist = folder.path();
        make_room(dist, &["tests/old".into(), "run".into()]).unwrap();
        for name in ["tests/old", "run", "tests/results.txt", "notes"] {
            shell::write(&dist.join(name), name).unwrap();
        }
        assert!(make_room(dist, &["notes".into()]).unwrap_err().to_string().contains("notes is not listed"));
        assert!(dist.join("run").exists());

        make_room(dist, &["run".into()]).unwrap();
        assert!(!dist.join("run").exists() && !dist.join("tests/old").exists());
        for name in ["tests/results.txt", "notes"] {
            assert_eq!(fs::read_to_string(dist.join(name)).unwrap(), name);
        }
    }
}
