use cuda_safe::{Device, DeviceBuffer, Launch, Result, Stream};

cuda_safe::kernels! {
    #[source = "kernels/saxpy.cu"]
    extern "CUDA" {
        // The build checks these types against the C++, and guards the kernel: if it tries to leave its slices, the next
        // wait returns an error with the line.
        fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[len(x, y)] n: usize);
    }
}

/// Computes `a * x + y` on `device`.
fn scale_and_add(device: Device, a: f32, x: &[f32], y: &[f32]) -> Result<Vec<f32>> {
    let stream = Stream::new(device)?;
    let x = DeviceBuffer::from_slice(&stream, x)?;
    let mut y = DeviceBuffer::from_slice(&stream, y)?;
    saxpy(&stream, Launch::over(y.len()), a, &x, &mut y)?;
    stream.to_vec(&y)
}

fn main() -> Result<()> {
    let device = Device::new(0)?;
    let result = scale_and_add(device, 2.0, &[1.0, 2.0, 3.0], &[10.0, 20.0, 30.0])?;
    println!("2 * [1, 2, 3] + [10, 20, 30] = {result:?} on {}", device.props()?.name);
    Ok(())
}

#[test]
fn the_kernel_agrees_with_the_cpu() -> Result<()> {
    // The length leaves the last block partly idle.
    let x: Vec<f32> = (0..1000).map(|i| (i * 37 % 101) as f32).collect();
    let y: Vec<f32> = (0..1000).map(|i| (i * 53 % 89) as f32).collect();
    let expected: Vec<f32> = x.iter().zip(&y).map(|(x, y)| 0.5 * x + y).collect();
    assert_eq!(scale_and_add(Device::new(0)?, 0.5, &x, &y)?, expected);
    Ok(())
}
