//! The arithmetic of a kernel's `requires`, which notes an overflow where Rust's own would wrap or panic.

use std::cell::Cell;

/// Does arithmetic, and remembers whether any result was not the true one. After that, results mean nothing.
#[derive(Debug, Default)]
pub struct Exact {
    failed: Cell<bool>,
}

/// A number that [`Exact`] works on. Each operation gives `None` where it has no true result.
#[allow(missing_docs)]
pub trait Number: Copy + Default + PartialEq {
    const ONE: Self;
    fn add(self, other: Self) -> Option<Self>;
    fn sub(self, other: Self) -> Option<Self>;
    fn mul(self, other: Self) -> Option<Self>;
    fn div(self, other: Self) -> Option<Self>;
    fn rem(self, other: Self) -> Option<Self>;
}

/// A value that `as` turns into an integer.
pub trait Whole: Copy {
    /// The integer, without any fraction.
    fn whole(self) -> Option<i128>;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Number for $ty {
            const ONE: Self = 1;
            integers!(@ add checked_add, sub checked_sub, mul checked_mul, div checked_div, rem checked_rem);
        }
        impl Whole for $ty {
            #[inline]
            fn whole(self) -> Option<i128> {
                i128::try_from(self).ok()
            }
        }
    )*};
    (@ $($name:ident $checked:ident),*) => {$(
        #[inline]
        fn $name(self, other: Self) -> Option<Self> {
            self.$checked(other)
        }
    )*};
}

macro_rules! floats {
    ($($ty:ty)*) => {$(
        impl Number for $ty {
            const ONE: Self = 1.0;
            floats!(@ add +, sub -, mul *, div /, rem %);
        }
        impl Whole for $ty {
            #[inline]
            fn whole(self) -> Option<i128> {
                (self.abs() < i128::MAX as $ty).then_some(self as i128)
            }
        }
    )*};
    (@ $($name:ident $operator:tt),*) => {$(
        #[inline]
        fn $name(self, other: Self) -> Option<Self> {
            Some(self $operator other)
        }
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
floats!(f32 f64);

impl Whole for bool {
    #[inline]
    fn whole(self) -> Option<i128> {
        Some(self.into())
    }
}

#[allow(missing_docs)]
impl Exact {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn failed(&self) -> bool {
        self.failed.get()
    }

    pub fn value<T: Default>(&self, result: Option<T>) -> T {
        self.failed.set(self.failed() || result.is_none());
        result.unwrap_or_default()
    }

    pub fn add<T: Number>(&self, a: T, b: T) -> T {
        self.value(a.add(b))
    }

    pub fn sub<T: Number>(&self, a: T, b: T) -> T {
        self.value(a.sub(b))
    }

    pub fn mul<T: Number>(&self, a: T, b: T) -> T {
        self.value(a.mul(b))
    }

    pub fn div<T: Number>(&self, a: T, b: T) -> T {
        self.value(a.div(b))
    }

    pub fn rem<T: Number>(&self, a: T, b: T) -> T {
        self.value(a.rem(b))
    }

    pub fn neg<T: Number>(&self, a: T) -> T {
        self.sub(T::default(), a)
    }

    pub fn abs<T: Number + PartialOrd>(&self, a: T) -> T {
        if a < T::default() { self.neg(a) } else { a }
    }

    /// Bits that fall off the top are an overflow too.
    pub fn shl<T: Whole + Default + TryFrom<i128>>(&self, a: T, bits: impl Whole) -> T {
        let shifted = || a.whole()?.checked_mul(2i128.checked_pow(bits.whole()?.try_into().ok()?)?);
        self.narrow(shifted())
    }

    pub fn shr<T: Whole + Default + TryFrom<i128>>(&self, a: T, bits: impl Whole) -> T {
        let shifted = || a.whole()?.checked_shr(bits.whole()?.try_into().ok()?);
        self.narrow(shifted())
    }

    pub fn cast<T: Default + TryFrom<i128>>(&self, a: impl Whole) -> T {
        self.narrow(a.whole())
    }

    /// `a`, or a stand-in if dividing by `a` would panic.
    pub fn divisor<T: Number>(&self, a: T) -> T {
        self.value((a != T::default()).then_some(()));
        if self.failed() { T::ONE } else { a }
    }

    fn narrow<T: Default + TryFrom<i128>>(&self, wide: Option<i128>) -> T {
        self.value(wide.and_then(|wide| wide.try_into().ok()))
    }
}
