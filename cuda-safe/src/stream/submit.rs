//! How work enters a stream. Every kernel, copy, fill, graph and callback goes through [`Stream::enqueue`].

use cuda_sys::cudaStream_t;

use super::{Capture, Stream};
use crate::base::{Attempt, ErrorKind, fork, rarely, refuse};
use crate::runtime::{Access, Accesses, Claim};

impl Stream {
    /// Queues work in order with the other uses of `memory`. `work` makes the runtime's calls on the raw stream. It runs
    /// with the device selected, and may use no other memory.
    #[inline]
    pub(crate) fn submit<'a>(
        &'a self,
        memory: impl IntoIterator<IntoIter: Accesses<'a>>,
        work: impl FnOnce(cudaStream_t) -> Attempt<()>,
    ) -> Attempt<()> {
        let memory = memory.into_iter();
        self.check_reaches(memory.clone())?;
        self.enqueue::<false>(memory, work)
    }

    /// [`Self::submit`] for work that can use the memory of any device.
    pub(crate) fn submit_across_devices<'a>(
        &'a self,
        memory: impl Accesses<'a>,
        work: impl FnOnce(cudaStream_t) -> Attempt<()>,
    ) -> Attempt<()> {
        self.enqueue::<false>(memory, work)
    }

    /// [`Self::submit`] for work that also uses borrowed host memory. Nothing is running once it returns or unwinds.
    pub(crate) fn submit_and_wait(
        &self,
        memory: Access<'_>,
        work: impl FnOnce(cudaStream_t) -> Attempt<()>,
    ) -> Attempt<()> {
        self.live()?;
        self.check_reaches([memory].into_iter())?;
        self.enqueue::<true>([memory].into_iter(), work)?;
        self.timeline.report_faults()
    }

    #[inline(always)]
    fn enqueue<'a, const WAITS: bool>(
        &'a self,
        memory: impl Accesses<'a>,
        work: impl FnOnce(cudaStream_t) -> Attempt<()>,
    ) -> Attempt<()> {
        if let Some(captured) = &self.captured {
            return self.record_in_graph(captured, memory, work);
        }
        // This makes the stream wait for conflicting work. Dropping the claim records this work's own uses.
        let mut claim = Claim::new(&self.timeline, memory);
        claim.begin()?;
        if !WAITS {
            return work(self.timeline.raw());
        }
        Self::draining(mutant!(std::slice::from_ref(&self), &[]), || work(self.timeline.raw()))??;
        claim.completed();
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn record_in_graph<'a>(
        &self,
        captured: &Capture,
        memory: impl Accesses<'a>,
        work: impl FnOnce(cudaStream_t) -> Attempt<()>,
    ) -> Attempt<()> {
        self.device().select()?;
        if memory.clone().filter_map(|access| access.allocation()).any(|allocation| allocation.is_lent()) {
            return refuse(
                ErrorKind::NotCapturable,
                "a graph keeps its memory, and this memory is only lent for a scope. Use a PinnedBuffer or a DeviceBuffer",
            );
        }
        let mut recording = captured.record()?;
        recording.memory.extend(memory.filter_map(Access::hold));
        work(self.timeline.raw())
    }

    /// Runs `work`, then waits for `streams`, also if it panics.
    pub(crate) fn draining<R>(streams: &[&Self], work: impl FnOnce() -> R) -> Attempt<R> {
        struct Drain<'a>(&'a [&'a Stream]);
        impl Drain<'_> {
            fn wait(&mut self) -> Attempt<()> {
                let streams = std::mem::take(&mut self.0);
                streams.iter().map(|stream| wait!(stream.timeline.drain())).fold(Ok(()), Attempt::and)
            }
        }
        impl Drop for Drain<'_> {
            fn drop(&mut self) {
                let _ = wait!(self.wait(), "waits::a_panic");
            }
        }
        let mut drain = Drain(streams);
        let outcome = work();
        wait!(drain.wait(), "end_in_faults").map(|()| outcome)
    }

    /// Refuses memory of a device that this stream's has no access to.
    #[inline]
    fn check_reaches<'a>(&self, memory: impl Accesses<'a>) -> Attempt<()> {
        fork::check()?;
        let context = self.context();
        for allocation in memory.filter_map(|access| access.allocation()) {
            if allocation.device() != context.device {
                rarely(move || allocation.home().map_or(Ok(()), |home| context.check_reaches(home)))?;
            }
        }
        Ok(())
    }
}
