//! One device's use of another's memory.

use cuda_sys::cudaError;

use super::{Context, Device};
use crate::base::{Attempt, ErrorKind, Result, attempt, fork, lock, refuse};

impl Device {
    /// Whether the hardware lets this device's kernels use the memory of `peer`, a different device. It fails only in a
    /// forked child, or if the driver does.
    #[doc(alias = "cudaDeviceCanAccessPeer")]
    pub fn can_access(self, peer: Device) -> Result<bool> {
        attempt(doing!("ask whether {self} reaches {peer}"), || {
            fork::check()?;
            let mut can = 0;
            // SAFETY: the pointer is valid for a write.
            unsafe { call!(cudaDeviceCanAccessPeer(&mut can, self.raw(), peer.raw())) }?;
            Ok(can != 0)
        })
    }

    /// Lets this device's streams and kernels use buffers of `peer` as their own. It holds in one direction, and asking
    /// twice is harmless. It fails unless this device [can access](Self::can_access) that one.
    #[doc(alias = "cudaDeviceEnablePeerAccess")]
    pub fn enable_peer_access(self, peer: Device) -> Result<()> {
        attempt(doing!("give {self} access to {peer}"), || {
            if self == peer || self.context()?.reaches(peer) {
                return Ok(());
            }
            if !self.can_access(peer)? {
                return refuse(ErrorKind::Unsupported, "they have no direct link. Use Stream::copy_peer instead");
            }
            peer.context()?.pool.open_to(self)?;
            let context = self.context()?;
            // SAFETY: the call has no preconditions.
            match unsafe { call!(cudaDeviceEnablePeerAccess(peer.raw(), 0)) } {
                Err(cause) if !cause.is(cudaError::cudaErrorPeerAccessAlreadyEnabled) => return Err(cause),
                _ => lock(&context.peers).push(peer),
            }
            Ok(())
        })
    }

    pub(super) fn forget_peer(self, peer: Device) {
        if let Some(context) = self.started_context() {
            lock(&context.peers).retain(|&other| other != peer);
        }
    }
}

impl Context {
    pub(crate) fn reaches(&self, owner: Device) -> bool {
        owner == self.device || lock(&self.peers).contains(&owner)
    }

    /// Refuses memory of a device that this one has no access to.
    #[inline]
    pub(crate) fn check_reaches(&self, owner: Device) -> Attempt<()> {
        if self.reaches(owner) {
            return Ok(());
        }
        refuse(
            ErrorKind::WrongDevice,
            format!(
                "the memory is on {owner} and the stream is on {}. Use a stream of {owner}, move the data with \
                 Stream::copy_peer, or call Device::enable_peer_access",
                self.device
            ),
        )
    }
}
