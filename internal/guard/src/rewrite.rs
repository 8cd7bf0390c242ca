//! Runs the passes on one kernel, and puts its guarded form together.

use crate::checks::Checker;
use crate::code::Step;
use crate::lines::Files;
use crate::loops::{self, Poll};
use crate::output::{Text, emit};
use crate::regions::Regions;
use crate::report::{self, Sites};
use crate::schedule::{Scheduled, schedule};
use crate::trace::Trace;
use crate::{Action, Kernel, Refusal, addresses, inline, printf, registers, vectors, zeroing};
use cuda_ptx::{Function, Module, Variable};
use std::collections::HashSet;

/// Returns the guarded kernel, and adds its sites to `table`.
pub(crate) fn rewrite(
    module: &Module,
    original: &Function,
    kernel: &Kernel,
    files: &Files,
    table: &mut String,
) -> Result<Function, Refusal> {
    let mut code = inline::flatten(module, original, files)?;
    registers::promote_scalars(&mut code);
    report::drop_unused_results(&mut code);
    let regions = Regions::new(kernel, &code, module, files)?;
    vectors::trim_loads(&mut code);
    addresses::normalize(&mut code, &regions, files)?;
    registers::zero_unset(&mut code);
    let trace = Trace::new(&code, &regions);
    printf::add_accesses(&mut code, &trace, module, files)?;

    let mut checker = Checker::new(code, &trace, Sites::new(files, table));
    let hot = body(&mut checker);
    let Checker { mut code, sites, prologue, mut cold, .. } = checker;
    if sites.is_used {
        report::write(&mut code, &mut cold);
    }

    let mut text = Text::default();
    emit!(text, ".version 8.0 .target sm_60 .entry kernel(");
    for (name, parameter) in code.parameters.iter().zip(&original.parameters) {
        // ptxas would believe what a parameter claims of its pointer's alignment.
        emit!(text, "{},", Variable { name: name.clone(), pointee: None, ..parameter.clone() });
    }
    emit!(text, ".param .align 8 .b8 {}[{}]) {{", report::PARAMETER, 16 + 8 * kernel.slices.len());
    code.registers.iter().for_each(|(name, ty)| emit!(text, ".reg {ty} {name};"));
    emit!(text, "{}{}{}}}", prologue.statements, hot.statements, cold.statements);
    let parsed = text.statements.parse::<Module>().map_err(Refusal::of_module)?.items.pop();
    let Some(cuda_ptx::Item::Function(Function { parameters, body, .. })) = parsed else {
        return Err(Refusal::of_module(format!("`{}` is not a well-formed kernel", kernel.entry)));
    };
    let Function { linkage, name, attributes, .. } = original;
    let (name, attributes, results) = (name.clone(), attributes.clone(), Vec::new());
    Ok(Function { linkage: *linkage, is_kernel: true, name, results, parameters, attributes, body })
}

/// The kernel's own code with its checks.
fn body(checker: &mut Checker) -> Text {
    let (trace, code, prologue) = (checker.trace, &mut checker.code, &mut checker.prologue);
    code.steps().find(|it| !it.line.directives.is_empty()).into_iter().for_each(|it| prologue.locate(&it.line));
    zeroing::clear_shared(&trace.regions.all, code, prologue);
    let lazy = zeroing::clear_local(&trace.regions.all, code, prologue);
    let poll = loops::depends_on_others(code, trace).then(|| Poll::new(code, prologue, &mut checker.cold));

    let (mut out, mut earlier_labels) = (Text::default(), HashSet::new());
    for block in std::mem::take(&mut checker.code.blocks) {
        block.label.iter().for_each(|label| emit!(out, "{label}:"));
        earlier_labels.extend(block.label.clone());
        if block.is_rolled {
            emit!(out, ".pragma \"nounroll\";");
        }
        lazy.clear_for(&block, trace, &mut out);
        for next in schedule(block.steps, &checker.code) {
            match next {
                Scheduled::Batch(accesses) => checker.batch(&accesses, &mut out),
                Scheduled::Step(step) => {
                    out.locate(&step.line);
                    let is_backward = step.target().is_some_and(|label| earlier_labels.contains(label));
                    poll.iter().filter(|_| is_backward).for_each(|poll| poll.write(&mut checker.code, &mut out));
                    write_step(&step, checker, &mut out);
                }
            }
        }
    }
    out
}

fn write_step(step: &Step, checker: &mut Checker, out: &mut Text) {
    let instruction = &step.instruction;
    match &*instruction.opcode {
        printf::OPCODE => printf::write(step, out),
        "trap" => {
            let action = match instruction.modifiers.first().map(String::as_str) {
                Some("assert") => Action::Assert,
                Some("unreachable") => Action::Unreachable,
                Some("mask") => Action::WarpMask,
                _ => Action::Trap,
            };
            let (site, label) = (checker.sites.other(action, &step.line), checker.code.fresh("trap"));
            emit!(out, "{}bra {label};", instruction.guard.as_ref().map(|it| format!("@{it} ")).unwrap_or_default());
            emit!(checker.cold, "{label}: mov.u32 {}, {site};", report::SITE);
            emit!(checker.cold, "mov.u64 {}, 0; mov.u64 {}, 0; bra {};", report::OFFSET, report::LENGTH, report::LABEL);
        }
        _ => emit!(out, "{instruction}"),
    }
}
