//! What runs is what the files say today, however they came to say it.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use crate::{Project, checkout, fails, passes, says};

#[test]
#[ignore = "builds whole crates"]
fn an_older_file_a_new_header_and_an_edit_in_a_copy_reach_the_kernel() {
    let project = Project::new("replaced");
    project.edit("kernels/saxpy.cu", "__global__", "#include \"sign.cuh\"\n__global__");
    project.edit("kernels/saxpy.cu", "+ y[i]", "+ SIGN * y[i]");
    project.edit("build.rs", ".compile", ".include(\"include\").compile");
    let put_old = |name: &str, text: &str| {
        project.write("old", text);
        File::open(project.root.join("old")).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(1000)).unwrap();
        fs::rename(project.root.join("old"), project.root.join(name)).unwrap();
    };
    let run = || passes(&mut project.cargo("sim", "run"));

    fs::create_dir(project.root.join("include")).unwrap();
    put_old("include/sign.cuh", "#define SIGN +1");
    says(&run(), &["= [12.0, 24.0, 36.0]"]);
    assert!(!run().contains("Compiling"));
    put_old("include/sign.cuh", "#define SIGN -1");
    says(&run(), &["= [-8.0, -16.0, -24.0]"]);
    put_old("kernels/sign.cuh", "#define SIGN +0");
    says(&run(), &["= [2.0, 4.0, 6.0]"]);

    // A copy shares the original's `target`, as it would if it had been copied along.
    let copy = project.scratch.path().join("copy");
    passes(Command::new("cp").arg("-a").args([&project.root, &copy]));
    let run_copy = || passes(project.cargo("sim", "run").current_dir(&copy));
    run_copy();
    fs::write(copy.join("kernels/sign.cuh"), "#define SIGN +2").unwrap();
    says(&run_copy(), &["= [22.0, 44.0, 66.0]"]);
}

#[test]
#[ignore = "builds whole crates"]
fn a_module_behind_a_feature_is_compiled_only_with_it() {
    let project = Project::new("optional");
    project.edit("Cargo.toml", "[dependencies]", "[features]\nextra = []\n[dependencies]");
    project.edit("src/main.rs", "fn main()", "#[cfg(feature = \"extra\")]\nmod extra;\nfn main()");
    let block = "#[source = \"kernels/extra.cu\"] unsafe extern \"CUDA\" { pub safe fn extra(); }";
    project.write("src/extra.rs", &format!("cuda_safe::kernels! {{ {block} }}"));
    project.write("kernels/extra.cu", "#include <an_optional_library.h>");
    passes(&mut project.cargo("sim", "check"));
    project.write("kernels/extra.cu", "__global__ void extra() {}");
    passes(&mut project.cargo("sim", "check --features extra"));
}

#[test]
#[ignore = "builds whole crates"]
fn the_oldest_dependencies_that_the_manifests_allow_build() {
    let project = Project::with_target("oldest", "oldest dependencies");
    let half = format!("cuda-safe = {{ path = {:?}, features = [\"half\"] }}", checkout().join("cuda-safe"));
    project.edit("Cargo.toml", "[build-dependencies]", &format!("[dev-dependencies]\n{half}\n[build-dependencies]"));
    // Only the choice of versions needs an unstable flag.
    let mut choose = Command::new(env!("CARGO"));
    passes(
        choose.args(["generate-lockfile", "-Zminimal-versions"]).current_dir(&project.root).env("RUSTC_BOOTSTRAP", "1"),
    );
    passes(&mut project.cargo("sim", "check --keep-going --locked --tests"));
}

#[test]
#[ignore = "builds whole crates"]
fn a_safe_fn_that_breaks_its_promise_is_stopped_once_all_are_guarded() {
    let project = Project::new("promised");
    project.edit("src/main.rs", "extern \"CUDA\"", "unsafe extern \"CUDA\"");
    project.edit("src/main.rs", "fn saxpy", "safe fn saxpy");
    project.edit("kernels/saxpy.cu", "i < n", "i <= n");
    let run = |all| {
        let mut cargo = project.cargo("sim", "run");
        cargo.envs([("CUDA_SIM_CHECK", "1"), ("CUDA_SAFE_GUARD", all)]);
        cargo
    };
    fails(&mut run("0"), &["the simulator's checker found a mistake"]);
    fails(&mut run("1"), &["`saxpy` was stopped at kernels/saxpy.cu:4", "at index 3, and its length is 3"]);
}
