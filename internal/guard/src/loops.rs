//! Ends the loops that a fault could make endless.
//!
//! A thread that strays exits, and never writes what another may be waiting for. So in a kernel whose path depends on
//! other threads, every loop looks at the record now and then, and exits if it is in use.

use crate::allowed::Kind;
use crate::code::{Code, Step};
use crate::output::{Text, emit};
use crate::report::PARAMETER;
use crate::trace::Trace;
use cuda_ptx::{Space, Type};
use std::collections::HashSet;

/// A look at the record crosses the bus, so it comes only once in this many turns.
const TURNS: u64 = 4096;
/// Where a thread exits on finding the record in use. The simulator knows this name.
pub(crate) const LABEL: &str = "abandon$guard";

/// Whether another thread's exit can change the result of `step`, even if its operands stay the same.
fn hears_from_others(step: &Step, trace: &Trace) -> bool {
    let reads_mutable = step.effect.uses.iter().any(|used| match trace.pointee(step.address(used).0, used) {
        Some((region, _)) => trace.regions.all[region].is_mutable,
        None => !matches!(used.space, Some(Space::Const | Space::Param)),
    });
    reads_mutable || step.effect.kind == Kind::Fixed
}

/// Whether some branch depends on such a result.
pub(crate) fn depends_on_others(code: &Code, trace: &Trace) -> bool {
    let readers = code.readers();
    let sources = code.steps().filter(|step| hears_from_others(step, trace));
    let (mut pending, mut seen): (Vec<_>, _) = (sources.flat_map(Step::writes).collect(), HashSet::new());
    while let Some(register) = pending.pop() {
        for step in readers.get(register).into_iter().flatten().filter(|_| !seen.contains(register)) {
            if matches!(&*step.instruction.opcode, "bra" | "ret") {
                return true;
            }
            pending.extend(step.writes());
        }
        seen.insert(register);
    }
    false
}

/// Counts a thread's turns in all its loops.
pub(crate) struct Poll(String);

impl Poll {
    pub fn new(code: &mut Code, prologue: &mut Text, cold: &mut Text) -> Self {
        let turns = code.register(Type::B32);
        emit!(prologue, "mov.u32 {turns}, 0;");
        emit!(cold, "{LABEL}: ret;");
        Self(turns)
    }

    /// Goes before each backward branch, since every loop has one.
    pub fn write(&self, code: &mut Code, out: &mut Text) {
        let (turns, [record], [state]) = (&self.0, code.registers(Type::B64), code.registers(Type::B32));
        let ([is_due, is_over], next) = (code.registers(Type::Pred), code.fresh("polled"));
        emit!(out, "add.u32 {turns}, {turns}, {}; setp.eq.u32 {is_due}, {turns}, 0;", (1 << 32) / TURNS);
        emit!(out, "@!{is_due} bra {next};");
        emit!(out, "ld.param.u64 {record}, [{PARAMETER}]; cvta.to.global.u64 {record}, {record};");
        emit!(out, "ld.volatile.global.u32 {state}, [{record}]; setp.ne.u32 {is_over}, {state}, 0;");
        emit!(out, "@{is_over} bra {LABEL}; {next}:");
    }
}
