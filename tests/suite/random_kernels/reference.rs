//! Makes a case for a random kernel, and says what the guarded kernel must do with it.
//!
//! It runs the tree on plain vectors, and sets each knob when it first meets it: mostly so that the access is valid.

use std::ops::Range;

use cuda_guard::Cause;
use fastrand::Rng;

use super::program::*;
use super::ptx::RESULT_BYTES;

/// The canaries around the slices are wider than any near miss.
const MARGIN: usize = 1024;
pub const KNOBS: Range<usize> = 3 * MARGIN..3 * MARGIN + 8 * MAX_KNOBS;
pub const RESULTS: Range<usize> = KNOBS.end..KNOBS.end + RESULT_BYTES;
/// One allocation holds all the slices, with random bytes around them.
pub const ARENA_BYTES: usize = RESULTS.end + MARGIN;
/// A loop that is not wild has at most this many turns.
const TURNS: i64 = 3;

/// An access that the guard may report.
#[derive(Debug)]
pub struct Stray {
    pub line: u32,
    /// If its pointer came directly from one memory: that, the offset, the length, and each cause that applies.
    pub traced: Option<(Memory, i64, u64, Vec<Cause>)>,
}

pub struct Case {
    /// Where the input and the two mutable slices are in the arena, in this order.
    pub slices: [Range<usize>; 3],
    pub dynamic_bytes: usize,
    pub parameter: Vec<u8>,
    pub before: Vec<u8>,
    /// The arena at the end, if nothing is reported.
    pub after: Vec<u8>,
    /// Those up to the end of the first phase that has one which must be reported.
    pub strays: Vec<Stray>,
    pub must_report: bool,
    /// Whether an untraced address may have gone from one shared variable into the other, whose distance is not known.
    pub is_unpredictable: bool,
}

struct Run<'a> {
    program: &'a Program,
    random: Rng,
    /// The chance that a knob is wild.
    wildness: f32,
    arena_address: u64,
    case: Case,
    knobs: [Option<i64>; MAX_KNOBS],
    /// The static and the dynamic shared memory, the constants, the parameter, and then each thread's local memory.
    others: Vec<Vec<u8>>,
    sums: [u64; THREADS],
}

pub fn case(program: &Program, seed: u64, arena_address: u64) -> Case {
    let mut random = Rng::with_seed(!seed);
    let wildness = [0.0, 0.0, 0.03, 0.15][random.usize(..4)];
    let length = |random: &mut Rng| match random.f32() < wildness {
        true => random.usize(..3) * random.usize(..20),
        false => 16 * random.usize(9..15) + random.usize(..2) * random.usize(..16),
    };
    let mut end = MARGIN;
    let slices = [(); 3].map(|()| {
        let start = if random.f32() < wildness { end } else { end.next_multiple_of(16) + 16 * random.usize(..2) };
        end = start + length(&mut random);
        start..end
    });
    let dynamic_bytes = length(&mut random);
    let [mut before, parameter] =
        [ARENA_BYTES, PARAMETER_BYTES].map(|len| (0..len).map(|_| random.u8(..)).collect::<Vec<_>>());
    before[RESULTS].fill(0);
    let mut others = vec![vec![0; SHARED_BYTES], vec![0; dynamic_bytes], program.constants.clone(), parameter.clone()];
    others.extend(vec![vec![0; program.local_bytes]; THREADS]);
    let (after, strays) = (before.clone(), Vec::new());
    let case =
        Case { slices, dynamic_bytes, parameter, before, after, strays, must_report: false, is_unpredictable: false };
    let (knobs, sums) = ([None; MAX_KNOBS], std::array::from_fn(|thread| thread as u64));
    Run { program, random, wildness, arena_address, case, knobs, others, sums }.finish()
}

