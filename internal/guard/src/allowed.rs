//! The list of allowed instructions. Soundness rests on it: what is not here is refused.
//!
//! An instruction belongs here only if it cannot reach memory except through the addresses that [`Effect::uses`] lists,
//! cannot end the context, and does not wait for a thread that has exited.

use crate::Action;
use cuda_ptx::{Instruction, Operand, Space, Type};

/// Instructions that only compute their first operand from the others, whatever their modifiers.
const ARITHMETIC: &str = "abs add addc and bfe bfi bfind bmsk brev clz cnot copysign cos cvt cvta div dp2a dp4a ex2 fma \
    fns isspacep lg2 lop3 mad mad24 madc max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp set setp shf \
    shl shr sin slct sqrt sub subc szext tanh testp xor vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 \
    vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl vshr vsub vsub2 vsub4";
/// Modifiers of an access that change neither its place nor its size. A cache policy is not among them, since the
/// hardware trusts its bits.
const CACHING: &str = "weak nc ca cg cs lu cv wb wt L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last \
    L1::no_allocate L2::64B L2::128B L2::256B";
const ORDERING: &str = "volatile relaxed acquire release acq_rel sc cta gl gpu sys";
const UPDATES: &str = "add and cas dec exch inc max min noftz or xor";
/// Special registers that stay the same while a thread runs.
const FIXED: &str = "%tid %ntid %ctaid %nctaid %laneid %lanemask_eq %lanemask_le %lanemask_lt %lanemask_ge %lanemask_gt \
    %nwarpid %nsmid %gridid %dynamic_smem_size %total_smem_size WARP_SZ %clusterid %nclusterid %cluster_ctaid \
    %cluster_nctaid %cluster_ctarank %cluster_nctarank %is_explicit_cluster";
const CHANGING: &str = "%warpid %smid %clock %clock_hi %clock64 %globaltimer %globaltimer_lo %globaltimer_hi";

/// How freely an instruction may be moved.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It touches only registers.
    Arithmetic,
    /// A load that may change places with other such loads.
    Load,
    /// Any other access.
    Ordered,
    /// Nothing moves across it: a barrier, a warp function, a branch.
    Fixed,
}

/// An address among an instruction's operands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct AddressUse {
    pub operand: usize,
    pub action: Action,
    /// `None` means that the address is generic.
    pub space: Option<Space>,
    pub size: u64,
    pub alignment: u64,
}

