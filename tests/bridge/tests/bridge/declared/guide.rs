//! The program of `docs/from-cuda-c.md`, in both its languages.

use cuda_safe::{Device, DeviceBuffer, Launch, Result, Stream};

cuda_safe::kernels! {
    #[source = "kernels/guide.cu"]
    extern "CUDA" {
        #[name = "weights"]
        static WEIGHTS: [f32; 3];

        fn smooth(out: &mut [f32], input: &[f32], #[len(out, input)] n: i32);
    }
}

fn smooth_in_rust(signal: &[f32]) -> Result<Vec<f32>> {
    let stream = Stream::new(Device::new(0)?)?;
    let input = DeviceBuffer::from_slice(&stream, signal)?;
    let mut out = DeviceBuffer::zeros(&stream, signal.len())?;
    WEIGHTS.write(&stream, &[0.25, 0.5, 0.25])?;
    smooth(&stream, Launch::over(signal.len()), &mut out, &input)?;
    stream.to_vec(&out)
}

unsafe extern "C" {
    fn smooth_in_c(signal: *const f32, result: *mut f32, n: i32);
}

#[test]
fn the_guides_two_programs_smooth_alike() -> Result<()> {
    let signal = crate::floats(1);
    let at = |i: usize| signal[i.min(signal.len() - 1)];
    let expected: Vec<_> =
        (0..signal.len()).map(|i| (at(i.saturating_sub(1)) + 2.0 * at(i) + at(i + 1)) / 4.0).collect();
    assert_eq!(smooth_in_rust(&signal)?, expected);

    let mut result = vec![f32::NAN; signal.len()];
    // SAFETY: both arrays have this length, and no Rust launch of the kernel is in flight.
    unsafe { smooth_in_c(signal.as_ptr(), result.as_mut_ptr(), signal.len() as i32) };
    assert_eq!(result, expected);
    Ok(())
}
