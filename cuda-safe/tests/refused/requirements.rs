// A `requires` calls no method of a number that is not known to be exact, whichever trait has it.
trait Area {
    fn times(self, other: u32) -> u32;
}

impl Area for u32 {
    fn times(self, other: u32) -> u32 {
        self.wrapping_mul(other)
    }
}

cuda_safe::kernels! {
    #[source = "area.cu"]
    unsafe extern "CUDA" {
        #[requires(w.times(h) == 6)]
        #[requires(w.mul(h) == 6)]
        safe fn area(w: u32, h: u32);
    }
}

fn main() {}