/// What an allowed instruction does.
pub(crate) struct Effect {
    pub kind: Kind,
    /// Whether its first operand is written.
    pub has_result: bool,
    pub uses: Vec<AddressUse>,
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(crate) fn is_special_register(name: &str) -> bool {
    is_among(FIXED, name) || is_among(CHANGING, name)
}

/// The operand that names the lanes of a warp function.
pub(crate) fn warp_mask(instruction: &Instruction) -> Option<&Operand> {
    let has_mask = is_among("shfl vote match redux", &instruction.opcode) && instruction.has("sync");
    instruction.operands.last().filter(|_| has_mask || instruction.has("warp"))
}

/// What `instruction` does, or why it is refused.
pub(crate) fn effect(instruction: &Instruction) -> Result<Effect, String> {
    let is_address = |&at: &usize| matches!(instruction.operands[at], Operand::Address(_));
    let addresses = (0..instruction.operands.len()).filter(is_address);
    let effect = known(instruction).filter(|effect| addresses.eq(effect.uses.iter().map(|it| it.operand)));
    effect.ok_or_else(|| {
        let advice = match &*instruction.opcode {
            "brx" => "it is an indirect branch, so use `if` in place of this `switch`",
            "alloca" | "stacksave" | "stackrestore" => "give the array a fixed size",
            "bar" | "barrier" | "mbarrier" => "it could wait for a thread that has strayed, so use `__syncthreads()`",
            "tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq" => "read a slice in place of a texture",
            _ => "use plain loads, stores and atomics, or declare the kernel in an `unsafe` block",
        };
        format!("the instruction `{}` cannot be guarded: {advice}", instruction.name())
    })
}

fn known(instruction: &Instruction) -> Option<Effect> {
    let Instruction { opcode, modifiers, operands, .. } = instruction;
    let only = |list: &str| modifiers.iter().all(|it| is_among(list, it));
    let fixed = |has_result| Some(Effect { kind: Kind::Fixed, has_result, uses: Vec::new() });
    match &**opcode {
        _ if operands.iter().any(|it| matches!(it, Operand::Name(name) if is_among(CHANGING, name))) => {
            fixed(true).filter(|_| is_among(ARITHMETIC, opcode))
        }
        _ if is_among(ARITHMETIC, opcode) => Some(Effect { kind: Kind::Arithmetic, ..fixed(true)? }),
        "ld" => access(instruction, 1, Action::Read),
        "st" => access(instruction, 0, Action::Write),
        "atom" => access(instruction, 1, Action::Atomic),
        "red" => access(instruction, 0, Action::Atomic),
        "cp" if only("async commit_group wait_group wait_all") => fixed(false),
        "cp" => copy(instruction),
        "activemask" | "shfl" | "vote" | "match" | "redux" => fixed(true),
        "fence" | "membar" if only(ORDERING) => fixed(false),
        "nanosleep" | "ret" | "trap" => fixed(false),
        "bra" if matches!(operands[..], [Operand::Name(_)]) => fixed(false),
        "bar" if modifiers[..] == ["warp", "sync"] => fixed(false),
        // Only a barrier for the whole block stops waiting for threads that exit.
        "bar" | "barrier" => match operands[..] {
            [Operand::Integer(0..16)] if only("cta sync aligned") => fixed(false),
            [_, Operand::Integer(0..16), _] if only("cta red popc and or aligned u32 pred") => fixed(true),
            _ => None,
        },
        _ => None,
    }
}

fn space(modifier: &str) -> Option<Space> {
    let is_own = is_among("shared::cta param::entry param::func", modifier);
    Space::named(if is_own { modifier.split("::").next()? } else { modifier }).filter(|&it| it != Space::Reg)
}

/// A load, a store or an atomic, whose address is at `operand`.
fn access(instruction: &Instruction, operand: usize, action: Action) -> Option<Effect> {
    let (mut place, mut ty, mut count, mut is_ordered) = (None, None, None, action != Action::Read);
    for modifier in &instruction.modifiers {
        let is_repeated = if let Some(found) = space(modifier) {
            place.replace(found).is_some()
        } else if let Some(found) = Type::named(modifier) {
            ty.replace(found).is_some()
        } else if let Some(length @ ("2" | "4" | "8")) = modifier.strip_prefix('v') {
            count.replace(length.parse::<u64>().ok()?).is_some()
        } else {
            is_ordered |= is_among(ORDERING, modifier);
            [CACHING, ORDERING, UPDATES].iter().find(|list| is_among(list, modifier))?;
            false
        };
        (!is_repeated).then_some(())?;
    }
    // Outside global memory, a vector's atomic is an illegal instruction.
    let needs_global = action == Action::Atomic && count.is_some();
    let size = ty?.size() * count.unwrap_or(1);
    let uses = vec![AddressUse { operand, action, space: place, size, alignment: size }];
    let kind = if is_ordered { Kind::Ordered } else { Kind::Load };
    let is_allowed = (size <= 16 && !needs_global) || place == Some(Space::Global);
    is_allowed.then_some(Effect { kind, has_result: operand == 1, uses })
}

/// `cp.async` from global to shared memory, of a fixed number of bytes.
fn copy(instruction: &Instruction) -> Option<Effect> {
    let rest: Vec<_> = instruction.modifiers.iter().filter(|it| !is_among(CACHING, it)).map(|it| &**it).collect();
    let ["async", "shared" | "shared::cta", "global"] = rest[..] else { return None };
    let (size, read) = match instruction.operands[..] {
        [_, _, Operand::Integer(size @ (4 | 8 | 16))] => (size, size),
        [_, _, Operand::Integer(size @ (4 | 8 | 16)), Operand::Integer(read)] if (1..=size).contains(&read) => {
            (size, read)
        }
        _ => return None,
    };
    let alignment = size as u64;
    let uses = vec![
        AddressUse { operand: 0, action: Action::Write, space: Some(Space::Shared), size: alignment, alignment },
        AddressUse { operand: 1, action: Action::Read, space: Some(Space::Global), size: read as u64, alignment },
    ];
    Some(Effect { kind: Kind::Ordered, has_result: false, uses })
}
