// A kernel can write any bits, so a type with invalid bit patterns or with padding is no element.
use cuda_safe::{DeviceBuffer, Stream};

#[derive(Clone, Copy)]
enum Colour {
    Red,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Padded(u8, u32);

fn allocate(stream: &Stream) {
    let _ = DeviceBuffer::<bool>::zeros(stream, 1);
    let _ = DeviceBuffer::<char>::zeros(stream, 1);
    let _ = DeviceBuffer::<&'static u32>::zeros(stream, 1);
    let _ = DeviceBuffer::<Colour>::zeros(stream, 1);
    let _ = DeviceBuffer::<Padded>::zeros(stream, 1);
}

fn main() {}
