//! The tensor cores' instructions, on matrices that are spread over a warp. `ptx/warps.h` has their layout.

use super::floats::rounding;
use super::memory::{generic_address, space};
use crate::translate::operation::{Operation, parts};
use cuda_ptx::Type;

/// The types of a matrix's elements, with their bits.
const ELEMENTS: [(&str, u64); 10] = [
    ("f16", 16),
    ("bf16", 16),
    ("tf32", 32),
    ("f32", 32),
    ("f64", 64),
    ("s32", 32),
    ("s8", 8),
    ("u8", 8),
    ("s4", 4),
    ("u4", 4),
];

type Element = (&'static str, u64);

fn element(op: &mut Operation) -> Option<Element> {
    op.take(|name| ELEMENTS.into_iter().find(|element| element.0 == name))
}

/// The sizes in a modifier such as `m16n8k16`.
fn shape(name: &str) -> Option<[u64; 3]> {
    let sizes: Vec<_> =
        name.strip_prefix('m')?.split(['n', 'k']).map(|size| size.parse().ok()).collect::<Option<_>>()?;
    sizes.try_into().ok().filter(|sizes: &[u64; 3]| sizes.iter().all(|&size| size <= 64))
}

/// The operand at `index`, as the matrix `role` of a product: 'a' and 'b' are the factors.
struct Fragment {
    index: usize,
    /// The C++ type.
    layout: String,
    register: Type,
}

impl Fragment {
    fn new(op: &Operation, index: usize, role: &str, [m, n, k]: [u64; 3], (_, bits): Element) -> Option<Self> {
        let per_register = (32 / bits).max(1);
        let (rows, columns, run) = match role {
            "a" => (m, k, per_register),
            "b" => (n, k, per_register),
            _ => (m, n, 2),
        };
        let register = if bits == 64 { Type::B64 } else { Type::B32 };
        let has_room = parts(op.operands.get(index)?).len() as u64 * register.size() * 8 * 32 >= rows * columns * bits;
        let is_tiled = rows * columns > 0 && rows.is_multiple_of(8) && columns.is_multiple_of(4 * run);
        (has_room && is_tiled).then(|| Self {
            index,
            layout: format!("Fragment<{rows}, {columns}, {bits}, {run}>"),
            register,
        })
    }

    /// Declares the array `name`, with the operand's values.
    fn gather(&self, op: &mut Operation, name: &str) -> Option<String> {
        let values = parts(&op.operands[self.index]).iter().map(|part| op.value(part, self.register));
        Some(format!(
            "u{} {name}[] = {{{}}}; ",
            8 * self.register.size(),
            values.collect::<Option<Vec<_>>>()?.join(", ")
        ))
    }
}

/// Runs `call`, which fills the array `d`, and stores that in the result's registers.
fn scatter(op: &mut Operation, register: Type, call: &str) -> Option<String> {
    let targets = parts(op.operands.first()?);
    let stores = targets.iter().enumerate().map(|(n, target)| op.assign(target, &format!("d[{n}]")));
    Some(format!(
        "u{} d[{}] = {{}}; {call} {}",
        8 * register.size(),
        targets.len(),
        stores.collect::<Option<String>>()?
    ))
}

pub(super) fn matrix(op: &mut Operation) -> Option<String> {
    op.ignore(&["sync", "aligned"]);
    let line = op.line;
    match op.opcode {
        "ldmatrix" => {
            let count = parts(op.operands.first()?).len();
            let space = (op.has("m8n8") && op.has("b16") && op.has(&format!("x{count}"))).then(|| space(op))?;
            let (transposes, address) = (op.has("trans"), generic_address(op, 1, space)?);
            scatter(op, Type::B32, &format!("load_matrices(d, {count}, {transposes}, {address}, {line});"))
        }
        "stmatrix" => {
            let values =
                parts(op.operands.get(1)?).iter().map(|part| op.value(part, Type::B32)).collect::<Option<Vec<_>>>()?;
            let count = Some(values.len()).filter(|&count| count <= 4)?;
            let space = (op.has("m8n8") && op.has("b16") && op.has(&format!("x{count}"))).then(|| space(op))?;
            let (transposes, address) = (op.has("trans"), generic_address(op, 0, space)?);
            Some(format!("store_matrices({{{{{}}}}}, {count}, {transposes}, {address}, {line});", values.join(", ")))
        }
        "movmatrix" => {
            let [a] = op.inputs([Type::B32]).filter(|_| op.has("m8n8") && op.has("b16") && op.has("trans"))?;
            op.write(&format!("transpose_matrix({a}, {line})"))
        }
        "mma" => (op.one_of(&["row", "col"])? == "row" && op.has("col")).then(|| multiply(op))?,
        _ => match op.one_of(&["load", "store", "mma"])? {
            // The loads have seen to the layouts.
            "mma" => (op.ignore(&["row", "col"]), multiply(op)).1,
            verb => transfer(op, verb == "store"),
        },
    }
}

fn transfer(op: &mut Operation, is_store: bool) -> Option<String> {
    let (role, [m, n, k], space) = (op.one_of(&["a", "b", "c", "d"])?, op.take(shape)?, space(op));
    let (is_row_major, (name, bits)) = (op.one_of(&["row", "col"])? == "row", element(op)?);
    // Elements of 4 bits are neighbours along `k`, so each two move as a byte.
    let per_byte = (8 / bits).max(1);
    let (sizes, element) = ([m, n, k / per_byte], (name, bits * per_byte));
    let fragment = Fragment::new(op, usize::from(is_store), role, sizes, element)?;
    let address = generic_address(op, usize::from(!is_store), space)?;
    let ([m, n, k], has_stride) = (sizes, op.operands.len() > 2);
    let (rows, columns) = if role == "a" {
        (m, k)
    } else if role == "b" {
        (k, n)
    } else {
        (m, n)
    };
    let stride = if has_stride {
        format!("{} / {per_byte}", op.read(2, Type::U32)?)
    } else {
        (if is_row_major { columns } else { rows }).to_string()
    };
    let (layout, is_by_rows) = (&fragment.layout, is_row_major != (role == "b"));
    let call = format!(
        "transfer_fragment<{layout}, {is_store}>(d, sizeof d, {address}, {stride}, {is_by_rows}, {});",
        op.line
    );
    if is_store { Some(fragment.gather(op, "d")? + &call) } else { scatter(op, fragment.register, &call) }
}

fn multiply(op: &mut Operation) -> Option<String> {
    let sizes = op.take(shape)?;
    let elements @ [d, a, b, c] = match std::iter::from_fn(|| element(op)).collect::<Vec<_>>()[..] {
        [d, a, b, c] => [d, a, b, c],
        [d, c] => [d, ELEMENTS[0], ELEMENTS[0], c],
        _ => return None,
    };
    let sum = match (a.0, c.0, d.0) {
        ("f64", "f64", "f64") if a == b => format!("DoubleSum<{}>", rounding(op).unwrap_or("rn")),
        ("tf32", "f32", "f32") if a == b && op.opcode == "wmma" => "InTwoSteps<FloatSum<tf32, f32, f32>>".into(),
        ("f16" | "bf16" | "tf32", "f16" | "f32", "f16" | "f32") if a == b => {
            format!("FloatSum<{}, {}, {}>", a.0, c.0, d.0)
        }
        ("s8" | "u8" | "s4" | "u4", "s32", "s32") if a.1 == b.1 => {
            format!("IntegerSum<{}32, {}32, {}, {}>", &a.0[..1], &b.0[..1], a.1, op.has("satfinite"))
        }
        _ => return None,
    };
    let (mut code, mut layouts, mut register) = (String::new(), String::new(), Type::B32);
    for (index, role) in ["d", "a", "b", "c"].into_iter().enumerate() {
        let fragment = Fragment::new(op, index, role, sizes, elements[index])?;
        code += &if index == 0 { String::new() } else { fragment.gather(op, role)? };
        (layouts, register) = (layouts + ", " + &fragment.layout, fragment.register);
    }
    Some(code + &scatter(op, register, &format!("multiply_fragments<{sum}{layouts}>(d, a, b, c, {});", op.line))?)
}
