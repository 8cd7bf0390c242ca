//! Ten ordinary kernels, guarded, beside the same kernels unguarded.

use std::time::Duration;

use cuda_safe::vector::float4;
use cuda_safe::{DeviceBuffer, Launch, Pod, Result, Stream, bytemuck};

use super::harness::{Bench, Medians, random_floats};

mod guarded {
    cuda_safe::kernels! {
        #[source = "peers/ordinary.cuh"]
        extern "CUDA" {
            pub fn saxpy(x: &[f32], y: &mut [f32], n: i32);
            pub fn transpose(input: &[f32], out: &mut [f32], n: i32);
            pub fn matmul_naive(a: &[f32], b: &[f32], c: &mut [f32], n: i32);
            pub fn matmul_tiled(a: &[f32], b: &[f32], c: &mut [f32], n: i32);
            pub fn stencil(input: &[f32], out: &mut [f32], n: i32);
            pub fn gather(table: &[f32], rows: &[i32], out: &mut [f32], width: i32);
            pub fn histogram(keys: &[i32], bins: &mut [i32], n: i32);
            pub fn spmv(starts: &[i32], columns: &[i32], values: &[f32], x: &[f32], y: &mut [f32], n: i32);
            pub fn softmax(input: &[f32], out: &mut [f32], width: i32);
            pub fn nbody(at: &[float4], force: &mut [float4], n: i32);
        }
    }
}

cuda_safe::kernels! {
    #[source = "peers/ordinary.cuh"]
    unsafe extern "CUDA" {
        unsafe fn saxpy(x: &[f32], y: &mut [f32], n: i32);
        unsafe fn transpose(input: &[f32], out: &mut [f32], n: i32);
        unsafe fn matmul_naive(a: &[f32], b: &[f32], c: &mut [f32], n: i32);
        unsafe fn matmul_tiled(a: &[f32], b: &[f32], c: &mut [f32], n: i32);
        unsafe fn stencil(input: &[f32], out: &mut [f32], n: i32);
        unsafe fn gather(table: &[f32], rows: &[i32], out: &mut [f32], width: i32);
        unsafe fn histogram(keys: &[i32], bins: &mut [i32], n: i32);
        unsafe fn spmv(starts: &[i32], columns: &[i32], values: &[f32], x: &[f32], y: &mut [f32], n: i32);
        unsafe fn softmax(input: &[f32], out: &mut [f32], width: i32);
        unsafe fn nbody(at: &[float4], force: &mut [float4], n: i32);
    }
}

/// The elements in a large buffer, which is also a square of `SIDE`.
const N: usize = 1 << 26;
const SIDE: i32 = 8192;
/// Launches to a wait.
const BATCH: usize = 5;

struct Suite<'a> {
    bench: &'a mut Bench,
    stream: Stream,
    all: Vec<Medians>,
}

type Side<'a, T> = &'a dyn Fn(&Stream, &mut DeviceBuffer<T>) -> Result<()>;

impl Suite<'_> {
    /// Times a kernel whose output has `len` elements. From the same start, both sides must give the same bits.
    fn compare<T: Pod>(&mut self, name: &str, len: usize, sides: [Side<T>; 2]) {
        let (stream, poison) = (&self.stream, random_floats(9, len * size_of::<T>() / 4));
        let start: Vec<T> = bytemuck::pod_collect_to_vec(&poison);
        let [mut ours, mut theirs] = [(); 2].map(|()| DeviceBuffer::from_slice(stream, &start).unwrap());
        let run = |side: Side<T>, out: &mut DeviceBuffer<T>, times| {
            (0..times).try_for_each(|_| side(stream, out)).and_then(|()| stream.synchronize()).unwrap();
        };
        run(sides[0], &mut ours, 1);
        run(sides[1], &mut theirs, 1);
        let results = [&ours, &theirs].map(|out| stream.to_vec(out).unwrap());
        let [guarded, plain, before] = [&results[0], &results[1], &start].map(|it| bytemuck::cast_slice::<T, u8>(it));
        assert!(guarded == plain && plain != before, "the guard has changed the result of `{name}`");

        let (guarded, plain) = (|| run(sides[0], &mut ours, BATCH), || run(sides[1], &mut theirs, BATCH));
        let time = Duration::from_millis(150);
        let medians = self.bench.measure_in_turns(&format!("guard/{name}"), time, 1, guarded, plain);
        self.all.extend(medians.map(|medians| medians.per(BATCH)));
    }
}

pub fn rows(bench: &mut Bench) {
    if !Bench::is_wanted("guard") {
        return;
    }
    let (stream, mut random) = (Stream::new(bench.device).unwrap(), fastrand::Rng::with_seed(22));
    let upload = |values: Vec<i32>| DeviceBuffer::from_slice(&stream, &values).unwrap();
    let mut indices = |len: usize, end: i32| upload((0..len).map(|_| random.i32(0..end)).collect());
    let (rows, keys, columns) = (indices(1 << 16, 50_000), indices(N, 1 << 16), indices(N, 1 << 20));
    let starts = upload((0..=1 << 20).map(|row| 64 * row).collect());
    let [a, b] = [7, 8].map(|seed| DeviceBuffer::from_slice(&stream, &random_floats(seed, N)).unwrap());
    let bodies: Vec<float4> = bytemuck::pod_collect_to_vec(&random_floats(6, 4 << 16));
    let bodies = DeviceBuffer::from_slice(&stream, &bodies).unwrap();
    let mut suite = Suite { bench, stream, all: Vec::new() };

    macro_rules! compare {
        ($kernel:ident<<$grid:tt, $block:tt>>($($input:expr),*; $len:expr; $n:expr)) => {
            suite.compare(stringify!($kernel), $len, [
                &|stream, out| guarded::$kernel(stream, Launch::new($grid, $block), $($input,)* out, $n),
                // SAFETY: the guarded kernel has run first with the same arguments, and has not strayed.
                &|stream, out| unsafe { $kernel(stream, Launch::new($grid, $block), $($input,)* out, $n) },
            ])
        };
    }
    compare!(saxpy<<262_144, 256>>(&a; N; N as i32));
    compare!(transpose<<(256, 256), (32, 8)>>(&a; N; SIDE));
    compare!(matmul_naive<<(64, 256), (32, 8)>>(&a, &b; 1 << 22; 2048));
    compare!(matmul_tiled<<(64, 64), (32, 32)>>(&a, &b; 1 << 22; 2048));
    compare!(stencil<<(256, 1024), (32, 8)>>(&a; N; SIDE));
    compare!(gather<<65_536, 256>>(&a, &rows; N; 1024));
    compare!(histogram<<2048, 256>>(&keys; 1 << 16; N as i32));
    compare!(spmv<<131_072, 256>>(&starts, &columns, &a, &b; 1 << 20; 1 << 20));
    compare!(softmax<<8192, 256>>(&a; N; 1024));
    compare!(nbody<<256, 256>>(&bodies; 1 << 16; 1 << 16));

    let Suite { all, .. } = suite;
    let mean = |side: fn(&Medians) -> Duration| {
        let logs = all.iter().map(|medians| side(medians).as_secs_f64().ln());
        Duration::from_secs_f64((logs.sum::<f64>() / all.len() as f64).exp())
    };
    if !all.is_empty() {
        bench.add_row("guard", 0.88, Medians { ours: mean(|it| it.ours), peer: mean(|it| it.peer) });
    }
    bench.add_worst("guard_worst", 0.55, all);
}
