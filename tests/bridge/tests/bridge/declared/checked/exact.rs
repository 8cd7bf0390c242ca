//! No cast, method or operator in a `requires` lets a launch through on a value that is not the true one, or panics.

use super::{assert_says, attempt};
use crate::one_thread;

const SIZES: [usize; 3] = [1, 2, 4];

cuda_safe::kernels! {
    #[source = "kernels/checked.cu"]
    unsafe extern "CUDA" {
        struct Shape { sides: [u32; 2] }

        #[name = "accept<size_t, size_t>"]
        #[requires(!out.is_empty() && a as f32 <= b as f32)]
        safe fn as_floats(out: &mut [u8], a: usize, b: usize);

        #[name = "accept<size_t, size_t>"]
        #[requires(!out.is_empty() && a as f32 + 1.0 <= b as f32)]
        safe fn float_sum(out: &mut [u8], a: usize, b: usize);

        #[name = "accept<int, double>"]
        #[requires(!out.is_empty() && f64::from(a) + x <= 4.0)]
        safe fn converted(out: &mut [u8], a: i32, x: f64);

        #[name = "accept<float, double>"]
        #[requires(x as usize <= out.len() && !out.is_empty() && y as f32 <= 1.0)]
        safe fn from_floats(out: &mut [u8], x: f32, y: f64);

        #[name = "accept<float, float>"]
        #[requires(!out.is_empty() && step * 0.1 < 1.0 / spacing.powi(2))]
        safe fn stable(out: &mut [u8], step: f32, spacing: f32);

        #[name = "accept<int, int>"]
        #[requires(!out.is_empty() && a.isqrt() + b.ilog(a) as i32 > 0)]
        safe fn roots(out: &mut [u8], a: i32, b: i32);

        #[name = "accept<size_t, size_t>"]
        #[requires(SIZES[a].clamp(1, b) <= out.len() && matches!(a.checked_sub(1).unwrap() * 2, 0..4 if b + 1 > 0))]
        safe fn partial(out: &mut [u8], a: usize, b: usize);

        #[name = "accept<unsigned, unsigned>"]
        #[requires(!out.is_empty() && a.saturating_sub(9) == 0 && per(6, [a].iter().fold(b, |all, &a| all * a)) > 0)]
        safe fn own_function(out: &mut [u8], a: u32, b: u32);

        #[name = "accept<Shape, unsigned>"]
        #[requires(!out.is_empty() && shape.is_square() && shape.sides[0].div_ceil(n) == 3_000_000_000 as u32 / 1_500_000_000)]
        safe fn own_method(out: &mut [u8], shape: Shape, n: u32);
    }
}

impl Shape {
    fn is_square(self) -> bool {
        self.sides[0] == self.sides[1]
    }
}

/// Panics if `parts` is zero.
fn per(total: u32, parts: u32) -> u32 {
    total / parts
}

/// The error of a launch with these arguments, or nothing if it ran.
macro_rules! outcome {
    ($kernel:ident($($argument:expr),*)) => {
        attempt(2, |stream, out| $kernel(stream, one_thread(), out, $($argument),*))
    };
}

const INEXACT: &[&str] = &["no exact result"];

#[test]
fn a_cast_that_changes_a_value_breaks_the_requirement() {
    assert_eq!(outcome!(as_floats(1 << 24, 1 << 40)), "");
    assert_says(outcome!(as_floats((1 << 24) + 1, 1 << 24)), INEXACT);
    assert_says(outcome!(as_floats(usize::MAX, usize::MAX - 1)), INEXACT);

    assert_eq!(outcome!(from_floats(2.0, 0.5)), "");
    for (x, y) in [(2.5, 0.5), (-0.5, 0.5), (-1.0, 0.5), (f32::NAN, 0.5), (2.0, 1.0 + f64::EPSILON)] {
        assert_says(outcome!(from_floats(x, y)), INEXACT);
    }
}

#[test]
fn a_rounded_float_breaks_only_a_requirement_that_mixes_floats_and_integers() {
    assert_eq!(outcome!(float_sum((1 << 24) - 1, 1 << 24)), "");
    assert_says(outcome!(float_sum(1 << 24, 1 << 24)), &["rounded"]);
    assert_eq!(outcome!(converted(3, 0.5)), "");
    assert_says(outcome!(converted(4, 1e-20)), &["rounded"]);

    assert_eq!(outcome!(stable(0.3, 0.7)), "");
    assert_says(outcome!(stable(30.0, 0.7)), &["powi(2)`, but", "step = 30.0"]);
    assert_says(outcome!(stable(0.3, 0.0)), &["division by zero"]);
}

#[test]
fn a_method_or_an_index_that_would_panic_breaks_the_requirement() {
    assert_eq!(outcome!(roots(4, 16)), "");
    for (a, b) in [(-1, 16), (4, 0), (1, 16)] {
        assert_says(outcome!(roots(a, b)), INEXACT);
    }
    assert_eq!(outcome!(partial(2, 2)), "");
    for (a, b) in [(3, 2), (2, 0), (0, 2), (1, usize::MAX)] {
        assert_says(outcome!(partial(a, b)), INEXACT);
    }
}

#[test]
fn the_authors_own_code_is_called_with_true_values_only() {
    assert_eq!(outcome!(own_function(2, 3)), "");
    assert_says(outcome!(own_function(2, 1 << 31)), INEXACT);

    assert_eq!(outcome!(own_method(Shape { sides: [5, 5] }, 3)), "");
    assert_says(outcome!(own_method(Shape { sides: [5, 4] }, 3)), &["is_square"]);
    assert_says(outcome!(own_method(Shape { sides: [5, 5] }, 0)), INEXACT);
}
