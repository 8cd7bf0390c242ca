//! The `laplace` example's options and output.
//!
//! Not under compute-sanitizer: it only starts examples, which have runs of their own there.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Ran, assert_says, example, run};

fn laplace(args: &str) -> Ran {
    // The library's tests are the ones for the checker. These take many iterations.
    run(example("laplace").args(args.split(' ')).env("OMP_NUM_THREADS", "3,1").env("CUDA_SIM_CHECK", "0"))
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs a GPU")]
fn the_default_problem_has_the_known_residuals_and_checksum() {
    let residuals = "0.250000 0.002397 0.001204 0.000804 0.000603 0.000483 0.000403 0.000345 0.000302 0.000269";
    let lines: String = residuals.split(' ').enumerate().map(|(k, text)| format!("{:5}, {text}\n", 100 * k)).collect();
    let expected = format!("Jacobi relaxation Calculation: 4096 x 4096 mesh\n{lines}iterations 1000\n");
    assert_says(run(&mut example("laplace")).exited(0).stdout, &[&expected, "checksum 5269d3decd897874\n"]);
}

#[test]
fn a_small_problem_converges_at_the_known_iteration_on_the_cpu_too() {
    let ran = laplace("--size 33 --iterations 5000 --cpu 1,2").exited(0);
    let result = "iterations 1570\nchecksum 8ab905b737927b02\ntime ";
    assert_says(&ran.stdout, &["33 x 33 mesh\n    0, 0.250000\n", " 1500, 0.000001\n", result]);
    assert_says(ran.stdout, &["\n          1 ", "\n          2 ", "The CPU has the same"]);
}

#[test]
fn directives_give_the_same_result_or_name_their_feature() {
    for (way, is_built) in [("openmp", cfg!(feature = "openmp")), ("openacc", cfg!(feature = "openacc"))] {
        let ran = run(example("laplace").args(["--size=33", "--iterations=5000", "--with", way]));
        if is_built {
            assert_says(ran.exited(0).stdout, &[" 1500, 0.000001\n", "iterations 1570\nchecksum 8ab905b737927b02\n"]);
            assert_says(laplace(&format!("--with {way} --size 1")).exited(0).stdout, &["iterations 1\n"]);
        } else {
            assert_says(ran.exited(1).stderr, &[&format!("--features {way}")]);
        }
    }
}

#[test]
#[cfg_attr(any(cuda_sim, not(feature = "openmp")), ignore = "needs a GPU, and the feature `openmp`")]
fn directives_never_fall_back_on_the_cpu() {
    let ran = run(example("laplace").args(["--size=33", "--with=openmp"]).env("OMP_TARGET_OFFLOAD", "DISABLED"));
    assert_says(ran.exited(1).stderr, &["no GPU to run on", "libgomp-plugin-nvptx1"]);
}

#[test]
fn cpu_alone_follows_openmp_and_grids_with_no_interior_stop_at_once() {
    for size in 1..=2 {
        assert_says(laplace(&format!("--cpu --size {size}")).exited(0).stdout, &["iterations 1\n", "\n          3 "]);
    }
    assert_says(
        run(example("laplace").args(["--size=3", "--cpu"]).env("OMP_NUM_THREADS", "x")).exited(1).stderr,
        &["OMP_NUM"],
    );
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator")]
fn the_simulator_has_a_small_default_and_several_devices() {
    let mut command = example("laplace");
    let ran = run(command.args(["--iterations=9", "--devices=3", "--cpu=1"]).env("CUDA_SIM_DEVICES", "3")).exited(0);
    assert_says(ran.stderr, &["default size is 96"]);
    assert_says(ran.stdout, &["96 x 96 mesh", " on 3 x ", "The CPU has the same"]);
}

#[test]
fn the_plot_is_hot_on_the_left() {
    let path = std::env::temp_dir().join(format!("laplace {}.png", std::process::id()));
    run(example("laplace").args(["--size=8", "--iterations=1", "--plot"]).arg(&path)).exited(0);
    let mut reader = png::Decoder::new(BufReader::new(File::open(&path).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; 1024 * 1024];
    reader.next_frame(&mut pixels).unwrap();
    fs::remove_file(path).unwrap();
    assert_eq!([0, 128, 256].map(|x| pixels[512 * 1024 + x]), [255, 64, 0]);
    assert_eq!([0, 128, 256].map(|x| pixels[x]), [255, 0, 0]);
}

#[test]
fn an_interrupted_solve_leaves_the_old_plot_and_nothing_else() {
    let folder = std::env::temp_dir().join(format!("laplace-interrupted-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("old.png"), "the last run").unwrap();
    let mut command = example("laplace");
    command.args(["--size=300", "--iterations=1G", "--tolerance=0", "--plot=old.png"]).current_dir(&folder);
    let mut solver = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let heading = BufReader::new(solver.stdout.as_mut().unwrap()).lines().next();
    solver.kill().unwrap();
    assert_eq!(solver.wait().unwrap().code(), None);
    assert_says(heading.unwrap().unwrap(), &["300 x 300 mesh"]);
    assert_eq!(fs::read_to_string(folder.join("old.png")).unwrap(), "the last run");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn bad_options_are_refused_before_the_solve() {
    for (args, code, part) in [
        ("--size 0", 2, "at least 1"),
        ("--size -4", 2, "whole number"),
        ("--size 1T", 1, "from 1 to 536870912"),
        ("--tolerance nan", 2, "not negative"),
        ("--tolerance -1e-6", 2, "not negative"),
        ("--cpu 1,0", 2, "from 1 to 1024"),
        ("--devices 0", 2, "at least 1"),
        ("--devices 999", 1, "are visible"),
        ("--size 9 --plot no/such/folder.png", 1, "no/such/folder.png"),
    ] {
        let ran = laplace(args).exited(code);
        assert_says(ran.stderr, &[part]);
        assert!(!ran.stdout.contains("mesh"), "{args}");
    }
}
