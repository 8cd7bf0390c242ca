//! Each way in which a machine can be set up wrongly has its own message, with the fix.

use cuda_safe::{Device, DeviceBuffer, ErrorKind, Launch};

use crate::support::probes::affine;
use crate::support::{assert_says, example, in_child, run, stream};

#[track_caller]
fn opening_fails(variable: (&str, &str), kind: ErrorKind, says: &[&str]) {
    in_child(&[variable], || {
        let error = Device::new(0).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_says(error, says);
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs a pretended driver")]
fn a_missing_stub_or_old_driver_is_named() {
    opening_fails(("CUDA_SIM_DRIVER", "0"), ErrorKind::NoDriver, &["has no NVIDIA driver", "CUDA_SAFE_BACKEND=sim"]);
    opening_fails(("CUDA_SIM_DRIVER", "stub"), ErrorKind::NoDriver, &["stub", "LD_LIBRARY_PATH"]);
    opening_fails(
        ("CUDA_SIM_DRIVER", "11080"),
        ErrorKind::DriverMismatch,
        &["supports CUDA 11.8", "Update the driver"],
    );
}

/// Not under compute-sanitizer: the tool does not pass on an empty variable.
#[test]
fn a_wrong_list_of_visible_devices_is_quoted() {
    opening_fails(("CUDA_VISIBLE_DEVICES", ""), ErrorKind::NoDevice, &["CUDA_VISIBLE_DEVICES is empty", "Unset it"]);
    opening_fails(("CUDA_VISIBLE_DEVICES", "-1"), ErrorKind::NoDevice, &["is \"-1\"", "nvidia-smi -L"]);
    opening_fails(("CUDA_VISIBLE_DEVICES", "0,0"), ErrorKind::NoDevice, &["is \"0,0\"", "twice"]);
}

#[test]
fn a_device_number_past_the_last_is_an_error_with_the_range() {
    let count = Device::all().unwrap().len();
    assert_says(Device::new(count).unwrap_err(), &[&format!("device {count}"), &format!("from 0 to {}", count - 1)]);
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs a pretended failure")]
fn code_that_the_gpu_cannot_run_is_an_error_that_says_how_to_rebuild() {
    for (failure, kind, says) in [
        ("cudaFuncGetAttributes:*:209", ErrorKind::NoKernelImage, "no code for this GPU"),
        ("cudaFuncGetAttributes:*:222", ErrorKind::DriverMismatch, "newer than the driver"),
    ] {
        in_child(&[("CUDA_SIM_FAIL", failure)], || {
            let stream = stream();
            let error =
                affine(&stream, Launch::over(1), &mut DeviceBuffer::zeros(&stream, 1).unwrap(), 1, 1).unwrap_err();
            assert_eq!(error.kind(), kind);
            assert_says(error, &["`affine`", says, "CUDAARCHS"]);
        });
    }
}

#[test]
fn a_uuid_selects_a_device() {
    let mut raw = cuda_sys::cudaDeviceProp::default();
    // SAFETY: the pointer is valid for a write.
    assert_eq!(unsafe { cuda_sys::compat::get_device_properties(&mut raw, 0) }.0, 0);
    let start: String = raw.uuid.bytes[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    // A real card has MIG identifiers only when it is partitioned.
    for kind in if cuda_safe::SIMULATED { &["GPU", "MIG"][..] } else { &["GPU"] } {
        let ran = run(example("multigpu").arg("1000").env("CUDA_VISIBLE_DEVICES", format!("{kind}-{start}"))).exited(0);
        assert_says(ran.stdout, &["\n1 GPU(s) ", "All 1000 elements are right"]);
    }
}
