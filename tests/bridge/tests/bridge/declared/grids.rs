//! Launches whose blocks work together, and the queries that size them.

use cuda_safe::{DeviceBuffer, Launch, Result};

use crate::{integers, stream};

cuda_safe::kernels! {
    #[source = "kernels/grids.cu"]
    unsafe extern "CUDA" {
        #[handle = ROTATE]
        #[requires(launch == Launch::new(data.len() as u32, 1).cooperative())]
        safe fn rotate(data: &mut [i32]);

        #[gpu_only]
        #[requires(launch.grid() == (out.len() as u32).into() && launch.block().count() == 1)]
        safe fn cluster_ranks(out: &mut [i32]);
    }
}

#[test]
fn a_cooperative_grid_synchronises() -> Result<()> {
    let (stream, mut host) = (stream()?, integers(1)[..7].to_vec());
    let mut data = DeviceBuffer::from_slice(&stream, &host)?;
    assert!(rotate(&stream, Launch::new(7, 1), &mut data).is_err());
    rotate(&stream, Launch::new(7, 1).cooperative(), &mut data)?;
    host.rotate_left(1);
    assert_eq!(stream.to_vec(&data)?, host);
    Ok(())
}

/// Not under compute-sanitizer: CUDA refuses a call on purpose.
#[test]
fn a_cooperative_grid_too_large_to_run_at_once_is_refused_and_leaves_no_error_behind() -> Result<()> {
    let stream = stream()?;
    let mut data = DeviceBuffer::filled(&stream, 1 << 16, 3)?;
    let error = rotate(&stream, Launch::new(1 << 16, 1).cooperative(), &mut data).unwrap_err();
    assert!(error.is_recoverable() && error.to_string().contains("65536"), "{error}");
    rotate(&stream, Launch::new(2, 1).cooperative(), data.slice_mut(..2)?)?;
    assert_eq!(stream.to_vec(&data)?, vec![3; 1 << 16]);
    Ok(())
}

#[test]
fn larger_blocks_and_more_shared_memory_leave_room_for_fewer() -> Result<()> {
    let device = stream()?.device();
    ROTATE.prefer_shared_memory(device, 100)?;
    let small = ROTATE.blocks_per_multiprocessor(device, Launch::new(1, 32))?;
    for large in [Launch::new(1, 1024), Launch::new(1, 32).with_shared_bytes(60_000)] {
        assert!((1..small).contains(&ROTATE.blocks_per_multiprocessor(device, large)?), "{large}");
    }
    assert!(ROTATE.prefer_shared_memory(device, 101).is_err());
    Ok(())
}

/// Not under compute-sanitizer: CUDA refuses a call on purpose.
#[test]
#[cfg_attr(cuda_sim, ignore = "needs a GPU")]
fn blocks_form_clusters_where_the_gpu_has_them_and_are_refused_elsewhere() -> Result<()> {
    let stream = stream()?;
    let mut out = DeviceBuffer::filled(&stream, 8, i32::MIN)?;
    let ragged = cluster_ranks(&stream, Launch::new(8, 1).with_cluster(3), &mut out).unwrap_err();
    assert!(ragged.to_string().contains("divide"), "{ragged}");

    let launched = cluster_ranks(&stream, Launch::new(8, 1).with_cluster(4), &mut out);
    if stream.device().props()?.compute_capability >= (9, 0) {
        launched?;
        assert_eq!(stream.to_vec(&out)?, [0, 1, 2, 3, 0, 1, 2, 3]);
    } else {
        assert!(launched.is_err());
    }
    Ok(())
}
