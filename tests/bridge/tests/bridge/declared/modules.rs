//! Text that is compiled at run time, and compiled code that is loaded then. `tests/compiling.rs` has what needs no device.

use cuda_safe::half::bf16;
use cuda_safe::module::Source;
use cuda_safe::profile::Profiler;
use cuda_safe::{DeviceBuffer, ErrorKind, Launch, Result, Stream};

use super::shared::{Mode, Transform};
use crate::{N, floats, integers, mapped, on_another_stream_and_in_a_graph, says, stream};

const TEXT: &str = include_str!("../../../kernels/module.cu");

cuda_safe::kernels! {
    #[module(Stepper)]
    unsafe extern "CUDA" {
        #[name = "offset"]
        static OFFSET: i32;
        #[name = "tally::calls"]
        static mut CALLS: u32;

        #[launch(Launch::over(x.len()))]
        safe fn advance(x: &mut [i32], y: &[i32], #[len(x, y)] n: i32);

        #[launch(Launch::new(1, 128).with_shared_bytes(4 * data.len()))]
        #[handle = reverse_kernel]
        safe fn reverse(data: &mut [i32], #[len(data)] n: i32);
    }

    #[module(Tuned)]
    unsafe extern "CUDA" {
        #[name = "scale<T, UNROLL>"]
        #[instances(T = [f32, bf16])]
        #[launch(Launch::over(data.len()))]
        safe fn scale<T>(data: &mut [T], #[len(data)] n: i32, transform: Transform);
    }
}

fn stepper(stream: &Stream, step: i32) -> Result<Stepper> {
    let source = Source::new(TEXT).named("stepper.cu").define("STEP", step);
    // SAFETY: each thread of either kernel writes its own elements.
    unsafe { Stepper::compile(stream.device(), &source) }
}

/// Uses every item of a module whose step is 1.
fn exercise(stream: &Stream, module: &Stepper) -> Result<()> {
    let values = integers(1);
    let (mut x, y) = (DeviceBuffer::filled(stream, N, 5)?, DeviceBuffer::from_slice(stream, &values)?);
    module.OFFSET.write(stream, &100)?;
    module.advance(stream, &mut x, &y)?;
    assert_eq!(stream.to_vec(&x)?, mapped(&values, |y| 105 + y));
    assert_eq!(module.CALLS.read(stream)?, 1);

    // This takes more shared memory than a kernel has without opting in, and comes from a thread that is new to CUDA.
    let long: Vec<_> = values.repeat(15);
    let mut data = DeviceBuffer::from_slice(stream, &long)?;
    module.reverse(stream, &mut data)?;
    std::thread::scope(|scope| scope.spawn(|| module.reverse(stream, data.slice_mut(..2)?)).join().unwrap())?;
    let mut expected: Vec<_> = long.into_iter().rev().collect();
    expected.swap(0, 1);
    assert_eq!(stream.to_vec(&data)?, expected);
    assert!(module.reverse_kernel().blocks_per_multiprocessor(stream.device(), Launch::new(1, 128))? > 0);
    module.reverse_kernel().prefer_shared_memory(stream.device(), 50)
}

#[test]
fn text_runs_and_each_module_has_variables_of_its_own() -> Result<()> {
    let stream = stream()?;
    let (first, second) = (stepper(&stream, 1)?, stepper(&stream, 1)?);
    exercise(&stream, &first)?;
    assert_eq!((second.OFFSET.read(&stream)?, second.device(), second.log()), (0, stream.device(), ""));
    exercise(&stream, &second)
}

/// The module is dropped with the closure, before the graph's launches.
#[test]
fn it_is_ordered_captured_and_profiled_and_outlives_its_handle() -> Result<()> {
    let (profiler, module) = (Profiler::start()?, stepper(&stream()?, 1)?);
    on_another_stream_and_in_a_graph(move |stream, x, y| module.advance(stream, x, y), |x, y| x + y)?;
    assert!(profiler.finish()?.activities().iter().any(|row| row.name == "advance"));
    Ok(())
}

#[test]
fn headers_options_and_instances_reach_the_compiler() -> Result<()> {
    let text = r#"
        #include <cuda_bf16.h>
        #include "types/shared.cuh"
        template <class T, int TIMES> __global__ void scale(T* data, int n, Transform transform) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) data[i] = T(float(data[i]) * TIMES * float(transform.amount));
        }"#;
    let (stream, header) = (stream()?, include_str!("../../../kernels/shared.cuh"));
    let source = Source::new(text).header("types/shared.cuh", header).define("UNROLL", 4).option("--use_fast_math");
    // SAFETY: each thread writes its own element.
    let tuned = unsafe { Tuned::compile(stream.device(), &source) }?;

    let (values, half) = (floats(2), Transform { mode: Mode::Scale, amount: 0.5 });
    let mut wide = DeviceBuffer::from_slice(&stream, &values)?;
    let mut narrow = DeviceBuffer::from_slice(&stream, &mapped(&values, bf16::from_f32))?;
    let graph = cuda_safe::Graph::capture(stream.device(), |stream| tuned.scale(stream, &mut narrow, half))?;
    tuned.scale(&stream, &mut wide, half)?;
    // Queued work and a graph each keep the code, which a trim would otherwise unload.
    drop(tuned);
    stream.device().trim()?;
    graph.launch(&stream)?;
    drop(graph);
    assert_eq!(stream.to_vec(&wide)?, mapped(&values, |x| 2.0 * x));
    assert_eq!(stream.to_vec(&narrow)?, mapped(&values, |x| bf16::from_f32(2.0 * x)));
    Ok(())
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the checker")]
fn the_checker_names_the_line_of_the_text() {
    cuda_safe::checker::expect_report("stepper.cu:15", || {
        let (stream, source) = (stream()?, Source::new(TEXT.replace("i < n) x", "i <= n) x")).named("stepper.cu"));
        // SAFETY: the checker ends the kernel.
        let module = unsafe { Stepper::compile(stream.device(), &source) }?;
        module.advance(&stream, &mut DeviceBuffer::zeros(&stream, 3)?, &DeviceBuffer::zeros(&stream, 3)?)
    });
}

#[test]
#[cfg(cuda_sim)]
fn the_simulator_runs_ptx_and_refuses_machine_code() -> Result<()> {
    let (stream, ptx) = (stream()?, include_str!("../../../kernels/module.ptx"));
    // SAFETY: each is the compiled text, or is refused.
    let load = |image: &str| unsafe { Stepper::load(stream.device(), image.as_bytes()) };
    for image in [ptx, &format!("\u{feff}{}", ptx.replace('\n', "\r\n"))] {
        exercise(&stream, &load(image)?)?;
    }
    assert_eq!(says(load("\x7fELF"), &["cannot run a cubin or a fatbin"]).kind(), ErrorKind::Unsupported);
    says(load(TEXT), &["it is not PTX, a cubin or a fatbin"]);
    says(load(&ptx.replace(".address_size 64", ".address_size wide")), &["line 5 of the PTX"]);
    says(load(&ptx.replace("reverse", "turn")), &["no one kernel `reverse`", "\"turn\""]);
    says(load(&ptx.replace("offset", "shift")), &["no variable `offset`"]);
    says(load(&ptx.replace(".param .u32 reverse", ".param .u64 reverse")), &["take [8, 4] bytes in Rust, but [8, 8]"]);
    Ok(())
}

#[test]
#[cfg(not(cuda_sim))]
fn ptx_cubins_and_fatbins_load_and_their_mistakes_are_named() -> Result<()> {
    let (stream, device) = (stream()?, stream()?.device());
    let (ptx, fatbin) =
        (include_str!(concat!(env!("OUT_DIR"), "/ptx")), include_bytes!(concat!(env!("OUT_DIR"), "/fatbin")));
    let cubin = Stepper::precompile(device.props()?.compute_capability, &Source::new(TEXT))?;
    // SAFETY: each is the compiled text, or is refused.
    let load = |image: &[u8]| unsafe { Stepper::load(device, image) };
    let saved_on_windows = format!("\u{feff}{}", ptx.replace('\n', "\r\n"));
    for image in [ptx.as_bytes(), saved_on_windows.as_bytes(), fatbin, &cubin] {
        exercise(&stream, &load(image)?)?;
    }
    says(load(&cubin[..cubin.len() - 1]), &["this cubin is cut short"]);
    says(load(&fatbin[..fatbin.len() - 1]), &["this fatbin is cut short"]);
    says(load(TEXT.as_bytes()), &["it is not PTX, a cubin or a fatbin"]);
    says(load(b""), &["it is not PTX"]);
    says(load(ptx.replace("ld.param", "ld.nonsense").as_bytes()), &["the driver's compiler says", ".nonsense"]);
    says(load(ptx.replace("reverse", "turn").as_bytes()), &["no one kernel `reverse`", "\"turn\""]);
    says(load(ptx.replace("offset", "shift").as_bytes()), &["no variable `offset`"]);
    says(
        load(ptx.replace(".param .u32 reverse", ".param .u64 reverse").as_bytes()),
        &["take [8, 4] bytes in Rust, but [8, 8]"],
    );
    let other = if device.props()?.compute_capability.0 == 8 { (9, 0) } else { (8, 0) };
    let error = says(load(&Stepper::precompile(other, &Source::new(TEXT))?), &["no code for this GPU"]);
    assert_eq!(error.kind(), ErrorKind::NoKernelImage);
    Ok(())
}
