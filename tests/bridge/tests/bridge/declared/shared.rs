//! Types that are declared once, for the kernels of other modules.

pub type Real = f64;
pub const TAPS: usize = 2 * HALF;
const HALF: usize = 1 << (i8::MAX as isize + i8::MIN as isize + u8::MAX as isize - 253);

cuda_safe::kernels! {
    #[repr(u8)]
    pub enum Mode {
        #[name = "kScale"]
        Scale,
        #[name = "kShift"]
        Shift = 5,
    }

    pub struct Transform { pub mode: Mode, pub amount: Real }

    /// One weight for each tap.
    pub struct Weights { pub taps: [Real; TAPS] }
}
