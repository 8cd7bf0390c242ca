//! Kernels are found under any C++ name, and files do not disturb each other.

use cuda_safe::{DeviceBuffer, Launch, Result};

use crate::{N, floats, integers, mapped, one_thread, stream};

cuda_safe::kernels! {
    #[source = "kernels/names.cu"]
    unsafe extern "CUDA" {
        #[name = "outer::inner::negate"]
        safe fn negate(data: &mut [i32], #[len(data)] n: usize);
        safe fn hidden(data: &mut [i32], #[len(data)] n: i32);
        safe fn internal(data: &mut [i32], #[len(data)] n: i32);
        safe fn unmangled(data: &mut [i32], #[len(data)] n: i32);

        #[name = "halve"]
        #[requires(out.len() == input.len())]
        safe fn halve_f32(out: &mut [f32], input: &[f32], #[len(out)] n: i32);
        #[name = "halve"]
        #[requires(out.len() == input.len())]
        safe fn halve_i64(out: &mut [i64], input: &[i64], #[len(out)] n: i32);

        #[name = "times<int, 3>"]
        #[handle = TRIPLE]
        safe fn triple(data: &mut [i32], #[len(data)] n: u32);
        #[name = "times<int, -2>"]
        safe fn times_minus_two(data: &mut [i32], #[len(data)] n: u32);

        #[requires(out.len() == 1 && launch.threads() == 1)]
        safe fn mark(out: &mut [i32]);
        #[name = "stamp<int>"]
        #[requires(out.len() == 1 && launch.threads() == 1)]
        safe fn stamp(out: &mut [i32]);

        #[cfg(all(unix, not(unix)))]
        safe fn not_in_the_file();
    }

    #[source = "kernels/program.cu"]
    unsafe extern "CUDA" {
        #[name = "mark"]
        #[requires(out.len() == 1 && launch.threads() == 1)]
        safe fn other_mark(out: &mut [i32]);
        #[name = "stamp<int>"]
        #[requires(out.len() == 1 && launch.threads() == 1)]
        safe fn other_stamp(out: &mut [i32]);
        #[name = "unmangled"]
        #[requires(data.len() == 1 && launch.threads() == 1)]
        safe fn other_unmangled(data: &mut [i32], #[len(data)] n: i32);
    }

    #[source = "kernels/shapes.cu"]
    unsafe extern "CUDA" {
        #[requires(out.len() == 1 && launch.threads() == 1)]
        safe fn square_outline(out: &mut [i32], side: i32);
    }
}

unsafe extern "C" {
    safe fn mark_from_host() -> i32;
}

#[test]
fn namespaced_static_and_unmangled_kernels_run() -> Result<()> {
    let (stream, host, launch) = (stream()?, integers(1), Launch::over(N));
    let mut data = DeviceBuffer::from_slice(&stream, &host)?;
    negate(&stream, launch, &mut data)?;
    hidden(&stream, launch, &mut data)?;
    internal(&stream, launch, &mut data)?;
    unmangled(&stream, launch, &mut data)?;
    assert_eq!(stream.to_vec(&data)?, mapped(&host, |x| -x ^ 0x55 ^ 0x33 ^ 0x0f));
    Ok(())
}

#[test]
fn the_declared_types_pick_the_overload() -> Result<()> {
    let (stream, host) = (stream()?, floats(2));
    let mut out = DeviceBuffer::filled(&stream, N, f32::NAN)?;
    halve_f32(&stream, Launch::over(N), &mut out, &DeviceBuffer::from_slice(&stream, &host)?)?;
    assert_eq!(stream.to_vec(&out)?, mapped(&host, |x| x / 2.0));

    let host = mapped(&integers(3), |x| i64::from(x) << 33 | 1);
    let mut out = DeviceBuffer::filled(&stream, N, i64::MIN)?;
    halve_i64(&stream, Launch::over(N), &mut out, &DeviceBuffer::from_slice(&stream, &host)?)?;
    assert_eq!(stream.to_vec(&out)?, mapped(&host, |x| x / 2));
    Ok(())
}

#[test]
fn each_template_instance_is_its_own_kernel() -> Result<()> {
    let (stream, host) = (stream()?, integers(4));
    let mut data = DeviceBuffer::from_slice(&stream, &host)?;
    triple(&stream, Launch::over(N), &mut data)?;
    times_minus_two(&stream, Launch::over(N), &mut data)?;
    assert_eq!(stream.to_vec(&data)?, mapped(&host, |x| x * -6));
    Ok(())
}

#[test]
fn a_handle_answers_queries_about_its_kernel() -> Result<()> {
    assert_eq!(TRIPLE.attributes(stream()?.device())?.max_threads_per_block, 1024);
    Ok(())
}

#[test]
fn two_files_keep_their_own_kernels_of_one_name() -> Result<()> {
    let stream = stream()?;
    let mut out = DeviceBuffer::filled(&stream, 5, -1)?;
    mark(&stream, one_thread(), out.slice_mut(0..1)?)?;
    other_mark(&stream, one_thread(), out.slice_mut(1..2)?)?;
    stamp(&stream, one_thread(), out.slice_mut(2..3)?)?;
    other_stamp(&stream, one_thread(), out.slice_mut(3..4)?)?;
    other_unmangled(&stream, one_thread(), out.slice_mut(4..5)?)?;
    assert_eq!(stream.to_vec(&out)?, [1, 2, 10, 20, 30]);
    Ok(())
}

#[test]
fn the_host_launcher_of_a_file_with_a_main_can_be_called() {
    assert_eq!(mark_from_host(), 2);
}

#[test]
fn a_kernel_can_call_a_virtual_function() -> Result<()> {
    let stream = stream()?;
    let mut out = DeviceBuffer::filled(&stream, 1, -1)?;
    square_outline(&stream, one_thread(), &mut out, 6)?;
    assert_eq!(stream.to_vec(&out)?, [24]);
    Ok(())
}
