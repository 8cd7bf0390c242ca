//! Any instruction that parses is translated or refused, with no panic.

use super::{Files, translate};

const OPCODES: &str = "add sub mul mad div rem abs neg min max fma sqrt sad dp4a dp2a vadd2 vset4 vshl and not shl shf lop3 \
    prmt popc bfind bfe bmsk szext mov setp set selp slct testp cvt cvt.pack ld st cvta isspacep alloca cp.async \
    cp.async.bulk createpolicy atom.add red.add atom.cas fence mbarrier.arrive mbarrier bar bar.red shfl.sync vote.sync \
    match.sync redux.sync elect.sync activemask mma.row.col wmma.load.a.row wmma.store.d.col wmma.mma ldmatrix.m8n8.b16 \
    stmatrix.m8n8.b16 movmatrix call bra brx.idx ret exit";

const MODIFIERS: &str = "pred b8 b16 b32 b64 b128 s8 u16 s32 u32 u32 u64 s16x2 f16 f16x2 bf16 f32 f32 f64 tf32 e4m3x2 s4 rn \
    rzi sat lo hi wide cc approx lt clamp shared local param global volatile v2 v4 sync popc any min x1 x4 m8n8k4 m16n8k16 \
    m0n0k0 m8n8k1";

const OPERANDS: &str = "%r1 %r2 %r1 %d0 %p0 !%p0 %p0|%p1 _ 0 -1 1.5 0f7fc00000 %tid.x %nothing [%d0] [tile+4] [frame] \
    [argument] [%d0,%r1] {%r1} {%r1,%r2} {%r0,%r1,%r2} {%r0,%r1,%r2,%r3} {} (argument) () tile kernel start";

#[test]
fn random_instructions_are_translated_or_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    let [opcodes, modifiers, operands] = [OPCODES, MODIFIERS, OPERANDS].map(|list| Vec::from_iter(list.split(' ')));
    let (mut translated, mut refused) = (0, 0);
    for _ in 0..30_000 {
        let mut some = |list: &[&'static str], count| {
            Vec::from_iter((0..random.usize(count)).map(|_| list[random.usize(..list.len())]))
        };
        let (name, operands) =
            ([some(&opcodes, 1..2), some(&modifiers, 0..4)].concat().join("."), some(&operands, 0..5).join(","));
        let text = format!(
            ".version 8.0 .target sm_90 .address_size 64 .shared .b8 tile[8]; .entry kernel(.param .u64 argument) {{
             .reg .b32 %r<4>; .reg .b64 %d<1>; .reg .pred %p<2>; .local .b8 frame[8]; start: {name} {operands}; }}"
        );
        let Ok(module) = text.parse() else { continue };
        let cpp = translate(&module, Files::new(&module, "PTX", None, |_| false), false).unwrap();
        *if cpp.contains("cudaSimRefuse") { &mut refused } else { &mut translated } += 1;
    }
    assert!(translated > 100 && refused > 10_000, "{translated} translated, {refused} refused");
}
