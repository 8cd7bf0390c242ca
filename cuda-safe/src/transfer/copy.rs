//! Copies between buffers.

use std::any::type_name;

use bytemuck::Pod;

use super::{RawCopy, describe, same_length};
use crate::base::{Attempt, ErrorKind, Result, attempt, fork, observe, refuse};
use crate::runtime::Device;
use crate::stream::Stream;
use crate::view::{View, ViewMut};

impl Stream {
    /// Queues a copy between device, pinned, registered or managed memory, in any direction. If both sides are pinned
    /// or registered, CUDA makes the copy on this thread, after the stream's earlier work, so the call blocks. It fails
    /// if the lengths differ, or the rows of a pitched buffer do not [line up](View::lined_up_with) with the other side.
    #[doc(alias = "cudaMemcpyAsync")]
    pub fn copy<'a, 'b, T: Pod>(&self, from: impl Into<View<'a, T>>, to: impl Into<ViewMut<'b, T>>) -> Result<()> {
        let (from, mut to) = (from.into(), to.into());
        attempt(describe::<T>("copy", from.len(), self), || {
            same_shape(from, to.view())?;
            let copy = RawCopy::new(to.as_mut_ptr(), from.as_ptr(), from.len());
            // SAFETY: the views have this size and cannot overlap, and are kept until the copy ends.
            self.submit([from.access(), to.access()], |raw| unsafe { copy.enqueue(raw) })
        })
    }

    /// Like [`Self::copy`], but the two sides may be on any devices. It needs no peer access, and is faster with it. It
    /// fails as that does, and in a capture if it needs two devices.
    #[doc(alias = "cudaMemcpyPeerAsync")]
    pub fn copy_peer<'a, 'b, T: Pod>(&self, from: impl Into<View<'a, T>>, to: impl Into<ViewMut<'b, T>>) -> Result<()> {
        let (from, mut to) = (from.into(), to.into());
        let homes = [from.device(), to.device()];
        let is_plain = |home| home == self.device() || (homes.contains(&None) && self.context().reaches(home));
        if from.bytes() == 0 || fork::is_forked() || homes.into_iter().flatten().all(is_plain) {
            return self.copy(from, to);
        }
        let place = |home: Option<Device>| home.map_or("host or managed memory".into(), |device| device.to_string());
        let (len, copy) = (from.len(), RawCopy::new(to.as_mut_ptr(), from.as_ptr(), from.len()));
        attempt(
            doing!("copy {len} elements of {} from {} to {}", type_name::<T>(), place(homes[0]), place(homes[1])),
            || {
                same_shape(from, to.view())?;
                if self.is_capturing() {
                    let text = "a graph cannot hold a peer copy. Call enable_peer_access, and record Stream::copy";
                    return refuse(ErrorKind::NotCapturable, text);
                }
                // SAFETY: as in `copy`.
                self.submit_across_devices([from.access(), to.access()].into_iter(), |raw| unsafe {
                    let [Some(source), Some(target)] = homes.map(|home| home.map(Device::raw)) else {
                        return copy.enqueue(raw);
                    };
                    let RawCopy { to, from, bytes } = copy;
                    observe(
                        raw,
                        || copy.work(),
                        || call!(cudaMemcpyPeerAsync(to.cast(), target, from.cast(), source, bytes, raw)),
                    )
                })
            },
        )
    }
}

fn same_shape<T: Pod>(from: View<'_, T>, to: View<'_, T>) -> Attempt<()> {
    same_length(from.lined_up_with(to)?.len(), to.len())
}
