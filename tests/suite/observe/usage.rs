//! `stats --usage`, against a mock of NVML and against the real one.

use cuda_safe::DeviceBuffer;

use super::{Scratch, items, number, parse, text};
use crate::support::{assert_says, device, example, run, stream};

/// Three simulated devices, in another order than NVML's.
fn stats(folder: &Scratch, flags: &[&str], options: &[&str]) -> String {
    folder.library("libnvidia-ml.so.1", include_str!("mock_nvml.c"), flags);
    let mut stats = example("stats");
    stats.args(options).env("LD_LIBRARY_PATH", &folder.0);
    run(stats.env("CUDA_SIM_DEVICES", "3").env("CUDA_VISIBLE_DEVICES", "2,0,1")).exited(0).stdout
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "the mock lists the simulator's devices")]
fn devices_are_matched_by_uuid_and_each_missing_value_says_why() {
    let report = parse(&stats(&Scratch::new("nvml-json"), &[], &["--usage", "--json"]));
    let [unlisted, gpu, instance] = items(&report["devices"]) else { panic!("{report:?}") };
    let mb = f64::from(1 << 20);
    for (key, value) in [
        ("memory_used", 1000.0 * mb),
        ("memory_free", 7000.0 * mb),
        ("memory_total", 8192.0 * mb),
        ("gpu_percent", 87.0),
        ("memory_percent", 12.0),
        ("temperature_celsius", 41.0),
        ("power_milliwatts", 123_456.0),
        ("power_limit_milliwatts", 700_000.0),
    ] {
        assert_eq!(number(&gpu[key]), value, "{key}");
        assert!(unlisted[key].is_null());
        assert_eq!(text(&unlisted["unavailable"][key]), "the device is simulated");
    }
    let processes = r#"[{"pid": 100, "name": "a \"b\"\n", "memory_used": 524288000},
                            {"pid": 101, "name": null, "memory_used": null}]"#;
    assert_eq!(gpu["processes"], parse(processes));
    assert_eq!([&gpu["mig_enabled"], &instance["mig_enabled"]], [false, true]);

    assert_eq!([number(&instance["memory_used"]), number(&instance["temperature_celsius"])], [30.0 * mb, 63.0]);
    assert_eq!(items(&instance["processes"]).len(), 100);
    assert_eq!(text(&instance["unavailable"]["gpu_percent"]), "not supported by this device");
    assert_eq!(text(&instance["unavailable"]["power_milliwatts"]), "no permission");
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "the mock lists the simulator's devices")]
fn a_mig_slice_has_its_own_uuid_and_usage() {
    let folder = Scratch::new("mig");
    folder.library("libnvidia-ml.so.1", include_str!("mock_nvml.c"), &["-DSLICE=\"51\""]);
    let driver = folder.library("libcuda.so.1", include_str!("mock_driver.c"), &["-Wl,-soname,libcuda.so.1"]);
    let mut stats = example("stats");
    stats.args(["--usage", "--json"]).env("LD_LIBRARY_PATH", &folder.0).env("LD_PRELOAD", driver);
    let report = parse(&run(stats.env("CUDA_SIM_DEVICES", "3").env_remove("CUDA_VISIBLE_DEVICES")).exited(0).stdout);
    let devices = items(&report["devices"]);
    let uuids: Vec<_> = devices.iter().map(|device| &text(&device["uuid"])[..8]).collect();
    assert_eq!(uuids, ["GPU-0063", "MIG-5163", "MIG-0263"]);
    assert_eq!(number(&devices[1]["memory_used"]), f64::from(30 << 20));
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "the mock lists the simulator's devices")]
fn the_text_has_units_and_keeps_a_process_on_one_line() {
    let report = stats(&Scratch::new("nvml-text"), &[], &["--usage"]);
    assert_says(
        report,
        &[
            "Memory in use (MB)     - 1000\n",
            "Power (W)              - 123.5\n",
            "Power (W)              - unavailable (no permission)\n",
            "Process                - 100, a \"b\"\\n, 500 MB\n",
            "Process                - 101, name unavailable, memory unavailable\n",
        ],
    );
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator")]
fn a_simulated_build_beside_a_driver_is_told_to_rebuild() {
    let folder = Scratch::new("nvml-env");
    let report = parse(&stats(&folder, &[], &["--env", "--json"]));
    assert_eq!((text(&report["driver_version"]), report["fits"].as_bool()), ("555.44.03", Some(false)));
    assert_says(text(&report["problems"][0]), &["555.44.03", "CUDA_SAFE_BACKEND=gpu"]);
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator")]
fn an_nvml_that_cannot_start_leaves_every_reading_unavailable() {
    let report = stats(&Scratch::new("nvml-broken"), &["-DINIT=18"], &["--usage"]);
    assert_eq!(report.matches("unavailable (").count(), 3 * 10);
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs a GPU")]
fn memory_that_this_process_holds_is_in_use() {
    let stream = stream();
    let _held = DeviceBuffer::<u8>::zeros(&stream, 256 << 20).unwrap();
    stream.synchronize().unwrap();
    let usage = device().usage().unwrap();
    let [used, free, total] = [usage.memory_used, usage.memory_free, usage.memory_total].map(Result::unwrap);
    assert!(used >= 256 << 20 && used + free <= total, "{used} + {free} of {total}");
    assert!(total >= device().props().unwrap().total_memory);
}