impl Run<'_> {
    fn finish(mut self) -> Case {
        for (number, (actors, body)) in self.program.phases.iter().enumerate() {
            match *actors {
                _ if self.case.must_report => break,
                Actors::All => {
                    (0..THREADS).for_each(|thread| self.run(body, thread));
                    self.sums = std::array::from_fn(|it| self.sums[it].wrapping_add(self.sums[it ^ 1] as u32 as u64));
                }
                Actors::One(thread) => self.run(body, thread),
                Actors::Awaited(thread) => {
                    self.run(body, thread);
                    self.case.after[RESULTS][8 * (THREADS + number)] = 1;
                }
            }
        }
        let knobs: Vec<_> = self.knobs.iter().flat_map(|knob| knob.unwrap_or(0).to_le_bytes()).collect();
        self.case.before[KNOBS].copy_from_slice(&knobs);
        self.case.after[KNOBS].copy_from_slice(&knobs);
        self.case.after[RESULTS][..8 * THREADS].copy_from_slice(&self.sums.map(u64::to_le_bytes).concat());
        self.case
    }

    fn run(&mut self, body: &[Statement], thread: usize) {
        for statement in body {
            match statement {
                Statement::Access(access) => self.access(access, thread, 0),
                Statement::Loop(accesses, knob) => {
                    let turns = self.knob(*knob, |it, is_wild| if is_wild { 300 } else { it.random.i64(0..=TURNS) });
                    for turn in 0..turns.max(1) {
                        accesses.iter().for_each(|access| self.access(access, thread, turn));
                        if self.sums[thread] & 7 == 7 {
                            break;
                        }
                    }
                }
            }
        }
    }

    /// The knob's value. The first time, `choose` gives it, and is told whether to be wild.
    fn knob(&mut self, knob: usize, choose: impl FnOnce(&mut Self, bool) -> i64) -> i64 {
        let value = self.knobs[knob].unwrap_or_else(|| {
            let is_wild = self.random.f32() < self.wildness;
            choose(self, is_wild)
        });
        *self.knobs[knob].insert(value)
    }

    fn bytes(&mut self, memory: Memory, thread: usize) -> &mut [u8] {
        match memory {
            Memory::Shared => &mut self.others[0],
            Memory::Dynamic => &mut self.others[1],
            Memory::Constant => &mut self.others[2],
            Memory::Parameter => &mut self.others[3],
            Memory::Local => &mut self.others[4 + thread],
            slice => &mut self.case.after[self.case.slices[slice as usize].clone()],
        }
    }

    /// Its place in the arena. Every other memory is aligned for any access.
    fn start(&self, memory: Memory) -> i64 {
        self.case.slices.get(memory as usize).map_or(0, |slice| slice.start as i64)
    }

    fn follow(&mut self, access: &Access) -> Memory {
        let Access { memory, operation, .. } = *access;
        match access.route {
            Route::Chosen(other, knob) => {
                let choose =
                    |it: &mut Self, is_wild: bool| i64::from(it.random.bool() || !is_wild && !other.permits(operation));
                return if self.knob(knob, choose) == 0 { other } else { memory };
            }
            Route::Loaded(knob) => self.knobs[knob] = Some(self.arena_address as i64 + self.start(memory)),
            Route::Distance(other, knob) => self.knobs[knob] = Some(self.start(memory) - self.start(other)),
            _ => {}
        }
        memory
    }

    fn index(&mut self, access: &Access, length: i64, is_wild: bool) -> i64 {
        let (size, random) = (access.size, &mut self.random);
        let (count, scale) = (length / size, if access.index.0 == Index::Bytes { size } else { 1 });
        let valid = random.i64(1..=(count - TURNS - 3).max(1)) * scale;
        match is_wild.then(|| random.u32(..8)) {
            None => valid,
            Some(0 | 1) => (count + random.i64(-3..=1)) * scale,
            Some(2) => random.i64(-2..=0) * scale,
            Some(3) => valid + random.i64(-3..=3),
            Some(4) => random.i64(-400..600) * scale / size,
            Some(5) => valid + (1 << random.u32(28..63)),
            Some(6) => [i32::MIN.into(), i32::MAX.into(), i64::MIN, i64::MAX][random.usize(..4)],
            _ => random.i64(..),
        }
    }

    fn access(&mut self, access: &Access, thread: usize, turn: i64) {
        let (memory, size) = (self.follow(access), access.size);
        let length = self.bytes(memory, thread).len() as i64;
        let index = self.knob(access.index.1, |it, is_wild| it.index(access, length, is_wild));
        let happens =
            |it: &mut Self, is_wild| i64::from(is_wild || memory.permits(access.operation) && it.random.bool());
        if access.condition.is_some_and(|knob| self.knob(knob, happens) == 0) {
            return;
        }
        let extra = turn + (thread & 1) as i64 + (self.sums[thread] & u64::from(access.is_dependent)) as i64;
        let base = match access.index.0 {
            Index::Int => i64::from(index as i32) * size,
            Index::Long => index.wrapping_mul(size),
            Index::Bytes => i64::from(index as i32),
        };
        for &(offset, line) in &access.offsets {
            let offset = base.wrapping_add(extra * size + offset);
            let offset = if access.is_narrow { i64::from(offset as i32) } else { offset };
            let place = self.judge(access, memory, offset, length, line);
            let sum = self.sums[thread];
            let value = place.map_or(0, |(memory, at)| {
                perform(access.operation, &mut self.bytes(memory, thread)[at as usize..][..size as usize], sum)
            });
            self.sums[thread] = sum.wrapping_mul(31).wrapping_add(value);
        }
    }

    /// Notes the access if it strays. Returns where it happens, if the guard may let it.
    fn judge(&mut self, access: &Access, memory: Memory, offset: i64, length: i64, line: u32) -> Option<(Memory, i64)> {
        let Access { size, operation, route, .. } = *access;
        let place = self.start(memory).wrapping_add(offset);
        let causes = [
            (Cause::OutOfBounds, offset < 0 || offset > length - size),
            (Cause::Misaligned, place % size != 0),
            (Cause::Forbidden, !memory.permits(operation)),
        ];
        let causes: Vec<_> = causes.into_iter().filter(|it| it.1).map(|it| it.0).collect();
        if causes.is_empty() {
            return Some((memory, offset));
        }
        let may_land = route != Route::Direct && !causes.contains(&Cause::Misaligned);
        let traced = (route == Route::Direct).then_some((memory, offset, length as u64, causes));
        self.case.strays.push(Stray { line, traced });

        let holds = |it: &Range<usize>| it.start as i64 <= place && place <= it.end as i64 - size;
        let neighbour = self.case.slices.iter().position(holds).map(|slice| MEMORIES[slice]);
        let neighbour = neighbour.filter(|it| may_land && memory.is_slice() && it.permits(operation));
        let is_unknown = may_land && memory.space() == "shared" && offset.unsigned_abs() < 1 << 28;
        self.case.is_unpredictable |= is_unknown;
        self.case.must_report |= neighbour.is_none() && !self.case.is_unpredictable;
        neighbour.map(|it| (it, place - self.start(it)))
    }
}

/// Returns the value to fold into the sum.
fn perform(operation: Operation, bytes: &mut [u8], sum: u64) -> u64 {
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let old = bytes.chunks(8).map(word).fold(0, |all, word| all ^ word);
    let (new, value) = match operation {
        Operation::Load => return old,
        Operation::Store => (sum, 1),
        Operation::Atomic => (old.wrapping_add(sum), old),
    };
    bytes.iter_mut().zip(new.to_le_bytes().into_iter().cycle()).for_each(|(byte, new)| *byte = new);
    value
}
