//! A `memcpy` for data that this core will not read again.

/// Copies with non-temporal stores, where the CPU has them. They skip reading the destination, and leave no dirty lines
/// for the bus to fetch from this core's cache.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
pub(crate) unsafe fn copy_past_cache(to: *mut u8, from: *const u8, bytes: usize) {
    let head = to.align_offset(64).min(bytes);
    // SAFETY: the three steps cover the range once, and the second starts on a cache line.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        let done = head + stream_blocks(to.add(head), from.add(head), bytes - head);
        to.add(done).copy_from_nonoverlapping(from.add(done), bytes - done);
    }
}

/// Copies the whole 16 KiB blocks, and returns their size. It walks a block's four pages side by side, because the
/// hardware prefetches within a page only. It is assembly so that it is as fast in a dev build.
///
/// # Safety
///
/// As for [`copy_past_cache`], and `to` is aligned to 64 bytes unless there is no whole block.
#[cfg(target_arch = "x86_64")]
unsafe fn stream_blocks(to: *mut u8, from: *const u8, bytes: usize) -> usize {
    const BLOCK: usize = 16 << 10;
    if bytes < BLOCK {
        return 0;
    }
    // SAFETY: loads and stores stay within the whole blocks, a prefetch never faults, and the fence orders the stores
    // before whatever follows.
    unsafe {
        std::arch::asm!(
            "2:",
            "mov {lines:e}, 64",
            "3:",
            ".irp page, 0, 4096, 8192, 12288",
            "prefetcht1 [{from} + \\page + 16384]",
            "movdqu xmm0, [{from} + \\page]",
            "movdqu xmm1, [{from} + \\page + 16]",
            "movdqu xmm2, [{from} + \\page + 32]",
            "movdqu xmm3, [{from} + \\page + 48]",
            "movntdq [{to} + \\page], xmm0",
            "movntdq [{to} + \\page + 16], xmm1",
            "movntdq [{to} + \\page + 32], xmm2",
            "movntdq [{to} + \\page + 48], xmm3",
            ".endr",
            "add {from}, 64",
            "add {to}, 64",
            "dec {lines:e}",
            "jnz 3b",
            "add {from}, 12288",
            "add {to}, 12288",
            "dec {blocks}",
            "jnz 2b",
            "sfence",
            from = inout(reg) from => _,
            to = inout(reg) to => _,
            blocks = inout(reg) bytes / BLOCK => _,
            lines = out(reg) _,
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            options(nostack),
        );
    }
    bytes / BLOCK * BLOCK
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn stream_blocks(_: *mut u8, _: *const u8, _: usize) -> usize {
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_exactly_its_range_at_any_alignment() {
        let mut random = fastrand::Rng::with_seed(1);
        let source: Vec<u8> = (0..70_000).map(|_| random.u8(..)).collect();
        for len in [0, 1, 63, 16_383, 16_384, 16_447, 16_448, 49_152, 65_537] {
            for _ in 0..20 {
                let (from, to) = (random.usize(..128), random.usize(..128));
                let mut actual = vec![0xA5; source.len()];
                let mut expected = actual.clone();
                expected[to..to + len].copy_from_slice(&source[from..from + len]);
                // SAFETY: both ranges are within their vectors.
                unsafe { copy_past_cache(actual.as_mut_ptr().add(to), source.as_ptr().add(from), len) };
                assert!(actual == expected, "{len} bytes from {from} to {to}");
            }
        }
    }
}
