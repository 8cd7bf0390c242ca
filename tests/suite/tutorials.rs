//! The introductory examples, run as a user runs them.
//!
//! Not under compute-sanitizer: it only starts examples, which have runs of their own there.

use std::process::Stdio;

use cuda_safe::{Device, ErrorKind};

use crate::support::{assert_says, example, run, scaled};

#[test]
fn add_prints_the_first_sum_and_the_times() {
    let n = scaled(10_000_000, 300_001).to_string();
    let ran = run(example("add").args([&n, "--serial"])).exited(0);
    assert_eq!(ran.stdout.lines().next(), Some("0th component: 1.000000 + 2.000000 = 3.000000"));
    assert_says(
        &ran.stdout,
        &["\nupload ", "\nkernel ", "\ndownload ", "\npipeline ", "one thread", &format!("All {n} ")],
    );
    assert_eq!(ran.stdout.contains("simulator"), cuda_safe::SIMULATED);
    assert_says(run(example("add").arg("0")).exited(0).stdout, &["All 0 elements"]);
}

#[test]
fn add_int_prints_each_set() {
    for (set, sums) in [("1", "11, 22, 33, 44, 55"), ("2", "111, 212, 313, 414, 515")] {
        assert_eq!(run(example("add_int").arg(set)).exited(0).stdout, format!("Addition of two arrays = {{{sums}}}\n"));
    }
    run(example("add_int").arg("3")).exited(2);
}

#[test]
fn stats_lists_each_device_in_aligned_lines() {
    let (stdout, devices) = (run(&mut example("stats")).exited(0).stdout, Device::all().unwrap());
    let mut lines = stdout.lines().filter(|line| !line.is_empty());
    assert_eq!(lines.next().unwrap(), format!("Available CUDA devices - {}", devices.len()));
    for device in devices {
        // Through the runtime's other query, which `stats` uses only for the first two.
        let mut raw = cuda_sys::cudaDeviceProp::default();
        // SAFETY: the pointer is valid for a write.
        assert_eq!(unsafe { cuda_sys::compat::get_device_properties(&mut raw, device.ordinal() as i32) }.0, 0);
        let props = device.props().unwrap();
        assert_eq!(props.name.to_lowercase().contains("simulat"), cuda_safe::SIMULATED);
        assert_eq!(lines.next().unwrap(), format!("CUDA Device #{}", device.ordinal()));
        for (label, value) in [
            ("Name", props.name),
            ("Total global memory (MB)", (raw.totalGlobalMem / 1024 / 1024).to_string()),
            ("Total constant memory (KB)", (raw.totalConstMem / 1024).to_string()),
            ("Shared memory per block (KB)", (raw.sharedMemPerBlock / 1024).to_string()),
            ("Total registers per block", raw.regsPerBlock.to_string()),
            ("Maximum threads per block", raw.maxThreadsPerBlock.to_string()),
            ("Clock rate (kHz)", props.clock_rate_khz.to_string()),
            ("Number of multi-processors", raw.multiProcessorCount.to_string()),
        ] {
            assert_eq!(lines.next().unwrap(), format!("{label:28} - {value}"));
        }
    }
    assert_eq!(lines.next(), None);
}

#[track_caller]
fn assert_multigpu_ran(stdout: &str, devices: usize, n: &str) {
    let lines: Vec<_> = stdout.lines().collect();
    for (line, start) in lines.iter().zip(["1 GPU Elapsed time: ".into(), format!("{devices} GPU(s) Elapsed Time: ")]) {
        let time = line.strip_prefix(&start).and_then(|rest| rest.strip_suffix(" ms")?.parse::<f64>().ok());
        assert!(time.is_some(), "{stdout}");
    }
    assert_says(stdout, &[&format!("All {n} elements are right")]);
    assert_eq!(stdout.contains("Only one GPU"), devices == 1);
}

