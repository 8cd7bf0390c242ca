//! `CUDA_SAFE_PROFILE`, and ranges under a tool that listens to NVTX.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use cuda_safe::profile::{Profiler, range};
use cuda_safe::{DeviceBuffer, ErrorKind, Launch};

use super::{Scratch, items, number, parse, text};
use crate::support::probes::{affine, crash, slow_fill};
use crate::support::{FAULTING, assert_says, device, example, in_child, run, stream};

const ON: &[(&str, &str)] = &[("CUDA_SAFE_PROFILE", "1")];

fn add_int(setting: &str) -> Command {
    let mut command = example("add_int");
    command.arg("1").env("CUDA_SAFE_PROFILE", setting);
    command
}

/// The Calls column of the row with this name.
#[track_caller]
fn calls(report: &str, name: &str) -> u64 {
    let row = report.lines().find(|line| line.contains(&format!("  {name}")) && line.contains('%'));
    row.unwrap_or_else(|| panic!("no {name} in:\n{report}")).split_whitespace().nth(2).unwrap().parse().unwrap()
}

fn launch_and_wait() {
    let stream = stream();
    affine(&stream, Launch::new(1, 1), &mut DeviceBuffer::zeros(&stream, 1).unwrap(), 1, 1).unwrap();
    stream.synchronize().unwrap();
}

#[test]
fn two_tables_list_kernels_by_name_and_copies_by_direction() {
    let report = run(example("add").args(["100000", "--serial"]).envs(ON.iter().copied())).exited(0).stderr;
    let headings = report
        .lines()
        .filter(|line| line.split_whitespace().eq(["Time(%)", "Time", "Calls", "Avg", "Min", "Max", "Name"]));
    assert_eq!(headings.count(), 2);
    assert_says(&report, &["\nGPU activities", "\nAPI calls\n", "[memcpy HtoD]", "[memcpy DtoH]", " GB/s"]);
    assert_eq!(calls(&report, "add_on_one_thread"), 1);
}

#[test]
fn the_variable_is_off_when_empty_or_0_and_warns_of_other_words() {
    for off in ["", "0"] {
        assert!(!run(&mut add_int(off)).exited(0).stderr.contains("API calls"));
    }
    assert_says(run(&mut add_int("yes")).exited(0).stderr, &["\"yes\", which is taken as 1", "API calls"]);
}

#[test]
fn a_json_name_gets_a_timeline_with_the_host_and_the_process_id() {
    let folder = Scratch::new("timeline");
    let ran = run(add_int("run-%h-%p.json").current_dir(&folder.0)).exited(0);
    let pid = ran.stderr.split("profile of process ").nth(1).unwrap().lines().next().unwrap();
    let host = run(Command::new("uname").arg("-n")).exited(0).stdout;
    let trace = parse(&fs::read_to_string(folder.0.join(format!("run-{}-{pid}.json", host.trim()))).unwrap());
    assert_eq!(trace["otherData"]["simulated"], cuda_safe::SIMULATED);
    let events = items(&trace["traceEvents"]);
    let named = |name| events.iter().find(|event| text(&event["name"]) == name).unwrap();
    let (launch, kernel) = (named("cudaLaunchKernelExC"), named("add_i32"));
    assert_eq!(number(&launch["pid"]).to_string(), pid);
    let labels = events.iter().filter(|event| text(&event["ph"]) == "M" && event["pid"] == kernel["pid"]);
    let device = if cuda_safe::SIMULATED { "Device 0 (simulated)" } else { "Device 0" };
    assert_eq!(labels.map(|label| text(&label["args"]["name"])).collect::<Vec<_>>(), [device, "Stream 1"]);
    assert!(number(&named("[memcpy HtoD]")["ts"]) < number(&kernel["ts"]));
    assert!(number(&kernel["ts"]) < number(&named("[memcpy DtoH]")["ts"]));
}

