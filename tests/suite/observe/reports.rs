//! `stats --all` and `stats --env`.

use cuda_safe::Device;
use cuda_safe::report::{Environment, Report};

use super::{items, number, parse, text};
use crate::support::{assert_says, device, example, run};

#[test]
fn the_full_report_agrees_with_the_runtimes_own_struct() {
    let (mut raw, mut address) = (cuda_sys::cudaDeviceProp::default(), [0u8; 32]);
    // SAFETY: each pointer is valid for a write of its size.
    let statuses = unsafe {
        let address = cuda_sys::cudaDeviceGetPCIBusId(address.as_mut_ptr().cast(), 32, 0);
        [address, cuda_sys::compat::get_device_properties(&mut raw, 0)]
    };
    assert_eq!(statuses, [cuda_sys::cudaError::cudaSuccess; 2]);
    let report = parse(&Report::properties().unwrap().to_json());
    let found = &report["devices"][0];
    for (key, value) in [
        ("total_memory", raw.totalGlobalMem),
        ("l2_cache", raw.l2CacheSize as usize),
        ("memory_bus_bits", raw.memoryBusWidth as usize),
        ("max_pitch", raw.memPitch),
        ("max_shared_memory_per_block", raw.sharedMemPerBlockOptin),
        ("shared_memory_per_multiprocessor", raw.sharedMemPerMultiprocessor),
        ("max_threads_per_multiprocessor", raw.maxThreadsPerMultiProcessor as usize),
        ("max_blocks_per_multiprocessor", raw.maxBlocksPerMultiProcessor as usize),
        ("copy_engines", raw.asyncEngineCount as usize),
        ("warp_size", raw.warpSize as usize),
        ("texture_alignment", raw.textureAlignment),
    ] {
        assert_eq!(number(&found[key]), value as f64, "{key}");
    }
    for (key, sizes) in
        [("max_block", raw.maxThreadsDim), ("max_grid", raw.maxGridSize), ("max_texture_3d", raw.maxTexture3D)]
    {
        assert_eq!(found[key], parse(&format!("{sizes:?}")), "{key}");
    }
    assert_eq!(text(&found["compute_capability"]), format!("{}.{}", raw.major, raw.minor));
    assert_eq!(found["ecc"], raw.ECCEnabled != 0);
    assert_eq!(text(&found["pci_address"]), str::from_utf8(&address).unwrap().trim_end_matches('\0').to_lowercase());
    let uuid: String = raw.uuid.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    if !text(&found["name"]).contains("MIG") {
        assert_eq!(text(&found["uuid"]).replace('-', ""), format!("GPU{uuid}"));
    }
    let transfers_per_second = 2.0 * 1e3 * number(&found["memory_clock_rate_khz"]);
    assert_eq!(number(&found["peak_bandwidth"]), transfers_per_second * f64::from(raw.memoryBusWidth / 8));
}

#[test]
fn the_peer_matrix_has_a_row_for_each_device() {
    let (devices, report) = (Device::all().unwrap(), Report::properties().unwrap());
    let json = parse(&report.to_json());
    assert_eq!(report.to_string().matches("Peer access - from #").count(), devices.len());
    assert_eq!(items(&json["peer_access"]).len(), devices.len());
    for (from, to) in devices.iter().flat_map(|&from| devices.iter().map(move |&to| (from, to))) {
        let cell = json["peer_access"][from.ordinal()][to.ordinal()].as_bool();
        assert_eq!(cell, (from != to).then(|| from.can_access(to).unwrap()));
    }
}

#[test]
fn a_program_that_runs_here_has_a_target_for_its_device() {
    let found = Environment::detect();
    assert_eq!((found.simulated, found.devices[0].device), (cuda_safe::SIMULATED, device()));
    let target = found.devices[0].target.clone().unwrap();
    if found.simulated {
        assert_eq!((&*target, found.targets.len()), ("the CPU", 0));
    } else {
        assert!(found.targets.contains(&target) && found.problems.is_empty(), "{found:#?}");
        assert_eq!(found.toolkit.unwrap().major, found.runtime.unwrap().major);
    }
}

/// Not under compute-sanitizer: the tool does not pass on an empty variable.
#[test]
fn the_environment_is_reported_with_no_device_and_names_the_fix() {
    let stats = |options: &[&str]| {
        let mut stats = example("stats");
        // Where there is Slurm, the advice is about that.
        stats.env("PATH", "").env_remove("SLURM_JOB_ID");
        run(stats.args(options).env("CUDA_VISIBLE_DEVICES", "").env("CUDA_ODD", "\"\\\n").env("OTHER", "x"))
    };
    assert_says(stats(&["--env"]).exited(0).stdout, &["Everything fits - no", "CUDA_VISIBLE_DEVICES is empty"]);
    let report = parse(&stats(&["--env", "--json"]).exited(0).stdout);
    let variables = items(&report["variables"]);
    assert!(variables.contains(&parse(r#"{"name": "CUDA_ODD", "value": "\"\\\n"}"#)));
    assert!(variables.iter().all(|variable| text(&variable["name"]) != "OTHER"));
    assert!(items(&report["devices"]).is_empty());
    for option in ["--all", "--usage", "--json"] {
        assert_says(stats(&[option]).exited(1).stderr, &["CUDA_VISIBLE_DEVICES is empty"]);
    }
    stats(&["--all", "--usage"]).exited(2);
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator to play a missing or old driver")]
fn a_missing_or_old_driver_is_a_problem_with_its_fix() {
    for (driver, fix) in [("0", "no NVIDIA driver"), ("11080", "Update the driver"), ("stub", "`stubs` folder")] {
        let report = run(example("stats").arg("--env").env("CUDA_SIM_DRIVER", driver)).exited(0).stdout;
        assert_says(report, &["Everything fits - no", fix]);
    }
}