#[test]
fn multigpu_uses_every_device() {
    for n in ["0", "100001"] {
        assert_multigpu_ran(&run(example("multigpu").arg(n)).exited(0).stdout, Device::all().unwrap().len(), n);
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn with_two_devices_or_more_multigpu_is_right_for_any_size() {
    let visible = Device::all().unwrap().len();
    for devices in if cuda_safe::SIMULATED { vec![1, 2, 3, 8] } else { vec![visible] } {
        for n in ["0", "1", "2", "7", "1000001"] {
            let ran = run(example("multigpu").arg(n).env("CUDA_SIM_DEVICES", devices.to_string())).exited(0);
            assert_multigpu_ran(&ran.stdout, devices, n);
        }
    }
}

#[test]
fn a_bad_size_is_a_usage_error_and_too_large_a_one_is_refused() {
    for name in ["add", "multigpu"] {
        for size in ["-5", "ten", "1e30", ""] {
            let ran = run(example(name).arg(size)).exited(2);
            assert!(ran.stdout.is_empty() && ran.stderr.contains(size), "{ran:?}");
        }
        for size in ["100T", "18446744073709551615"] {
            assert_says(run(example(name).arg(size)).exited(1).stderr, &["error: ", "out of host memory"]);
        }
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs a small simulated device")]
fn a_size_too_large_for_the_device_is_refused() {
    for name in ["add", "multigpu"] {
        let ran = run(example(name).arg("20M").env("CUDA_SIM_MEMORY", "67108864")).exited(1);
        assert_says(ran.stderr, &["out of device memory", "67108864"]);
    }
}

const SMALL_RUNS: [&[&str]; 4] = [&["add", "1000"], &["add_int", "1"], &["stats"], &["multigpu", "1000"]];

#[test]
fn a_closed_pipe_is_no_panic() {
    for words in SMALL_RUNS {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = run(example(words[0]).args(&words[1..]).stdout(writer).stderr(Stdio::piped())).exited(0);
        assert!(!ran.stderr.contains("panicked"), "{ran:?}");
    }
}

#[test]
#[ignore = "needs a build with real CUDA, on a machine with no driver"]
fn no_driver_is_an_error_that_says_what_to_do() {
    assert_eq!(Device::new(0).unwrap_err().kind(), ErrorKind::NoDriver);
    for words in SMALL_RUNS {
        let ran = run(example(words[0]).args(&words[1..])).exited(1);
        assert_says(ran.stderr, &["this machine has no NVIDIA driver", "CUDA_SAFE_BACKEND=sim"]);
    }
}

#[test]
fn streams_overlaps_and_replays() {
    for n in ["3", "100001"] {
        assert_says(run(example("streams").arg(n)).exited(0).stdout, &["three streams", "as one graph", "are right"]);
    }
}

#[test]
fn guard_names_the_line_of_an_off_by_one_and_goes_on() {
    let parts = [
        "`double_wrong` was stopped at kernels/guard.cu:4:",
        "`x` at index 1000, and its length is 1000",
        "\nAll 2000 ",
    ];
    assert_says(run(&mut example("guard")).exited(0).stdout, &parts);
}

#[test]
fn jit_evaluates_a_formula_and_shows_the_compilers_message_for_a_wrong_one() {
    let printed = run(example("jit").arg("a*x+sinf(y)")).exited(0).stdout;
    let values: Vec<f64> = printed.lines().filter_map(|line| line.rsplit_once(": ")?.1.parse().ok()).collect();
    assert_eq!(values.len(), 5, "{printed}");
    assert!(
        (0..5).zip(values).all(|(i, value)| (value - (2.0 * f64::from(i) + (f64::from(i) / 2.0).sin())).abs() < 1e-5)
    );
    for (formula, parts) in [
        ("a*zeta", ["the compiler says", "zeta"]),
        ("*(volatile float*)8", ["`evaluate` was stopped at formula:1", "the address 0x8"]),
    ] {
        assert_says(run(example("jit").arg(formula)).exited(1).stderr, &parts);
    }
}

#[test]
#[cfg_attr(not(feature = "libraries"), ignore = "needs the feature `libraries`")]
fn the_programs_on_the_libraries_agree_with_the_cpu() {
    let printed = run(example("transformer").args(["--tokens", "5"])).exited(0).stdout;
    assert_says(printed, &["f32: ", "bf16: ", "\nAll right"]);
    assert_says(run(example("particles").arg("5000")).exited(0).stdout, &["density is [3, 0, 0]", "\nAll right"]);
    assert_says(run(example("particles").arg("0")).exited(0).stdout, &["make 0 pairs", "\nAll right"]);
}