#[test]
fn an_unwritable_file_is_reported_and_the_tables_still_print() {
    let folder = Scratch::new("unwritable");
    let full = folder.0.join("full.json");
    std::os::unix::fs::symlink("/dev/full", &full).unwrap();
    for file in [folder.0.join("missing/trace.json"), full] {
        let file = file.to_str().unwrap();
        let report = run(&mut add_int(file)).exited(0).stderr;
        assert_says(&report, &[&format!("cannot write the timeline to {file}"), "API calls"]);
        assert_eq!(calls(&report, "add_i32"), 1);
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "the limit would also hold for the driver's files")]
fn a_timeline_that_does_not_fit_on_the_disk_leaves_the_old_one() {
    let folder = Scratch::new("no-room");
    let file = folder.0.join("trace.json");
    fs::write(&file, "the last run").unwrap();
    let mut command = add_int(file.to_str().unwrap());
    // SAFETY: both calls are allowed between a fork and an exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 500, rlim_max: 500 });
            Ok(())
        })
    };
    assert_says(run(&mut command).exited(0).stderr, &["cannot write the timeline", "File too large"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "the last run");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn a_closed_stderr_changes_nothing_else() {
    let folder = Scratch::new("closed");
    let file = folder.0.join("trace.json");
    let mut piped = add_int(file.to_str().unwrap());
    piped.stderr(std::io::pipe().unwrap().1);
    let mut closed = add_int(file.to_str().unwrap());
    // SAFETY: closing a descriptor is allowed between a fork and an exec.
    unsafe { closed.pre_exec(|| Ok(_ = libc::close(2))) };
    for mut command in [piped, closed] {
        assert_says(run(&mut command).exited(0).stdout, &["{11, 22, 33, 44, 55}"]);
        assert!(items(&parse(&fs::read_to_string(&file).unwrap())["traceEvents"]).len() > 10);
        fs::remove_file(&file).unwrap();
    }
}

/// Not under compute-sanitizer: it exits with its buffers in use.
#[test]
fn an_exit_from_another_thread_waits_for_queued_work() {
    let ran = in_child(ON, || {
        let stream = stream();
        let mut data = DeviceBuffer::zeros(&stream, 4).unwrap();
        slow_fill(&stream, &mut data, 1);
        // The parent looks for these words, which this child would not get to print.
        println!("the child reached its end");
        std::thread::spawn(|| std::process::exit(0)).join().unwrap()
    });
    ran.inspect(|ran| assert_eq!(calls(&ran.stderr, "slow_fill_kernel"), 1));
}

/// Not under compute-sanitizer: a kernel faults on purpose.
#[test]
fn the_report_prints_after_a_kernel_faults() {
    let ran = in_child(&[ON[0], FAULTING], || {
        let stream = stream();
        let mut data = DeviceBuffer::from_slice(&stream, &[0; 4]).unwrap();
        crash(&stream, Launch::new(1, 1), &mut data, 1000).unwrap();
        assert_eq!(stream.synchronize().unwrap_err().kind(), ErrorKind::Fault);
    });
    if let Some(ran) = ran {
        assert_eq!(calls(&ran.stderr, "[memcpy HtoD]"), 1);
        assert_says(ran.stderr, &["Not timed"]);
    }
}

#[test]
fn work_before_and_after_a_reset_is_counted() {
    let ran = in_child(ON, || {
        for _ in 0..2 {
            launch_and_wait();
            // SAFETY: this process has nothing of the device left.
            unsafe { device().reset() }.unwrap();
        }
        launch_and_wait();
    });
    ran.inspect(|ran| assert_eq!(calls(&ran.stderr, "affine"), 3));
}

/// Not under compute-sanitizer: it forks.
#[test]
fn a_forked_child_prints_no_report() {
    let ran = in_child(ON, || {
        launch_and_wait();
        let (profiler, open) = (Profiler::start().unwrap(), range("across the fork"));
        // SAFETY: the child takes no lock but the allocator's, which the C library makes safe.
        let child = unsafe { libc::fork() };
        drop(open);
        let refused = [profiler.finish().err(), Profiler::start().err()].map(|error| error.map(|error| error.kind()));
        if child == 0 {
            // SAFETY: running the exit handlers is what this tests.
            unsafe { libc::exit((refused != [Some(ErrorKind::Forked); 2]).into()) };
        }
        let mut status = -1;
        // SAFETY: the pointer is valid for a write.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!((status, refused), (0, [None; 2]));
        launch_and_wait();
    });
    if let Some(ran) = ran {
        assert_eq!(ran.stderr.matches("API calls").count(), 1);
        assert_eq!((calls(&ran.stderr, "affine"), calls(&ran.stderr, "across the fork")), (2, 1));
    }
}

fn heard_by_tool(stderr: &str) -> Vec<&str> {
    stderr.lines().filter_map(|line| line.strip_prefix("tool: ")).collect()
}

/// Not under compute-sanitizer: it is an NVTX tool itself.
#[test]
fn a_range_assigned_over_another_ends_the_old_one_in_the_tool() {
    const TOOL: &str = "NVTX_INJECTION64_PATH";
    let folder = Scratch::new("nvtx-order");
    // The child has the variable, and must pass `in_child` the same value.
    let tool =
        std::env::var_os(TOOL).map_or_else(|| folder.library("tool.so", include_str!("nvtx_tool.c"), &[]), Into::into);
    let ran = in_child(&[(TOOL, tool.to_str().unwrap())], || {
        let mut phase = range("read");
        drop(std::mem::replace(&mut phase, range("solve")));
        drop(range("step"));
    });
    let expected = ["start 1 read", "start 2 solve", "end 1", "start 3 step", "end 3", "end 2"];
    ran.inspect(|ran| assert_eq!(heard_by_tool(&ran.stderr), expected));
}

#[test]
fn ranges_reach_a_tool_through_nvtx() {
    let folder = Scratch::new("nvtx");
    let tool = folder.library("tool.so", include_str!("nvtx_tool.c"), &[]);
    let ran = run(example("profile").arg("2").env("NVTX_INJECTION64_PATH", tool)).exited(0);
    let names = (1..).zip(["one by one"; 5].into_iter().chain(["as a graph"]));
    let expected: Vec<_> = names.flat_map(|(id, name)| [format!("start {id} {name}"), format!("end {id}")]).collect();
    assert_eq!(heard_by_tool(&ran.stderr), expected);
    assert_eq!(calls(&ran.stdout, "add_f32"), 10);
    run(example("profile").arg("2").env("NVTX_INJECTION64_PATH", folder.0.join("missing.so"))).exited(0);
}

/// Not under compute-sanitizer: it is an NVTX tool itself.
#[test]
fn the_profile_example_reads_sizes_as_the_others_do() {
    assert_eq!(calls(&run(example("profile").arg("1e1")).exited(0).stdout, "add_f32"), 50);
    for (size, part) in [("-1", "whole number"), ("0", "from 1 to 100000"), ("1M", "from 1 to 100000")] {
        assert_says(run(example("profile").arg(size)).exited(2).stderr, &[part]);
    }
}
