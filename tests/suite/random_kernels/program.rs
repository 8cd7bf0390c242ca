//! A random kernel, as a tree that both the PTX and the reference are made from.
//!
//! It is a list of phases with a barrier after each. In one phase either a single thread runs, or all do and write only
//! their local memory. So it has no race, however wild its addresses are. Each thread folds all that it loads into a sum.
//!
//! Indices, conditions and the lengths of loops come from *knobs*: words of a slice, which each case sets anew.

use fastrand::Rng;

pub const THREADS: usize = 64;
pub const MAX_PHASES: usize = 4;
pub const MAX_KNOBS: usize = 128;
pub const SHARED_BYTES: usize = 160;
pub const CONSTANT_BYTES: usize = 128;
pub const PARAMETER_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    Input,
    Left,
    Right,
    Shared,
    Dynamic,
    Local,
    Constant,
    Parameter,
}

use Memory::*;

pub const MEMORIES: [Memory; 8] = [Input, Left, Right, Shared, Dynamic, Local, Constant, Parameter];

impl Memory {
    pub fn space(self) -> &'static str {
        ["global", "global", "global", "shared", "shared", "local", "const", "param"][self as usize]
    }

    pub fn is_slice(self) -> bool {
        matches!(self, Input | Left | Right)
    }

    pub fn permits(self, operation: Operation) -> bool {
        match operation {
            Operation::Load => true,
            Operation::Store => matches!(self, Left | Right | Shared | Dynamic | Local),
            Operation::Atomic => matches!(self, Left | Right | Shared | Dynamic),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Load,
    Store,
    Atomic,
}

/// How the kernel comes by a pointer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Direct,
    /// Through a register that other accesses use too.
    Reused,
    /// Cut into two 32-bit integers, and joined again.
    Halves,
    /// The other memory's, if the knob is 0.
    Chosen(Memory, usize),
    /// A slice's, from the knob.
    Loaded(usize),
    /// A slice's, as this other slice's plus the knob.
    Distance(Memory, usize),
}

/// How a knob becomes an offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Index {
    Int,
    Long,
    /// An `int` that counts bytes, and so may be misaligned.
    Bytes,
}

/// Some accesses at constant distances from one address. That moves on by one element in each turn of a loop, and by one
/// in odd threads.
#[derive(Debug)]
pub struct Access {
    pub memory: Memory,
    pub route: Route,
    pub operation: Operation,
    pub size: i64,
    pub index: (Index, usize),
    /// Each with its line.
    pub offsets: Vec<(i64, u32)>,
    /// The knob that must not be 0 for them to happen.
    pub condition: Option<usize>,
    /// Whether the address moves on by one more element if the sum is odd.
    pub is_dependent: bool,
    pub is_generic: bool,
    /// Whether the address has 32 bits.
    pub is_narrow: bool,
    pub is_in_function: bool,
}

#[derive(Debug)]
pub enum Statement {
    Access(Access),
    /// It ends once the sum's three low bits are set, or after as many turns as the knob says.
    Loop(Vec<Access>, usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actors {
    /// Then each adds its neighbour's sum, by a shuffle.
    All,
    One(usize),
    /// Meanwhile a thread of the other warp spins on a flag, which this one sets at the end.
    Awaited(usize),
}

#[derive(Debug)]
pub struct Program {
    pub phases: Vec<(Actors, Vec<Statement>)>,
    pub local_bytes: usize,
    pub constants: Vec<u8>,
}

struct Generator {
    random: Rng,
    knobs: usize,
    lines: u32,
}

pub fn generate(seed: u64) -> Program {
    let mut it = Generator { random: Rng::with_seed(seed), knobs: 0, lines: 0 };
    let phases = (0..it.random.usize(2..=MAX_PHASES)).map(|_| it.phase()).collect();
    let constants = (0..CONSTANT_BYTES).map(|_| it.random.u8(..)).collect();
    Program { phases, local_bytes: it.pick(&[60, 64, 152]), constants }
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn knob(&mut self) -> usize {
        self.knobs += 1;
        self.knobs - 1
    }

    fn phase(&mut self) -> (Actors, Vec<Statement>) {
        let thread = self.random.usize(..THREADS);
        let actors = self.pick(&[Actors::All, Actors::One(thread), Actors::Awaited(thread)]);
        let count = self.random.usize(1..=3);
        let statement = |_| match self.one_in(4) {
            true => Statement::Loop((0..self.random.usize(1..=2)).map(|_| self.access(actors)).collect(), self.knob()),
            false => Statement::Access(self.access(actors)),
        };
        (actors, (0..count).map(statement).collect())
    }

    fn access(&mut self, actors: Actors) -> Access {
        let mut operation = self.pick(&[Operation::Load, Operation::Load, Operation::Store, Operation::Atomic]);
        let is_private = actors == Actors::All && operation != Operation::Load;
        let may_be_forbidden = self.one_in(6);
        let suits = |it: &Memory| it.permits(operation) || may_be_forbidden && *it != Parameter;
        let mut memory = self.pick(&MEMORIES.into_iter().filter(suits).collect::<Vec<_>>());
        if is_private {
            (memory, operation) = (Local, Operation::Store);
        }
        let is_forbidden = !memory.permits(operation);
        // PTX has no instruction that writes constant memory by name, or updates local memory.
        let is_generic = memory != Parameter && (self.one_in(3) || is_forbidden && memory != Input);
        let is_alike = |it: &Memory| it.space() == memory.space() || is_generic && !is_private && *it != Parameter;
        let other = self.pick(&MEMORIES.into_iter().filter(is_alike).collect::<Vec<_>>());
        let route = match self.random.u32(..9) {
            0 => Route::Reused,
            1 => Route::Halves,
            2 | 3 => Route::Chosen(other, self.knob()),
            4 if memory.is_slice() => Route::Loaded(self.knob()),
            5 if memory.is_slice() && other.is_slice() => Route::Distance(other, self.knob()),
            _ => Route::Direct,
        };
        let size = match (operation, memory) {
            (Operation::Atomic, _) | (_, Parameter) => self.pick(&[4, 8]),
            _ => self.pick(&[1, 2, 4, 4, 8, 16]),
        };
        let count = self.pick(&[1, 1, 2, 3]);
        let offset = |_| {
            self.lines += 1;
            (self.random.i64(-1..=1) * size, self.lines)
        };
        let offsets = (0..count).map(offset).collect();
        let is_in_function = memory != Parameter && self.one_in(6);
        Access {
            memory,
            route,
            operation,
            size,
            index: (self.pick(&[Index::Int, Index::Long, Index::Bytes]), self.knob()),
            offsets,
            condition: (is_forbidden || self.one_in(4)).then(|| self.knob()),
            is_dependent: self.one_in(3),
            is_generic,
            is_narrow: memory.space() == "shared" && !is_generic && !is_in_function && self.random.bool(),
            is_in_function,
        }
    }
}
