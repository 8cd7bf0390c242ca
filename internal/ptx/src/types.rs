//! PTX's closed sets of keywords.

/// An enum whose values are written with a dot before their names.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($value:ident $text:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("`.", $text, "`")] $value),*
        }

        impl $name {
            /// The value with this name, which has no dot.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($text => Some(Self::$value),)*
                    _ => None,
                }
            }

            /// The name, without its dot.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$value => $text),*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, ".{}", self.name())
            }
        }
    };
}

keywords! {
    /// The type of a variable, or of an instruction's operands.
    Type {
        Pred "pred" B8 "b8" B16 "b16" B32 "b32" B64 "b64" B128 "b128"
        U8 "u8" U16 "u16" U32 "u32" U64 "u64" S8 "s8" S16 "s16" S32 "s32" S64 "s64" U16x2 "u16x2" S16x2 "s16x2"
        F16 "f16" F16x2 "f16x2" Bf16 "bf16" Bf16x2 "bf16x2" Tf32 "tf32" F32 "f32" F64 "f64"
        E4m3x2 "e4m3x2" E5m2x2 "e5m2x2" Texture "texref" Sampler "samplerref" Surface "surfref"
    }
}

keywords! {
    /// A state space: where a variable lives.
    Space { Reg "reg" Param "param" Local "local" Shared "shared" Const "const" Global "global" }
}

keywords! {
    /// How other modules see a name. A name with none is private.
    Linkage { Extern "extern" Visible "visible" Weak "weak" Common "common" }
}

impl Type {
    /// The bytes that a value takes. A predicate counts as one.
    pub fn size(self) -> u64 {
        use Type::*;
        match self {
            Pred | B8 | U8 | S8 => 1,
            B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 => 2,
            B32 | U32 | S32 | U16x2 | S16x2 | F16x2 | Bf16x2 | Tf32 | F32 => 4,
            B64 | U64 | S64 | F64 | Texture | Sampler | Surface => 8,
            B128 => 16,
        }
    }

    /// Whether this is one signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    /// Whether this is one integer of up to 64 bits: signed, unsigned or untyped.
    pub fn is_integer(self) -> bool {
        use Type::*;
        self.is_signed() || matches!(self, B8 | B16 | B32 | B64 | U8 | U16 | U32 | U64)
    }
}
