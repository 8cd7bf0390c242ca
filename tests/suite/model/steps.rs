//! Runs the steps of a program, with the views that one thread holds.

use cuda_safe::{Graph, Result, Stream, View, ViewMut};

use super::program::{Part, SHARED, Step, Work};
use crate::support::probes::one_thread;
use crate::support::{POISON, raw};

cuda_safe::kernels! {
    #[source = "tests/suite/model/kernels.cu"]
    unsafe extern "CUDA" {
        #[requires(launch.threads() == launch.block().x as u64)]
        pub safe fn scale(to: &mut [u32], #[len(to)] n: usize, factor: u32, offset: u32, cycles: i64);

        #[requires(launch.threads() == launch.block().x as u64 && from.len() == to.len())]
        pub safe fn blend(from: &[u32], to: &mut [u32], #[len(to)] n: usize, cycles: i64);
    }
}

/// What a thread holds of one buffer.
pub enum Holding<'a> {
    Nothing,
    Shared(View<'a, u32>),
    /// The elements from this one on.
    Own(usize, ViewMut<'a, u32>),
}

impl Holding<'_> {
    pub fn read(&self, part: &Part) -> Result<View<'_, u32>> {
        match self {
            Self::Shared(view) => view.slice(part.range.clone()),
            Self::Own(first, view) => view.slice(part.range.start - first..part.range.end - first),
            Self::Nothing => panic!("the program may not read {part:?}"),
        }
    }

    pub fn write(&mut self, part: &Part) -> Result<ViewMut<'_, u32>> {
        let Self::Own(first, view) = self else { panic!("the program may not write {part:?}") };
        view.slice_mut(part.range.start - *first..part.range.end - *first)
    }
}

fn both<'h>(held: &'h mut [Holding<'_>], from: &Part, to: &Part) -> Result<(View<'h, u32>, ViewMut<'h, u32>)> {
    if from.buffer != to.buffer {
        let [source, target] = held.get_disjoint_mut([from.buffer, to.buffer]).unwrap();
        return Ok((source.read(from)?, target.write(to)?));
    }
    let range = from.range.start.min(to.range.start)..from.range.end.max(to.range.end);
    let around = held[to.buffer].write(&Part { range, buffer: to.buffer })?;
    let (len, later) = (to.range.len(), around.len() - to.range.len());
    let (low, high) = around.into_split_at(later)?;
    let low = low.into_slice(..len)?;
    Ok(if from.range.start < to.range.start { (low.into(), high) } else { (high.into(), low) })
}

pub fn queue(stream: &Stream, held: &mut [Holding<'_>], work: &Work) -> Result<()> {
    match work {
        Work::Fill { to, value } => stream.fill(held[to.buffer].write(to)?, *value),
        Work::Scale { to, factor, offset, delay } => {
            scale(stream, one_thread(), held[to.buffer].write(to)?, *factor, *offset, *delay)
        }
        Work::Blend { from, to, delay } => {
            both(held, from, to).and_then(|(from, to)| blend(stream, one_thread(), from, to, *delay))
        }
        Work::Copy { from, to } => both(held, from, to).and_then(|(from, to)| stream.copy(from, to)),
        Work::LentCopy { from, to } => both(held, from, to).and_then(|(from, to)| raw::lent_copy(stream, from, to)),
    }
}

/// Returns what the step observes.
pub fn take(
    stream: &Stream,
    held: &mut [Holding<'_>],
    graphs: &[Option<Graph>],
    step: &Step,
) -> Result<Option<Vec<u32>>> {
    match step {
        Step::Queue(work) => queue(stream, held, work)?,
        Step::CopyPeer { from, to } => both(held, from, to).and_then(|(from, to)| stream.copy_peer(from, to))?,
        Step::Upload { to, values } => stream.upload(values, held[to.buffer].write(to)?)?,
        Step::UploadShared { to, registers } => {
            let (len, to) = (to.range.len(), held[to.buffer].write(to)?);
            match registers {
                true => stream.device().host_scope(|scope| stream.copy(scope.register(&SHARED)?.slice(..len)?, to))?,
                false => stream.upload(&SHARED[..len], to)?,
            }
        }
        Step::Meddle(device) => raw::meddle(*device),
        Step::Download(from) => {
            let mut values = vec![POISON; from.range.len()];
            stream.download(held[from.buffer].read(from)?, &mut values)?;
            return Ok(Some(values));
        }
        Step::Replay(graph) => graphs[*graph].as_ref().unwrap().launch(stream)?,
        Step::Synchronize => stream.synchronize()?,
        Step::Poll => _ = stream.is_done()?,
    }
    Ok(None)
}
