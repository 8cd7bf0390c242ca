//! The arithmetic of a kernel's `requires`, which gives `None` where Rust's own would wrap or panic.
//!
//! A condition on floats alone rounds as the kernel does. One that also converts between floats and integers may guard
//! a length, so there a rounded result breaks it.

use std::any::type_name;
use std::cell::Cell;

/// Does arithmetic, and remembers whether any result was not the true one.
#[derive(Debug, Default)]
pub struct Exact {
    undefined: Cell<bool>,
    rounded: Cell<bool>,
    /// Whether a value has passed between an integer and a float.
    mixed: Cell<bool>,
}

/// A number that [`Exact`] works on. Each operation gives its result and whether that is rounded, or else `None`.
#[allow(missing_docs)]
pub trait Number: Value + Default + PartialOrd {
    fn add(self, other: Self) -> Option<(Self, bool)>;
    fn sub(self, other: Self) -> Option<(Self, bool)>;
    fn mul(self, other: Self) -> Option<(Self, bool)>;
    fn div(self, other: Self) -> Option<(Self, bool)>;
    fn rem(self, other: Self) -> Option<(Self, bool)>;
    /// The number that equals `value`, if this type has one.
    fn narrow(value: Wide) -> Option<Self>;
}

/// A value that `as` turns into a number.
pub trait Value: Copy {
    /// The same value.
    fn widen(self) -> Option<Wide>;
}

/// A value of any number type.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Wide {
    Integer(i128),
    Float(f64),
}

/// A type whose methods a `requires` may call unchecked, because they are not arithmetic of Rust's own.
#[diagnostic::on_unimplemented(
    message = "a `requires` cannot check this method of `{Self}`",
    label = "its method may overflow, round or panic",
    note = "write the arithmetic with operators, or call a function of your own"
)]
pub trait Own {}

#[diagnostic::do_not_recommend]
impl<T: Own> Own for &T {}

impl Wide {
    #[inline]
    fn integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0 && value.abs() < i128::MAX as f64).then_some(value as i128),
        }
    }

    #[inline]
    fn float(self) -> Option<f64> {
        match self {
            Self::Integer(value) => (Self::Float(value as f64).integer() == Some(value)).then_some(value as f64),
            Self::Float(value) => Some(value),
        }
    }
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Number for $ty {
            integers!(@ add checked_add, sub checked_sub, mul checked_mul, div checked_div, rem checked_rem);

            #[inline]
            fn narrow(value: Wide) -> Option<Self> {
                value.integer()?.try_into().ok()
            }
        }
        impl Value for $ty {
            #[inline]
            fn widen(self) -> Option<Wide> {
                self.try_into().ok().map(Wide::Integer)
            }
        }
    )*};
    (@ $($name:ident $checked:ident),*) => {$(
        #[inline]
        fn $name(self, other: Self) -> Option<(Self, bool)> {
            Some((self.$checked(other)?, false))
        }
    )*};
}

