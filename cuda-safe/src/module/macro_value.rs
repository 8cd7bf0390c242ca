//! Rust's values as C++ spells them.

/// What a [macro](super::Source::define) can stand for. A number keeps its exact value, and a float its type. Text is C++.
pub trait MacroValue {
    /// The macro's text.
    fn to_cpp(&self) -> String;
}

impl<T: MacroValue + ?Sized> MacroValue for &T {
    fn to_cpp(&self) -> String {
        T::to_cpp(self)
    }
}

macro_rules! values {
    ($($($ty:ty),* => |$value:ident| $text:expr;)*) => {$($(
        impl MacroValue for $ty {
            fn to_cpp(&self) -> String {
                let $value = self;
                $text
            }
        }
    )*)*};
}

values! {
    str, String, bool => |value| value.to_string();
    i8, u8, i16, u16, i32, u32, i64, u64, isize, usize => |value| match *value as i128 {
        // C++ has no negative literals, and the opposite of a type's least value does not fit the type.
        least @ (-0x8000_0000 | -0x8000_0000_0000_0000) => format!("({} - 1)", least + 1),
        negative @ ..0 => format!("({negative})"),
        large @ 0x8000_0000_0000_0000.. => format!("{large}ull"),
        value => value.to_string(),
    };
    f32 => |value| match value.is_finite() {
        true => format!("({value:e}f)"),
        false => format!("__uint_as_float({}u)", value.to_bits()),
    };
    f64 => |value| match value.is_finite() {
        true => format!("({value:e})"),
        false => format!("__longlong_as_double({})", value.to_bits().cast_signed().to_cpp()),
    };
}
