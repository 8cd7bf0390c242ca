use cuda_safe::{Pod, Zeroable};

#[derive(Clone, Copy, cuda_safe::Pod, cuda_safe::Zeroable)]
#[bytemuck(crate = "cuda_safe::bytemuck")]
#[repr(C)]
struct Padded(u8, u32);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
struct PaddedAtTheEnd(u32);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MaybePadded<T>(u8, T);

#[derive(Clone, Copy, Pod, Zeroable)]
struct Unordered(u32, u32);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Flag(bool);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(u8)]
enum Colour {
    Red,
}

fn main() {}
