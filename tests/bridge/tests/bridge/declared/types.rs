//! Each kind of parameter arrives intact.

use cuda_safe::half::{bf16, f16};
use cuda_safe::vector::{float3, float4, uchar4};
use cuda_safe::{DeviceBuffer, Launch, Result};

use crate::{N, floats, integers, mapped, one_thread, random, stream};

mod bools;
mod derived;

cuda_safe::kernels! {
    #[name = "geometry::Affine"]
    struct Affine { scale: f32, shift: f64, flip: bool }

    #[source = "kernels/types.cuh"]
    unsafe extern "CUDA" {
        #[name = "geometry::Particle"]
        #[derive(Clone, Default)]
        #[repr(C, align(16))]
        struct Particle {
            #[name = "at"]
            position: float3,
            tags: [i32; 2],
            #[padding]
            pad: [u8; 12],
        }

        struct Span { n: i32, data: *mut f32 }

        #[derive(Default)]
        struct Vectors {
            a: char2, b: char3, c: char4, d: uchar2, e: uchar3, f: uchar4,
            g: short2, h: short3, i: short4, j: ushort2, k: ushort3, l: ushort4,
            m: int2, n: int3, o: int4, p: uint2, q: uint3, r: uint4,
            s: longlong2, t: longlong3, u: ulonglong2, v: ulonglong3,
            w: float2, x: float3, y: float4, z: double2, aa: double3, bb: half2, cc: bfloat162,
        }

        safe fn transform(data: &mut [f64], by: Affine, #[len(data)] n: i32);
        safe fn drift(particles: &mut [Particle], by: float3, #[len(particles)] n: i32);

        #[requires(out.len() == input.len())]
        safe fn swizzle(out: &mut [uchar4], input: &[float4], #[len(out)] n: i32);

        #[requires(a.len() == out.len() && b.len() == out.len())]
        safe fn widen(out: &mut [f32], a: &[half::f16], b: &[bf16], scale: f16, #[len(out)] n: i32);

        #[requires(bias.is_none_or(|bias| bias.len() == out.len()))]
        #[requires(copy.is_none_or(|copy| copy.len() + 1 > out.len()))]
        safe fn biased(out: &mut [f32], bias: Option<&[f32]>, copy: Option<&mut [f32]>, #[len(out)] n: i32, #[len(bias)] biases: i32);

        unsafe fn fill_span(span: Span, value: *const f32);

        #[requires(out.len() == rows.len())]
        safe fn row_sums(out: &mut [i32], rows: &[[i32; 3]], mode: i32, twice: bool, #[len(out)] n: i32);

        #[requires(out.len() == 6 && launch.threads() == 1)]
        safe fn scalars(out: &mut [i64], stream: i8, b: u8, __arguments: i16, __argument0: u16, E: i64, r#type: u64);

        #[requires(out.len() == 1 && launch.threads() == 1)]
        safe fn last_vector(out: &mut [f32], all: Vectors);
    }
}

#[test]
fn a_padded_struct_goes_by_value() -> Result<()> {
    let (stream, host) = (stream()?, mapped(&integers(1), f64::from));
    let mut data = DeviceBuffer::from_slice(&stream, &host)?;
    transform(&stream, Launch::over(N), &mut data, Affine { scale: 1.5, shift: 0.25, flip: true })?;
    assert_eq!(stream.to_vec(&data)?, mapped(&host, |x| -x * 1.5 + 0.25));
    Ok(())
}

#[test]
fn an_aligned_struct_is_an_element() -> Result<()> {
    let particle =
        |x: i32| Particle { position: [x as f32, 1.0, -x as f32].into(), tags: [x, 0], ..Particle::default() };
    let (stream, host) = (stream()?, mapped(&integers(2), particle));
    let mut particles = DeviceBuffer::from_slice(&stream, &host)?;
    drift(&stream, Launch::over(N), &mut particles, float3 { x: 2.0, y: 9.0, z: 3.0 })?;
    let drifted = |old: Particle| {
        let float3 { x, y, z } = old.position;
        Particle { position: [x + 2.0, y, z + 3.0].into(), tags: [old.tags[0]; 2], ..old }
    };
    assert_eq!(stream.to_vec(&particles)?, mapped(&host, drifted));
    Ok(())
}

#[test]
fn vectors_are_elements() -> Result<()> {
    let (stream, bytes) = (stream()?, random(3, |generator| generator.u32(..).to_le_bytes()));
    let input = DeviceBuffer::from_slice(&stream, &mapped(&bytes, |lanes| float4::from(lanes.map(f32::from))))?;
    let mut out = DeviceBuffer::filled(&stream, N, uchar4::from([0xaa; 4]))?;
    swizzle(&stream, Launch::over(N), &mut out, &input)?;
    assert_eq!(stream.to_vec(&out)?, mapped(&bytes, |[x, y, z, w]| uchar4::from([w, z, y, x])));
    Ok(())
}

#[test]
fn every_vector_type_has_cudas_layout() -> Result<()> {
    let stream = stream()?;
    let mut out = DeviceBuffer::filled(&stream, 1, f32::NAN)?;
    last_vector(&stream, one_thread(), &mut out, Vectors { aa: [1.0, 2.0, 3.0].into(), ..Vectors::default() })?;
    assert_eq!(stream.to_vec(&out)?, [3.0]);
    Ok(())
}

#[test]
fn half_precision_goes_by_slice_and_by_value() -> Result<()> {
    let (stream, a, b) = (stream()?, mapped(&floats(4), f16::from_f32), mapped(&floats(5), bf16::from_f32));
    let mut out = DeviceBuffer::filled(&stream, N, f32::NAN)?;
    let (device_a, device_b) = (DeviceBuffer::from_slice(&stream, &a)?, DeviceBuffer::from_slice(&stream, &b)?);
    widen(&stream, Launch::over(N), &mut out, &device_a, &device_b, f16::from_f32(0.5))?;
    let expected: Vec<_> = a.iter().zip(&b).map(|(a, b)| a.to_f32() * 0.5 + b.to_f32()).collect();
    assert_eq!(stream.to_vec(&out)?, expected);
    Ok(())
}

#[test]
fn an_absent_slice_is_a_null_pointer_of_length_zero() -> Result<()> {
    let (stream, host) = (stream()?, floats(6));
    let bias = DeviceBuffer::from_slice(&stream, &host)?;
    let (mut out, mut copy) =
        (DeviceBuffer::filled(&stream, N, f32::NAN)?, DeviceBuffer::filled(&stream, N, f32::NAN)?);
    biased(&stream, Launch::over(N), &mut out, None, None)?;
    assert_eq!(stream.to_vec(&out)?, [-1.0; N]);
    biased(&stream, Launch::over(N), &mut out, Some(bias.view()), Some(copy.view_mut()))?;
    assert_eq!(stream.to_vec(&copy)?, mapped(&host, |x| x + N as f32));

    let error = biased(&stream, Launch::over(N), &mut out, Some(bias.slice(..5)?), None).unwrap_err();
    assert!(error.to_string().contains("out.len() = 1003, bias.len() = Some(5)"), "{error}");
    Ok(())
}

#[test]
fn an_unsafe_kernel_takes_raw_pointers() -> Result<()> {
    let stream = stream()?;
    let (mut data, value) = (DeviceBuffer::filled(&stream, N, f32::NAN)?, DeviceBuffer::from_slice(&stream, &[2.5])?);
    let span = Span { n: N as i32, data: data.view_mut().as_mut_ptr() };
    // SAFETY: both buffers are long enough, are used on this stream alone, and outlive the download below.
    unsafe { fill_span(&stream, Launch::over(N), span, value.view().as_ptr())? };
    assert_eq!(stream.to_vec(&data)?, [2.5; N]);
    Ok(())
}

#[test]
fn arrays_enums_and_bools_arrive() -> Result<()> {
    let (stream, host) = (stream()?, random(7, |generator| [(); 3].map(|()| generator.i32(0..1000))));
    let (mut out, rows) = (DeviceBuffer::filled(&stream, N, -1)?, DeviceBuffer::from_slice(&stream, &host)?);
    row_sums(&stream, Launch::over(N), &mut out, &rows, 0, true)?;
    assert_eq!(stream.to_vec(&out)?, mapped(&host, |[a, b, c]| 2 * (a + b + c)));
    row_sums(&stream, Launch::over(N), &mut out, &rows, 1, false)?;
    assert_eq!(stream.to_vec(&out)?, [0; N]);
    Ok(())
}

#[test]
fn integers_of_each_size_arrive_whatever_their_names() -> Result<()> {
    let stream = stream()?;
    let mut out = DeviceBuffer::filled(&stream, 6, 0)?;
    scalars(&stream, one_thread(), &mut out, -3, 250, -30_000, 60_000, -1 << 40, 1 << 50)?;
    assert_eq!(stream.to_vec(&out)?, [-3, 250, -30_000, 60_000, -1 << 40, 1 << 50]);
    Ok(())
}
