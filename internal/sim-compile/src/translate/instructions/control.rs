//! Branches, calls, and the other ways in which a thread goes on or ends.

use crate::translate::function::Binding;
use crate::translate::names::{BUILT_IN, is_from_nvidia, readable};
use crate::translate::operation::Operation;
use cuda_ptx::{Operand, Space, Type};

pub(super) fn other(op: &mut Operation) -> Option<String> {
    op.ignore(&["uni"]);
    Some(match (op.opcode, op.operands) {
        ("bra", [Operand::Name(label)]) => format!("goto {};", op.body.label(label)?),
        ("brx", [_, Operand::Name(list)]) if op.has("idx") => {
            let Binding::BranchTargets(labels) = op.body.find(list)? else { return None };
            let case = |(index, label): (_, &String)| Some(format!("case {index}: goto {}; ", op.body.label(label)?));
            let cases: String = labels.iter().enumerate().map(case).collect::<Option<_>>()?;
            format!("switch ({}) {{ {cases}}} cudaSimTrap();", op.read(0, Type::U32)?)
        }
        ("ret", []) => "return;".into(),
        ("exit", []) if op.body.function.is_kernel => "return;".into(),
        ("exit", []) => "cudaSimExit();".into(),
        // This is all that cooperative groups do about a grid's barrier in an ordinary launch.
        ("trap", []) if op.body.lines.is_in_groups && op.body.flow.is_read("%envreg1") => format!(
            "if (!cudaSimGridWorkspace()) cudaSimRefuse(\"a grid's barrier needs a cooperative launch\", {}); cudaSimTrap();",
            op.line
        ),
        ("trap" | "brkpt", []) => "cudaSimTrap();".into(),
        ("nanosleep", [_]) if op.has("u32") => format!("cudaSimSleep({});", op.read(0, Type::U32)?),
        // A launch waits for the whole of the one before it, which is all that these can ask for.
        ("griddepcontrol", []) => op.one_of(&["launch_dependents", "wait"]).map(|_| String::new())?,
        _ => return None,
    })
}

pub(super) fn call(op: &mut Operation) -> Option<String> {
    op.ignore(&["uni"]);
    let callee = op.operands.iter().find(|operand| !matches!(operand, Operand::List(_)))?;
    let Operand::Name(name) = callee else { return None };
    let (mut addresses, mut count) = (String::new(), 0);
    for operand in op.operands {
        for argument in if let Operand::List(list) = operand { &list[..] } else { &[] } {
            let Operand::Name(argument) = argument else { return None };
            let (address, _) = op.body.address_of(argument).filter(|found| found.1 == Some(Space::Param))?;
            (addresses, count) = (addresses + &format!("(void*){address}, "), count + 1);
        }
    }
    let call = match op.body.globals.functions.get(&**name) {
        Some(function) if function.results.len() + function.parameters.len() != count => return None,
        Some(function) if !op.body.globals.is_defined(function) => match &**name {
            name if BUILT_IN.contains(&name) => format!("call_{name}(all, {})", op.line),
            name if is_from_nvidia(name) => {
                return op.lacks(format!("dynamic parallelism, or other runtime calls in a kernel (`{name}`)"));
            }
            name => return op.lacks(format!("a call of `{}`, which this module does not define", readable(name))),
        },
        _ => format!("callee({}, {})(0, all)", op.value(callee, Type::U64)?, op.line),
    };
    Some(format!("void* const all[] = {{{addresses}nullptr}}; {call};"))
}
