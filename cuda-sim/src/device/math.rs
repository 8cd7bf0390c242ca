//! Functions of the C library whose results on a GPU are not the host's. `cuda-sim-compile` points their calls here.
//!
//! Rounding to an integer, minima and maxima give a GPU's results, which C allows in host code too. `exp`, `sin` and
//! the like are off by one in the last place for some arguments, as a GPU's are for others, so that a test which
//! demands the CPU's very bits does not pass here either.

use super::block::current;

unsafe extern "C" {
    safe fn rint(x: f64) -> f64;
}

fn saturated(whole: f64) -> i64 {
    if whole.is_nan() { i64::MIN } else { whole as i64 }
}

trait Inexact {
    /// In a kernel, moves one result in eight a step toward zero. Round results stay exact, and order is kept.
    fn inexact(self, argument: Self) -> Self;
}

macro_rules! define {
    ($float:ty: $rint:ident, $round:ident, $min:ident, $max:ident, $inexact:ident, $sincos:ident) => {
        impl Inexact for $float {
            fn inexact(self, argument: Self) -> Self {
                let is_moved = self.to_bits() & 7 == 7 && self != argument && current().is_some();
                Self::from_bits(self.to_bits() ^ if is_moved { 1 } else { 0 })
            }
        }

        /// A function of one argument ignores `y`.
        #[unsafe(no_mangle)]
        extern "C" fn $inexact(
            x: $float,
            y: $float,
            _: usize,
            _: usize,
            _: usize,
            host: extern "C" fn($float, $float) -> $float,
        ) -> $float {
            host(x, y).inexact(x)
        }

        /// g++ makes this call of a sine and a cosine, with two variables of its own.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $sincos(
            x: $float,
            sine: *mut $float,
            cosine: *mut $float,
            _: usize,
            host: extern "C" fn($float, *mut $float, *mut $float),
        ) {
            host(x, sine, cosine);
            // SAFETY: the C library has just written both.
            unsafe { (*sine, *cosine) = ((*sine).inexact(x), (*cosine).inexact(x)) };
        }

        #[unsafe(no_mangle)]
        extern "C" fn $rint(x: $float) -> i64 {
            saturated(rint(x.into()))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $round(x: $float) -> i64 {
            saturated(x.round().into())
        }

        /// -0 is less than 0.
        #[unsafe(no_mangle)]
        extern "C" fn $min(x: $float, y: $float) -> $float {
            if x == y && x.is_sign_negative() || x < y || y.is_nan() { x } else { y }
        }

        #[unsafe(no_mangle)]
        extern "C" fn $max(x: $float, y: $float) -> $float {
            if x == y && x.is_sign_positive() || x > y || y.is_nan() { x } else { y }
        }
    };
}

define!(f64: cudaSimRint, cudaSimRound, cudaSimMin, cudaSimMax, cudaSimInexact, cudaSimSincos);
define!(f32: cudaSimRintFloat, cudaSimRoundFloat, cudaSimMinFloat, cudaSimMaxFloat, cudaSimInexactFloat, cudaSimSincosFloat);
