//! A `memcpy` for data that this core will not read again.

const BLOCK: usize = 16 << 10;

/// Copies one or more blocks to an address that is a multiple of 64.
type CopyBlocks = unsafe fn(*mut u8, *const u8, usize);

/// Copies with non-temporal stores, where the CPU has them. They skip reading the destination, and leave no dirty lines
/// for the bus to fetch from this core's cache.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
pub(crate) unsafe fn copy_past_cache(to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { copy_to_shared_cache::<0>(to, from, bytes) }
}

/// [`copy_past_cache`] of zeros.
///
/// # Safety
///
/// As for [`std::ptr::write_bytes`].
pub(crate) unsafe fn zero_past_cache(to: *mut u8, bytes: usize) {
    static ZEROS: [u8; 2 * BLOCK] = [0; 2 * BLOCK];
    for done in (0..bytes).step_by(ZEROS.len()) {
        // SAFETY: the caller's promise, and the source is at least this long.
        unsafe { copy_past_cache(to.add(done), ZEROS.as_ptr(), ZEROS.len().min(bytes - done)) };
    }
}

/// Like [`copy_past_cache`], but `PAGES` of every four get plain stores, and the CPU is asked to move each of their lines
/// on to the shared cache. The bus reads them from there at full speed. A CPU that lacks `cldemote` ignores it.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
pub(super) unsafe fn copy_to_shared_cache<const PAGES: usize>(to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: the caller's promise, and this CPU has the instructions.
    unsafe { copy_with(widest_first::<PAGES>().next(), to, from, bytes) }
}

/// # Safety
///
/// As for [`copy_past_cache`], and this CPU can run `copy_blocks`.
unsafe fn copy_with(copy_blocks: Option<CopyBlocks>, to: *mut u8, from: *const u8, bytes: usize) {
    let head = to.align_offset(64).min(bytes);
    let blocks = (bytes - head) / BLOCK;
    // SAFETY: the steps cover the range once, and the blocks start on a cache line.
    unsafe {
        let Some(copy_blocks) = copy_blocks.filter(|_| blocks > 0) else {
            return to.copy_from_nonoverlapping(from, bytes);
        };
        let done = head + blocks * BLOCK;
        to.copy_from_nonoverlapping(from, head);
        copy_blocks(to.add(head), from.add(head), blocks);
        to.add(done).copy_from_nonoverlapping(from.add(done), bytes - done);
    }
}

/// The ways that this CPU has. A Xeon is 7 to 20% faster with stores of 64 bytes than with those of 16.
#[cfg(target_arch = "x86_64")]
fn widest_first<const PAGES: usize>() -> impl Iterator<Item = CopyBlocks> {
    /// Copies the current cache line of `\page`, a register at each of the offsets.
    #[rustfmt::skip]
    macro_rules! copy_line {
        ($load:literal, $store:literal, $register:literal, $offsets:literal) => {
            concat!(
                ".irp at, ", $offsets, "\n",
                $load, " ", $register, ", [rsi + \\page + \\at]\n",
                $store, " [rdi + \\page + \\at], ", $register, "\n",
                ".endr",
            )
        };
    }
    /// It walks a block's four pages side by side, because the hardware prefetches within a page only. It is assembly so
    /// that it is as fast in a dev build.
    macro_rules! copy_blocks {
        ($move:literal, $stream:literal, $register:literal, $offsets:literal $(, $last:literal)?) => {{
            unsafe fn copy_blocks<const PAGES: usize>(to: *mut u8, from: *const u8, blocks: usize) {
                // SAFETY: loads and stores stay within the blocks, a prefetch never faults, and the fence orders the
                // stores before whatever follows.
                unsafe {
                    std::arch::asm!(
                        "2:",
                        // How far ahead to claim lines. Past the last block they are another thread's.
                        "xor ecx, ecx",
                        "cmp rdx, 1",
                        "setne cl",
                        "shl ecx, 14",
                        "mov eax, 64",
                        "3:",
                        ".irp page, 0, 4096, 8192, 12288",
                        "prefetcht1 [rsi + \\page + 16384]",
                        ".if \\page < {cached}",
                        "prefetchw [rdi + rcx + \\page]",
                        copy_line!($move, $move, $register, $offsets),
                        "cldemote [rdi + \\page]",
                        ".else",
                        copy_line!($move, $stream, $register, $offsets),
                        ".endif",
                        ".endr",
                        "add rsi, 64",
                        "add rdi, 64",
                        "dec eax",
                        "jnz 3b",
                        "add rsi, 12288",
                        "add rdi, 12288",
                        "dec rdx",
                        "jnz 2b",
                        "sfence",
                        $($last,)?
                        cached = const PAGES * 4096,
                        in("rdi") to,
                        in("rsi") from,
                        in("rdx") blocks,
                        clobber_abi("sysv64"),
                        options(nostack),
                    );
                }
            }
            copy_blocks::<PAGES> as CopyBlocks
        }};
    }
    [
        is_x86_feature_detected!("avx512f").then_some(copy_blocks!("vmovups", "vmovntps", "zmm16", "0")),
        is_x86_feature_detected!("avx").then_some(copy_blocks!("vmovups", "vmovntps", "ymm0", "0, 32", "vzeroupper")),
        Some(copy_blocks!("movups", "movntps", "xmm0", "0, 16, 32, 48")),
    ]
    .into_iter()
    .flatten()
}

#[cfg(not(target_arch = "x86_64"))]
fn widest_first<const PAGES: usize>() -> impl Iterator<Item = CopyBlocks> {
    std::iter::empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_exactly_its_range_at_any_alignment_and_width() {
        let mut random = fastrand::Rng::with_seed(1);
        let source: Vec<u8> = (0..70_000).map(|_| random.u8(..)).collect();
        let ways = widest_first::<0>().chain(widest_first::<2>()).chain(widest_first::<4>());
        let ways: Vec<_> = ways.map(Some).chain([None]).collect();
        for len in [0, 1, 63, 16_383, 16_384, 16_447, 16_448, 49_152, 65_537] {
            for &way in ways.iter().cycle().take(100) {
                let (from, to) = (random.usize(..128), random.usize(..128));
                let mut actual = vec![0xA5; source.len()];
                let mut expected = actual.clone();
                expected[to..to + len].copy_from_slice(&source[from..from + len]);
                // SAFETY: both ranges are within their vectors, and the way is this CPU's.
                unsafe { copy_with(way, actual.as_mut_ptr().add(to), source.as_ptr().add(from), len) };
                assert!(actual == expected, "{len} bytes from {from} to {to}");
            }
        }
    }
}