macro_rules! floats {
    ($($ty:ty)*) => {$(
        impl Number for $ty {
            /// Taking the larger term from a sum is exact, and so shows whether the sum was.
            fn add(self, other: Self) -> Option<(Self, bool)> {
                let sum = self + other;
                Some((sum, sum - self != other || sum - other != self))
            }

            fn sub(self, other: Self) -> Option<(Self, bool)> {
                Number::add(self, -other)
            }

            /// A fused multiply-add gives the product's error, unless that is too small for the type.
            fn mul(self, other: Self) -> Option<(Self, bool)> {
                let product = self * other;
                let tiny = product.abs() < Self::MIN_POSITIVE / (Self::EPSILON * Self::EPSILON);
                Some((product, self.mul_add(other, -product) != 0.0 || tiny && self != 0.0 && other != 0.0))
            }

            fn div(self, other: Self) -> Option<(Self, bool)> {
                let quotient = self / other;
                (other != 0.0).then(|| (quotient, Number::mul(quotient, other) != Some((self, false))))
            }

            fn rem(self, other: Self) -> Option<(Self, bool)> {
                (other != 0.0).then_some((self % other, false))
            }

            fn narrow(value: Wide) -> Option<Self> {
                let value = value.float()?;
                (f64::from(value as Self) == value || value.is_nan()).then_some(value as Self)
            }
        }
        impl Value for $ty {
            fn widen(self) -> Option<Wide> {
                Some(Wide::Float(self.into()))
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
floats!(f32 f64);

impl Value for bool {
    #[inline]
    fn widen(self) -> Option<Wide> {
        u8::from(self).widen()
    }
}

impl Value for char {
    fn widen(self) -> Option<Wide> {
        u32::from(self).widen()
    }
}

/// The value of an integer, and `None` for a float.
fn integer(value: impl Value) -> Option<i128> {
    if let Wide::Integer(value) = value.widen()? { Some(value) } else { None }
}

fn is_float<T>() -> bool {
    matches!(type_name::<T>().rsplit("::").next(), Some("f32" | "f64" | "f16" | "bf16"))
}

#[allow(missing_docs)]
impl Exact {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn failed(&self) -> bool {
        self.undefined.get() || self.rounded.get() && self.mixed.get()
    }

    /// The text that says why the requirement is broken.
    pub fn choose(&self, [unmet, undefined, rounded]: [&'static str; 3]) -> &'static str {
        match (self.undefined.get(), self.failed()) {
            (true, _) => undefined,
            (false, true) => rounded,
            (false, false) => unmet,
        }
    }

    /// Records a missing result. After one, every result is missing.
    pub fn note<T>(&self, result: Option<T>) -> Option<T> {
        self.undefined.set(self.undefined.get() || result.is_none());
        result.filter(|_| !self.undefined.get())
    }

    /// Records that `result` may be rounded.
    pub fn rounded<T>(&self, result: T) -> T {
        self.rounded.set(true);
        result
    }

    fn accept<T>(&self, result: Option<(T, bool)>) -> Option<T> {
        result.map(|(value, rounded)| if rounded { self.rounded(value) } else { value })
    }

    pub fn own<'a, T: Own>(&self, receiver: &'a T) -> &'a T {
        receiver
    }

    pub fn add<T: Number>(&self, a: T, b: T) -> Option<T> {
        self.accept(a.add(b))
    }

    pub fn sub<T: Number>(&self, a: T, b: T) -> Option<T> {
        self.accept(a.sub(b))
    }

    pub fn mul<T: Number>(&self, a: T, b: T) -> Option<T> {
        self.accept(a.mul(b))
    }

    pub fn div<T: Number>(&self, a: T, b: T) -> Option<T> {
        self.accept(a.div(b))
    }

    pub fn rem<T: Number>(&self, a: T, b: T) -> Option<T> {
        self.accept(a.rem(b))
    }

    pub fn neg<T: Number>(&self, a: T) -> Option<T> {
        self.sub(T::default(), a)
    }

    pub fn abs<T: Number>(&self, a: T) -> Option<T> {
        if a < T::default() { self.neg(a) } else { Some(a) }
    }

    /// Bits that fall off the top are an overflow too.
    pub fn shl<T: Number>(&self, a: T, bits: impl Value) -> Option<T> {
        T::narrow(Wide::Integer(integer(a)?.checked_mul(2i128.checked_pow(integer(bits)?.try_into().ok()?)?)?))
    }

    pub fn shr<T: Number>(&self, a: T, bits: impl Value) -> Option<T> {
        T::narrow(Wide::Integer(integer(a)?.checked_shr(integer(bits)?.try_into().ok()?)?))
    }

    pub fn isqrt<T: Number>(&self, a: T) -> Option<T> {
        T::narrow(Wide::Integer(integer(a)?.checked_isqrt()?))
    }

    pub fn div_ceil<T: Number>(&self, a: T, b: T) -> Option<T> {
        let (a, b) = (integer(a)?, integer(b)?);
        let (quotient, rest) = (a.checked_div(b)?, a.checked_rem(b)?);
        T::narrow(Wide::Integer(quotient + i128::from(rest.signum() == b.signum())))
    }

    pub fn clamp<T: PartialOrd>(&self, a: T, least: T, most: T) -> Option<T> {
        let ordered = least <= most;
        let raised = if a < least { least } else { a };
        ordered.then_some(if raised > most { most } else { raised })
    }

    pub fn saturating_add<T: Number>(&self, a: T, b: T) -> Option<T> {
        self.add(a, b)
    }

    /// Stopping at zero is what an unsigned difference is written for. Stopping at any other limit is an overflow.
    pub fn saturating_sub<T: Number>(&self, a: T, b: T) -> Option<T> {
        self.sub(a, b).or_else(|| T::narrow(Wide::Integer(-1)).is_none().then(T::default))
    }

    pub fn saturating_mul<T: Number>(&self, a: T, b: T) -> Option<T> {
        self.mul(a, b)
    }

    pub fn cast<A: Value, T: Number>(&self, a: A) -> Option<T> {
        let (from, to) = (a.widen()?, T::default().widen()?);
        self.mix(matches!(from, Wide::Float(_)) != matches!(to, Wide::Float(_)));
        T::narrow(from)
    }

    /// `into` and `from`, which change no number's value.
    pub fn convert<A: Into<T>, T>(&self, a: A) -> T {
        self.mix(is_float::<T>() && !is_float::<A>());
        a.into()
    }

    #[inline]
    fn mix(&self, mixed: bool) {
        self.mixed.set(self.mixed.get() || mixed);
    }
}

#[diagnostic::do_not_recommend]
impl Own for super::Launch {}
#[diagnostic::do_not_recommend]
impl Own for super::Dim3 {}
#[diagnostic::do_not_recommend]
impl<T: Own> Own for &mut T {}
#[diagnostic::do_not_recommend]
impl<T> Own for crate::buffer::PitchedBuffer<T> {}
#[diagnostic::do_not_recommend]
impl<T> Own for crate::view::View<'_, T> {}
#[diagnostic::do_not_recommend]
impl<T> Own for crate::view::ViewMut<'_, T> {}
#[cfg(feature = "half")]
#[diagnostic::do_not_recommend]
impl Own for half::f16 {}
#[cfg(feature = "half")]
#[diagnostic::do_not_recommend]
impl Own for half::bf16 {}

#[cfg(test)]
mod tests {
    use super::*;

    /// `f64` holds any product of two `f32`s, and any sum of two as close as these.
    #[test]
    fn a_float_result_counts_as_rounded_only_if_it_is() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut draw = || (random.i32(-(1 << 24)..1 << 24) >> random.u32(..24)) as f32 * 2f32.powi(random.i32(-8..8));
        for _ in 0..20_000 {
            let (a, b) = (draw(), draw());
            let (x, y) = (f64::from(a), f64::from(b));
            assert_eq!(Number::add(a, b), Some((a + b, f64::from(a + b) != x + y)));
            assert_eq!(Number::sub(a, b), Some((a - b, f64::from(a - b) != x - y)));
            assert_eq!(Number::mul(a, b), Some((a * b, f64::from(a * b) != x * y)));
            assert_eq!(Number::div(a, b), (b != 0.0).then(|| (a / b, f64::from(a / b) * y != x)));
        }
        for (a, b) in [(1e-30, 1e-30), (1e30, 1e30), (f32::NAN, 1.0)] {
            assert!(Number::mul(a, b).is_some_and(|(_, rounded)| rounded), "{a} * {b}");
        }
    }
}
