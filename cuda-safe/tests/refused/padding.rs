#[derive(Clone, Copy, cuda_safe::Pod, cuda_safe::Zeroable)]
#[bytemuck(crate = "cuda_safe::bytemuck")]
#[repr(C)]
struct Padded(u8, u32);

fn main() {}
