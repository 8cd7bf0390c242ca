//! CUDA's graphs, as they are recorded and as they are launched.

use std::ptr;

use cuda_sys::{cudaGraph_t, cudaGraphExec_t};

use crate::base::{Attempt, retry_once};
use crate::runtime::Device;

pub(super) struct Recording {
    pub(super) raw: cudaGraph_t,
    pub(super) device: Device,
}

// SAFETY: a graph may be used from any thread, one at a time.
unsafe impl Send for Recording {}

impl Recording {
    /// The pieces one after the other. There is at least one.
    pub(super) fn join(mut pieces: Vec<Self>) -> Attempt<Self> {
        if pieces.len() == 1 {
            return Ok(pieces.remove(0));
        }
        let (mut raw, mut last) = (ptr::null_mut(), None);
        // SAFETY: the pieces are live, and each pointer is valid for its read or write. A child is a copy of its piece.
        unsafe {
            call!(cudaGraphCreate(&mut raw, 0))?;
            let whole = Self { raw, device: pieces[0].device };
            for piece in pieces {
                let (mut nodes, mut child) = (0, ptr::null_mut());
                call!(cudaGraphGetNodes(piece.raw, ptr::null_mut(), &mut nodes))?;
                if nodes > 0 {
                    let before = last.as_ref().map_or(ptr::null(), ptr::from_ref);
                    call!(cudaGraphAddChildGraphNode(&mut child, raw, before, last.iter().len(), piece.raw))?;
                    last = Some(child);
                }
            }
            Ok(whole)
        }
    }

    pub(super) fn instantiate(&self) -> Attempt<Executable> {
        self.device.select()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the graph is live, and the pointer is valid for a write.
        unsafe { call!(cudaGraphInstantiateWithFlags(&mut raw, self.raw, 0)) }?;
        Ok(Executable { raw, device: self.device })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and executables made from it do not need it.
        let _ = retry_once(|| self.device.select().and_then(|()| unsafe { call!(cudaGraphDestroy(self.raw)) }));
    }
}

pub(super) struct Executable {
    pub(super) raw: cudaGraphExec_t,
    device: Device,
}

// SAFETY: an executable graph may be used from any thread, one at a time.
unsafe impl Send for Executable {}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the graph is ours. The runtime lets queued launches finish.
        let _ = retry_once(|| self.device.select().and_then(|()| unsafe { call!(cudaGraphExecDestroy(self.raw)) }));
    }
}
