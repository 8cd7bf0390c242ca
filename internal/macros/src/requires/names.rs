//! What a `requires` does with each method and function that Rust's own types have.

/// How a call of some name is kept exact.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Treatment {
    /// It cannot overflow, round or panic, so it stays as written.
    Kept,
    /// Its `checked_` form is called.
    Checked,
    /// The method of this name on `Exact` is called.
    Replaced,
    /// It gives a float that is rounded.
    Rounds,
    /// It takes the value out of an `Option` or a `Result`.
    Unwraps,
    /// It cannot be kept exact, for this reason.
    Refused(&'static str),
}

const KEPT: &str = "\
    len is_empty as_ptr addr is_null clone eq ne lt le gt ge cmp partial_cmp total_cmp min max \
    abs_diff unsigned_abs signum is_positive is_negative is_multiple_of is_power_of_two \
    count_ones count_zeros leading_zeros trailing_zeros leading_ones trailing_ones \
    floor ceil round round_ties_even trunc fract copysign to_bits \
    is_nan is_finite is_infinite is_normal is_subnormal is_sign_positive is_sign_negative \
    from try_from try_into then then_some default size_of size_of_val align_of align_of_val \
    is_some is_none is_some_and is_none_or is_ok is_err is_ok_and ok as_ref as_slice map map_or map_or_else \
    and and_then or or_else xor filter zip unwrap_or unwrap_or_else unwrap_or_default \
    iter into_iter copied cloned enumerate rev skip take chain all any count fold try_fold find position \
    contains get first last is_sorted \
    grid block threads shared_bytes cluster is_cooperative with_shared_bytes with_cluster cooperative";
const CHECKED: &str = "pow next_multiple_of next_power_of_two ilog ilog2 ilog10 div_euclid rem_euclid";
const REPLACED: &str = "abs isqrt div_ceil clamp saturating_add saturating_sub saturating_mul into";
const ROUNDING: &str = "\
    sqrt cbrt hypot recip powi powf mul_add exp exp2 exp_m1 ln ln_1p log log2 log10 \
    sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh to_degrees to_radians";
const OPERATORS: &str = "add sub mul div rem neg shl shr index";
const LOSSY: &str = "wrapping_ overflowing_ saturating_ strict_ unchecked_ unbounded_ checked_shl";

/// `None` for a name that is not known here, which may be one of the author's own.
pub(super) fn treatment(name: &str) -> Option<Treatment> {
    let among = |list: &str| list.split(' ').any(|known| known == name);
    Some(match name {
        _ if among(KEPT) => Treatment::Kept,
        _ if among(CHECKED) => Treatment::Checked,
        _ if among(REPLACED) => Treatment::Replaced,
        _ if among(ROUNDING) => Treatment::Rounds,
        "unwrap" | "expect" => Treatment::Unwraps,
        "sum" | "product" => Treatment::Refused("this can overflow unseen: write the arithmetic out, or use `fold`"),
        _ if among(OPERATORS) || LOSSY.split(' ').any(|start| name.starts_with(start)) => {
            Treatment::Refused("this can overflow unseen: write an operator, like `w * h`, which a `requires` checks")
        }
        _ if name.starts_with("checked_") => Treatment::Kept,
        _ => return None,
    })
}

/// Whether a path that has this word before its end leads into the standard library.
pub(super) fn is_standard(word: &str) -> bool {
    "std core alloc i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64 Option Result Iterator"
        .split(' ')
        .any(|known| known == word)
}
