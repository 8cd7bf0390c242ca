//! Structs of buffers, slices of buffers, and pitched buffers.

use cuda_safe::{BoolBuffer, DeviceBuffer, Launch, PitchedBuffer, Result};

use crate::{N, floats, integers, mapped, on_another_stream_and_in_a_graph, random, says, stream};

cuda_safe::kernels! {
    #[source = "kernels/buffers.cu"]
    unsafe extern "CUDA" {
        struct Particles<'a> {
            position: &'a mut [i32],
            velocity: &'a [i32],
            charge: Option<&'a [i32]>,
            #[len(position, velocity, charge)]
            n: i32,
        }

        #[launch(Launch::over(p.position.len()))]
        safe fn drift(p: Particles, dt: i32);

        struct System<'a> { dt: i32, particles: Particles<'a>, frozen: &'a [bool] }
        #[launch(Launch::over(system.frozen.len()))]
        #[requires(system.frozen.len() == system.particles.position.len())]
        safe fn step(system: System<'_>);

        struct Table<'a> { values: &'a [i32], #[len(values)] n: usize }
        #[launch(Launch::new(1, 1))]
        #[requires(out.len() == 1 && !table.values.is_empty())]
        safe fn last_of(out: &mut [i32], table: Table);

        #[launch(Launch::over(sum.len()))]
        #[requires(terms.iter().all(|term| term.len() == sum.len()))]
        safe fn add_all(sum: &mut [i32], terms: &[&[i32]], #[len(terms)] count: i32, #[len(sum)] n: i32);

        #[launch(Launch::new(arrays.len() as u32, 128))]
        safe fn scale_each(arrays: &[&mut [f32]], #[lens(arrays)] lengths: &[u32], factor: f32, slack: u32);

        #[launch(Launch::covering([out.width(), out.height(), 1], (16, 16)))]
        safe fn mirror(
            out: &mut [i32],
            #[pitch_bytes(out)] out_pitch: usize,
            input: &[i32],
            #[pitch(input)] input_pitch: i32,
            #[width(out, input)] width: i32,
            #[height(out, input)] height: i32,
        );
    }
}

#[test]
fn a_struct_carries_its_buffers_and_their_length() -> Result<()> {
    let (stream, speeds, charges) = (stream()?, integers(1), integers(2));
    let (velocity, charge) =
        (DeviceBuffer::from_slice(&stream, &speeds)?, DeviceBuffer::from_slice(&stream, &charges)?);
    let mut position = DeviceBuffer::filled(&stream, N, 9)?;
    let mut particles = Particles { position: position.view_mut(), velocity: velocity.view(), charge: None };
    drift(&stream, &mut particles, 2)?;
    drift(&stream, &mut particles, 3)?;

    particles.charge = Some(charge.slice(1..)?);
    says(drift(&stream, &mut particles, 1), &["position.len() = 1003, velocity.len() = 1003, charge.len() = 1002"]);
    particles.charge = Some(charge.view());
    drift(&stream, &mut particles, 1)?;
    let frozen = random(3, |generator| generator.bool());
    step(&stream, System { dt: 100, particles, frozen: &BoolBuffer::from_slice(&stream, &frozen)? })?;
    let expected: Vec<_> = (0..N).map(|i| 9 + speeds[i] * (5 + charges[i] + if frozen[i] { 0 } else { 100 })).collect();
    assert_eq!(stream.to_vec(&position)?, expected);

    let table = Table { values: charge.view() };
    last_of(&stream, position.slice_mut(..1)?, &table)?;
    assert_eq!(stream.get(&position, 0)?, charges[N - 1]);
    Ok(())
}

#[test]
fn structs_and_tables_are_ordered_and_captured() -> Result<()> {
    on_another_stream_and_in_a_graph(
        |stream, x, v| drift(stream, Particles { position: x.view_mut(), velocity: v.view(), charge: None }, 4),
        |x, v| x + 4 * v,
    )?;
    on_another_stream_and_in_a_graph(|stream, sum, term| add_all(stream, sum, [term, term, term]), |x, y| x + 3 * y)
}

#[test]
fn a_slice_of_buffers_becomes_a_table_with_their_lengths() -> Result<()> {
    let (stream, values) = (stream()?, floats(4));
    let lengths = [N, 0, 1, 300];
    let mut arrays =
        lengths.iter().map(|&len| DeviceBuffer::from_slice(&stream, &values[..len])).collect::<Result<Vec<_>>>()?;
    scale_each(&stream, &mut arrays, 0.5, 0)?;
    scale_each(&stream, &mut arrays[..0], 9.0, 0)?;
    for (array, len) in arrays.iter().zip(lengths) {
        assert_eq!(stream.to_vec(array)?, mapped(&values[..len], |x| x / 2.0));
    }
    let (mut sum, term) = (DeviceBuffer::zeros(&stream, 4)?, DeviceBuffer::zeros(&stream, 7)?);
    says(add_all(&stream, &mut sum, term.chunks(4)?), &["sum.len() = 4, the lengths of terms = [4, 3]"]);
    Ok(())
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the checker")]
fn the_checker_holds_a_kernel_to_the_slices_in_its_table() {
    cuda_safe::checker::expect_report("at byte 16 of a 16-byte slice", || {
        let stream = stream()?;
        scale_each(&stream, [DeviceBuffer::zeros(&stream, 8)?.slice_mut(..4)?], 2.0, 1)
    });
}

#[test]
fn a_pitched_buffer_gives_its_pitch_in_bytes_or_elements() -> Result<()> {
    let (stream, values) = (stream()?, integers(5));
    let (mut input, mut out) = (PitchedBuffer::zeros(&stream, 59, 17)?, PitchedBuffer::zeros(&stream, 59, 17)?);
    input.upload(&stream, &values)?;
    stream.fill(&mut out, i32::MIN)?;
    mirror(&stream, &mut out, &input)?;
    let mut result = vec![i32::MAX; N];
    out.download(&stream, &mut result)?;
    assert_eq!(result, values.chunks(59).flat_map(|row| row.iter().rev().copied()).collect::<Vec<_>>());
    says(mirror(&stream, &mut out, &PitchedBuffer::zeros(&stream, 58, 17)?), &["out.width() = 59, input.width() = 58"]);
    Ok(())
}
