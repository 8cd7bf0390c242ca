//! Functions of the C library where C leaves a result open, and a GPU's is not the host's.
//!
//! `cuda-sim-compile` points every call of them here. C allows these results in host code too.

unsafe extern "C" {
    safe fn rint(x: f64) -> f64;
}

fn saturated(whole: f64) -> i64 {
    if whole.is_nan() { i64::MIN } else { whole as i64 }
}

macro_rules! define {
    ($float:ty: $rint:ident, $round:ident, $min:ident, $max:ident) => {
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

define!(f64: cudaSimRint, cudaSimRound, cudaSimMin, cudaSimMax);
define!(f32: cudaSimRintFloat, cudaSimRoundFloat, cudaSimMinFloat, cudaSimMaxFloat);
