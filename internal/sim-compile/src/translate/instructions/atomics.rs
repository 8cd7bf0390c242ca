//! Atomics, fences, and barriers in memory. The host's atomics are sequentially consistent, so an instruction's order
//! and scope matter only to the checker.

use super::floats::apply;
use super::memory::{generic_address, ignore_hints, space};
use crate::translate::operation::{Operation, operand_type, parts};
use cuda_ptx::Type;

/// What a volatile or atomic access publishes.
#[derive(Clone, Copy)]
pub(super) struct Order {
    releases: bool,
    scope: &'static str,
}

fn scope(op: &mut Operation) -> &'static str {
    if op.one_of(&["cta", "cluster", "gpu", "gl", "sys"]) == Some("cta") { "block" } else { "grid" }
}

/// Takes the order and the scope. A plain access has none.
pub(super) fn order(op: &mut Operation) -> Option<Order> {
    op.ignore(&["mmio"]);
    let (order, scope) = (op.one_of(&["volatile", "relaxed", "acquire", "release", "acq_rel"]), scope(op));
    // In CUDA 12.0's CUB, blocks poll each other with accesses that only bypass the first cache.
    let order = order.or_else(|| if op.body.lines.is_in_cub { op.one_of(&["cg"]) } else { None });
    // CUB publishes a tile's total with no fence. On a GPU that still follows the reads that the total came from.
    let is_total = op.opcode == "st" && op.body.lines.is_in_cub;
    order.map(|order| Order { releases: is_total || matches!(order, "release" | "acq_rel"), scope })
}

/// The fence that comes before an access.
pub(super) fn release(order: Option<Order>) -> String {
    order.filter(|order| order.releases).map_or_else(String::new, |it| format!("cudaSimFence(Scope::{}); ", it.scope))
}

pub(super) fn atomic(op: &mut Operation) -> Option<String> {
    ignore_hints(op);
    op.ignore(&["noftz"]);
    let (ty, fence, space) = (op.ty().filter(|ty| ty.size() <= 8)?, release(order(op)), space(op));
    let first = usize::from(op.opcode == "atom");
    let address = generic_address(op, first, space)?;
    if op.one_of(&["v2", "v4"]).is_some() {
        return Some(fence + &add_floats(op, &address, first).filter(|_| ty == Type::F32 && op.has("add"))?);
    }
    let b = op.read(first + 1, ty)?;
    let name = op.one_of(&["add", "inc", "dec", "min", "max", "and", "or", "xor", "exch", "cas"])?;
    let (update, next) = match name {
        "add" if matches!(ty, Type::F32 | Type::F64) => ("combine", "atomic_sum(address, old, b)".into()),
        "add" if !ty.is_integer() => ("combine", apply("add", ty, "rn", &["old".into(), "b".into()])?),
        _ if !ty.is_integer() => return None,
        "add" => ("combine", "u64(old) + b".into()),
        "inc" => ("combine", "old >= b ? 0 : old + 1".into()),
        "dec" => ("combine", "old == 0 || old > b ? b : old - 1".into()),
        "min" => ("bound", "smaller(old, b)".into()),
        "max" => ("bound", "larger(old, b)".into()),
        "and" => ("mask", "old & b".into()),
        "or" => ("mask", "old | b".into()),
        "xor" => ("combine", "old ^ b".into()),
        "exch" => ("exchange", "b".into()),
        _ => ("swap", format!("old == b ? {} : old", op.read(first + 2, ty)?)),
    };
    let (ty, line) = (operand_type(ty), op.line);
    let code = format!(
        "{fence}u64 address = {address}; auto b = {b}; \
         auto old = atomic<{ty}>(address, Update::{update}, {line}, [&]({ty} old) {{ return {next}; }}); "
    );
    // The checker lets a thread that uses the result act on it.
    Some(if first == 1 && op.is_result_used() { code + &op.write("cudaSimAtomicResult(old)")? } else { code })
}

/// An atomic sum of a vector, which is atomic only in each element. The address is the operand `first`.
fn add_floats(op: &mut Operation, address: &str, first: usize) -> Option<String> {
    let (terms, results) = (parts(op.operands.get(first + 1)?), parts(op.operands.first()?));
    let mut code = format!("u64 start = {address}; ");
    for (n, term) in terms.iter().enumerate() {
        code += &format!(
            "u32 old{n} = add_in_vector(start, {n}, {}, {}, {}); ",
            terms.len(),
            op.value(term, Type::F32)?,
            op.line
        );
    }
    for (n, result) in results.iter().enumerate().filter(|_| first == 1) {
        code += &op.assign(result, &format!("old{n}")).filter(|_| n < terms.len())?;
    }
    Some(code)
}

pub(super) fn fence(op: &mut Operation) -> Option<String> {
    op.ignore(&["sc", "acq_rel", "acquire", "release", "mbarrier_init"]);
    if op.has("proxy") {
        // Every kind of access goes the same way to the host's memory.
        op.ignore(&["alias", "async", "global", "shared::cta", "shared::cluster"]);
        return Some(String::new());
    }
    Some(format!("cudaSimFence(Scope::{});", scope(op)))
}

/// `mbarrier`.
pub(super) fn barrier(op: &mut Operation) -> Option<String> {
    op.ignore(&["b64", "noComplete"]);
    let (line, _, space) = (op.line, order(op), space(op));
    let verbs = ["init", "inval", "arrive", "arrive_drop", "expect_tx", "complete_tx", "test_wait", "try_wait"];
    let Some(verb) = op.one_of(&verbs) else {
        let [state] = op.one_of(&["pending_count"]).and(op.inputs([Type::U64]))?;
        return op.write(&format!("bit_cast<MemoryBarrier>({state}).pending"));
    };
    let first = usize::from(verb.starts_with("arrive") || verb.ends_with("wait"));
    let address = generic_address(op, first, space)?;
    let number = if op.operands.len() > first + 1 { op.read(first + 1, Type::U64)? } else { "1".into() };
    match verb {
        "init" => Some(format!("barrier_init({address}, {number}, {line});")),
        "inval" => Some(String::new()),
        "expect_tx" => Some(format!("barrier_update({address}, 0, false, {number}, {line});")),
        "complete_tx" => Some(format!("barrier_update({address}, 0, false, -{number}, {line});")),
        "arrive" | "arrive_drop" => {
            let (arrivals, bytes) = if op.has("expect_tx") { ("1", &*number) } else { (&*number, "0") };
            op.write(&format!("barrier_update({address}, {arrivals}, {}, {bytes}, {line})", verb == "arrive_drop"))
        }
        _ => {
            let phase = if op.has("parity") { number } else { format!("bit_cast<MemoryBarrier>({number}).phase") };
            op.write(&format!("barrier_has_passed({address}, {phase}, {line})"))
        }
    }
}
