//! Loads, stores, asynchronous copies, and the state spaces.
//!
//! A shared address has 32 bits, and the runtime maps it. Every other address is the host's own.

use super::atomics::{order, release};
use crate::translate::operation::{Operation, operand_type, parts};
use cuda_ptx::{Operand, Space, Type};

/// Takes the state space. `None` means that addresses are generic.
pub(super) fn space(op: &mut Operation) -> Option<Space> {
    // An address in another block of the cluster comes only from `mapa`, which is refused.
    op.take(|name| Space::named(name.split("::").next()?))
}

/// Takes the hints to the caches.
pub(super) fn ignore_hints(op: &mut Operation) {
    op.ignore(&["weak", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"]);
    while op.take(|name| (name.starts_with("L1::") || name.starts_with("L2::")).then_some(())).is_some() {}
}

/// C++ for the address in brackets at `index`, and the space that it is in.
pub(super) fn address(op: &mut Operation, index: usize, space: Option<Space>) -> Option<(String, Option<Space>)> {
    let Operand::Address(inside) = op.operands.get(index)? else { return None };
    let [inside] = &inside[..] else { return None };
    let own_space = match inside {
        Operand::Name(name) | Operand::Offset(name, _) => op.body.address_of(name).and_then(|found| found.1),
        _ => None,
    };
    Some((op.value(inside, Type::U64)?, space.or(own_space)))
}

/// As [`address`], but always the generic address.
pub(super) fn generic_address(op: &mut Operation, index: usize, space: Option<Space>) -> Option<String> {
    let (address, space) = address(op, index, space)?;
    Some(if space == Some(Space::Shared) { format!("cudaSimFromShared({address})") } else { address })
}

/// C++ that checks an access of `size` bytes, and gives the host's address.
fn checked(op: &Operation, (address, space): (&str, Option<Space>), size: u64, class: &str) -> String {
    let access = format!("{address}, {size}, Class::{class}, {}", op.line);
    match (space, &op.body.frames[..]) {
        (Some(Space::Param), _) => address.into(),
        // CUB's merges and partial tiles read past what they have stored.
        (Some(Space::Shared), _) if class == "read" && op.body.lines.is_in_cub => {
            format!("cudaSimSharedReadAhead({address}, {size}, {})", op.line)
        }
        (Some(Space::Shared), _) => format!("shared({access})"),
        (Some(Space::Local), [frame]) if !op.body.allocates => {
            format!("local<{}>({frame}, {access})", op.body.function.is_kernel)
        }
        _ => format!("global({access})"),
    }
}

/// Whether the address of a load is a fixed place in a variable, and so is known to be valid.
fn is_in_variable(op: &Operation, size: u64) -> bool {
    let Some(Operand::Address(inside)) = op.operands.get(1) else { return false };
    let (name, offset) = match &inside[..] {
        [Operand::Name(name)] => (name, 0),
        [Operand::Offset(name, offset)] => (name, *offset as u64),
        _ => return false,
    };
    let variable = op.body.variable(name).filter(|it| matches!(it.space, Space::Shared | Space::Global));
    variable.and_then(|it| it.size()).is_some_and(|whole| offset.saturating_add(size) <= whole)
}

/// Takes the type and the vector's length, which must be that of `data`. Gives the C++ type of the whole, and its size.
fn shape(op: &mut Operation, data: &[Operand]) -> Option<(Type, String, u64)> {
    ignore_hints(op);
    let (ty, count) = (op.ty()?, op.one_of(&["v2", "v4"]).map_or(1, |length| if length == "v2" { 2 } else { 4 }));
    (data.len() as u64 == count).then(|| (ty, format!("Values<{}, {count}>", operand_type(ty)), ty.size() * count))
}

/// C++ that checks only the parts of a load that the source has asked for, each of `size` bytes and followed by a comma.
/// It gives `None` if the source has certainly asked for all.
fn check_parts<'a>(
    op: &mut Operation<'a, '_>,
    targets: &'a [Operand],
    (address, space): (&str, Option<Space>),
    size: u64,
) -> Option<String> {
    let (flow, load, may_be_early) = (op.body.flow, op.body.position, is_in_variable(op, size * targets.len() as u64));
    let (mut checks, mut plain) = (String::new(), 0);
    for (n, target) in (0..).zip(targets) {
        let Operand::Name(name) = target else { return None };
        if may_be_early && !flow.is_unconditional(name) || targets.len() > 1 && !flow.is_read(name) {
            continue;
        }
        let check = checked(op, (&format!("{address} + {}", n * size), space), size, "read");
        if let Some(uses) = may_be_early.then(|| flow.later_uses(load, name)).flatten() {
            let loaded = format!("loaded{load}_{n}");
            for position in uses {
                *op.body.late_checks.entry(position).or_default() +=
                    &format!("if ({loaded} == epoch) {loaded} = 0, {check};\n");
            }
            checks += &format!("{loaded} = epoch, ");
            op.body.registers.insert(loaded, "u64");
        } else {
            (checks, plain) = (checks + &check + ", ", plain + 1);
        }
    }
    (plain < targets.len()).then_some(checks)
}

pub(super) fn load(op: &mut Operation) -> Option<String> {
    let targets = parts(op.operands.first()?);
    let (is_sync, (ty, whole, size), space) = (order(op).is_some(), shape(op, targets)?, space(op));
    let (load, class) = if is_sync { ("load_at_once", "sync_read") } else { ("load", "read") };
    let (address, space) = address(op, 1, space)?;
    let parts =
        (!is_sync && space != Some(Space::Param)).then(|| check_parts(op, targets, (&address, space), ty.size()));
    let address = match parts.flatten() {
        Some(checks) => format!("({checks}{})", checked(op, (&address, space), size, "probe")),
        None => checked(op, (&address, space), size, class),
    };
    let stores = targets.iter().enumerate().map(|(n, target)| op.assign(target, &format!("it.at[{n}]")));
    Some(format!("auto it = {load}<{whole}>({address}); {}", stores.collect::<Option<String>>()?))
}

pub(super) fn store(op: &mut Operation) -> Option<String> {
    let sources = parts(op.operands.get(1)?);
    let (order, (ty, whole, size), space) = (order(op), shape(op, sources)?, space(op));
    let (store, class) = if order.is_some() { ("store_at_once", "sync_store") } else { ("store", "write") };
    let (address, space) = address(op, 0, space)?;
    let address = checked(op, (&address, space), size, class);
    let values = sources.iter().map(|source| op.value(source, ty)).collect::<Option<Vec<_>>>()?;
    Some(format!("{}{store}({address}, {whole}{{{{{}}}}});", release(order), values.join(", ")))
}

/// `alloca`.
pub(super) fn allocate(op: &mut Operation) -> Option<String> {
    let alignment = if let Some(&Operand::Integer(bytes)) = op.operands.get(2) { bytes } else { 8 };
    let size = op.read(1, Type::U64).filter(|_| op.has("u64") && (1..=16).contains(&alignment))?;
    op.write(&format!("u64(__builtin_alloca(stack_bytes({size}, {})))", op.line))
}

/// `cvta` and `isspacep`.
pub(super) fn spaces(op: &mut Operation) -> Option<String> {
    let (space, [a]) = (space(op)?, op.inputs([Type::U64])?);
    op.ignore(&["u32", "u64"]);
    let value = match (op.opcode, space) {
        ("cvta", Space::Shared) => format!("cudaSim{}Shared({a})", if op.has("to") { "To" } else { "From" }),
        ("cvta", _) => (op.ignore(&["to"]), a).1,
        (_, Space::Shared) => format!("cudaSimIsShared({a})"),
        (_, Space::Local) => format!("cudaSimIsLocal({a})"),
        (_, Space::Global) => format!("!cudaSimIsShared({a}) && !cudaSimIsLocal({a})"),
        _ => return None,
    };
    op.write(&value)
}

/// Instructions that only steer the caches.
pub(super) fn hint(op: &mut Operation) -> Option<String> {
    while op.take(Some).is_some() {}
    if op.opcode == "createpolicy" { op.write("0") } else { Some(String::new()) }
}

/// `cp.async`.
pub(super) fn copy(op: &mut Operation) -> Option<String> {
    let (line, has_policy) = (op.line, op.has("L2::cache_hint"));
    op.one_of(&["async"])?;
    ignore_hints(op);
    if op.has("bulk") {
        ["shared::cluster", "shared::cta"].iter().find(|space| op.has(space))?;
        op.one_of(&["global"]).and(op.one_of(&["mbarrier::complete_tx::bytes"]))?;
        let [to, from, barrier] = [0, 1, 3].map(|index| address(op, index, None).map(|found| found.0));
        return Some(format!("copy_bulk({}, {}, {}, {}, {line});", to?, from?, op.read(2, Type::U32)?, barrier?));
    }
    Some(match op.one_of(&["commit_group", "wait_group", "wait_all", "mbarrier"]) {
        Some("commit_group") => "cudaSimCommitCopies();".into(),
        Some("wait_group") => format!("cudaSimAwaitCopies({});", op.read(0, Type::U32)?),
        Some("wait_all") => "cudaSimAwaitCopies(every_copy);".into(),
        Some(_) => {
            op.ignore(&["arrive", "b64"]);
            let (space, arrivals) = (space(op), u8::from(op.has("noinc")));
            let barrier = generic_address(op, 0, space)?;
            format!("cudaSimAwaitCopies(every_copy); barrier_update({barrier}, {arrivals}, false, 0, {line});")
        }
        None => {
            (space(op) == Some(Space::Shared) && space(op) == Some(Space::Global)).then_some(())?;
            let ((to, _), (from, _)) = (address(op, 0, None)?, address(op, 1, None)?);
            let size = op.read(2, Type::U32)?;
            // A fourth operand is the bytes to read, or a predicate that says to read none.
            let fourth = op.operands.get(3).filter(|_| op.operands.len() > 4 || !has_policy);
            let bytes_read = match fourth {
                None => size.clone(),
                Some(Operand::Name(name) | Operand::Not(name))
                    if op.body.register(name).is_some_and(|register| register.1 == Type::Pred) =>
                {
                    format!("{} ? 0 : {size}", op.read(3, Type::Pred)?)
                }
                Some(_) => op.read(3, Type::U32)?,
            };
            format!("cudaSimCopyAsync({to}, {from}, {size}, {bytes_read}, {line});")
        }
    })
}
