//! Declares and clears shared and local memory, so that a kernel cannot read what an earlier one left there.

use crate::code::{Block, Code};
use crate::output::{Text, emit};
use crate::regions::{Extent, Region};
use crate::trace::Trace;
use cuda_ptx::{Space, Type};

/// The widest store, in bytes.
const WIDE: u64 = 16;
/// Local variables up to this size are cleared at their first use. The tables that `sinf` and its kin build for huge
/// arguments are then cleared by almost no thread.
const MAX_LAZY: u64 = 64;

fn store(space: Space, width: u64, address: &str) -> String {
    match width {
        WIDE => format!("st{space}.v4.u32 [{address}], {{0, 0, 0, 0}};"),
        _ => format!("st{space}.u{} [{address}], 0;", 8 * width),
    }
}

/// The widest store that clears a shared variable exactly. Making it larger might take the block over its limit.
fn width(size: u64) -> u64 {
    1 << (size | WIDE).trailing_zeros()
}

/// Clears the bytes `first`, `first + step` and so on below `end`, and `width - 1` after each.
fn clear(region: &Region, width: u64, [first, step, end]: [&str; 3], code: &mut Code, out: &mut Text) {
    let ([at], [start, address], [is_done]) =
        (code.registers(Type::B32), code.registers(Type::B64), code.registers(Type::Pred));
    let (again, done) = (code.fresh("clear"), code.fresh("cleared"));
    emit!(out, "mov.u64 {start}, {}; mov.u32 {at}, {first};", region.name);
    emit!(out, "setp.ge.u32 {is_done}, {at}, {end}; @{is_done} bra {done}; {again}: .pragma \"nounroll\";");
    emit!(out, "cvt.u64.u32 {address}, {at}; add.u64 {address}, {address}, {start};");
    emit!(out, "{} add.u32 {at}, {at}, {step};", store(region.space, width, &address));
    emit!(out, "setp.ge.u32 {is_done}, {at}, {end}; @!{is_done} bra {again}; {done}:");
}

/// All threads of the block clear its shared memory together, and then meet.
pub(crate) fn clear_shared(regions: &[Region], code: &mut Code, out: &mut Text) {
    let mut shared: Vec<_> = regions.iter().filter(|it| it.space == Space::Shared).collect();
    if shared.is_empty() {
        return;
    }
    let [rank, threads, index, count, first, step, size, whole] = code.registers(Type::B32);
    emit!(out, "mov.u32 {rank}, %tid.z; mov.u32 {threads}, %ntid.z;");
    for axis in ["y", "x"] {
        emit!(out, "mov.u32 {index}, %tid.{axis}; mov.u32 {count}, %ntid.{axis};");
        emit!(out, "mad.lo.u32 {rank}, {rank}, {count}, {index}; mul.lo.u32 {threads}, {threads}, {count};");
    }
    let alignment = |it: &Region| if let Extent::Fixed(size) = it.extent { width(size).max(it.alignment) } else { 0 };
    // In this order, the greater alignments add the least padding.
    shared.sort_by_key(|it| std::cmp::Reverse(alignment(it)));
    for region in shared {
        let width = if let Extent::Fixed(size) = region.extent { width(size) } else { width(region.alignment) };
        emit!(out, "mul.lo.u32 {first}, {rank}, {width}; mul.lo.u32 {step}, {threads}, {width};");
        if let Extent::Fixed(size) = region.extent {
            emit!(out, ".shared .align {} .b8 {}[{}];", alignment(region), region.name, size.max(1));
            clear(region, width, [&first, &step, &size.to_string()], code, out);
        } else {
            emit!(out, "mov.u32 {size}, %dynamic_smem_size; and.b32 {whole}, {size}, -{width};");
            clear(region, width, [&first, &step, &whole], code, out);
            emit!(out, "add.u32 {first}, {whole}, {rank};");
            clear(region, 1, [&first, &threads, &size], code, out);
        }
    }
    emit!(out, "bar.sync 0;");
}

/// The local variables that are cleared at their first use: each one's region, size, and a predicate that it is not yet.
pub(crate) struct LazyLocals(Vec<(usize, u64, String)>);

/// Declares the local variables, and clears the large ones.
pub(crate) fn clear_local(regions: &[Region], code: &mut Code, out: &mut Text) -> LazyLocals {
    let mut lazy = Vec::new();
    for (index, region) in regions.iter().enumerate() {
        let (Space::Local, Extent::Fixed(size)) = (region.space, region.extent) else { continue };
        let size = size.max(1).next_multiple_of(WIDE);
        emit!(out, ".local .align {} .b8 {}[{size}];", region.alignment.max(WIDE), region.name);
        if size <= MAX_LAZY {
            let is_stale = code.register(Type::Pred);
            emit!(out, "mov.pred {is_stale}, 1;");
            lazy.push((index, size, is_stale));
        } else {
            clear(region, WIDE, ["0", &WIDE.to_string(), &size.to_string()], code, out);
        }
    }
    LazyLocals(lazy)
}

impl LazyLocals {
    /// Goes at the start of `block`.
    pub fn clear_for(&self, block: &Block, trace: &Trace, out: &mut Text) {
        for (region, size, is_stale) in &self.0 {
            if block.steps.iter().any(|step| trace.may_access(step, *region)) {
                for offset in (0..*size).step_by(WIDE as usize) {
                    let address = format!("{}+{offset}", trace.regions.all[*region].name);
                    emit!(out, "@{is_stale} {}", store(Space::Local, WIDE, &address));
                }
                emit!(out, "mov.pred {is_stale}, 0;");
            }
        }
    }
}
