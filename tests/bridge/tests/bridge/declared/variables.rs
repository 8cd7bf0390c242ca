//! Variables on the device are typed symbols.

use cuda_safe::{DeviceBuffer, Launch, Result};

use crate::{N, integers, mapped, stream};

cuda_safe::kernels! {
    #[source = "kernels/variables.cu"]
    unsafe extern "CUDA" {
        #[name = "coefficients"]
        static COEFFICIENTS: [i32; 3];
        #[name = "tally::evaluations"]
        static mut EVALUATIONS: u64;

        safe fn polynomial(data: &mut [i32], #[len(data)] n: i32);
    }
}

#[test]
fn launches_are_ordered_with_their_variables_across_streams() -> Result<()> {
    let (writer, launcher, host) = (stream()?, stream()?, integers(1));
    EVALUATIONS.write(&writer, &5)?;
    for round in 1..=20 {
        let mut data = DeviceBuffer::from_slice(&launcher, &host)?;
        COEFFICIENTS.write(&writer, &[round, -2, 3])?;
        polynomial(&launcher, Launch::over(N), &mut data)?;
        COEFFICIENTS.write(&writer, &[0; 3])?;
        assert_eq!(EVALUATIONS.read(&writer)?, 5 + round as u64 * N as u64);
        assert_eq!(launcher.to_vec(&data)?, mapped(&host, |x| 3 * x * x - 2 * x + round));
    }
    Ok(())
}
