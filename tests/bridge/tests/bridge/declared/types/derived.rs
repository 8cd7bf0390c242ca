//! `Pod` can be derived in a crate that, like this one, does not depend on bytemuck.
#![forbid(unsafe_code)]

use cuda_safe::{DeviceBuffer, Pod, Result, Zeroable};

use crate::{integers, mapped, stream};

#[derive(Clone, Copy, Debug, PartialEq, cuda_safe::Pod, cuda_safe::Zeroable)]
#[repr(C)]
struct Sample {
    time: Tagged<u32>,
    values: [i16; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
struct Tagged<T>(T);

#[test]
fn a_derived_pod_is_an_element() -> Result<()> {
    let stream = stream()?;
    let host = mapped(&integers(3), |n| Sample { time: Tagged(n.unsigned_abs()), values: [n as i16, 7] });
    assert_eq!(stream.to_vec(&DeviceBuffer::from_slice(&stream, &host)?)?, host);
    Ok(())
}
