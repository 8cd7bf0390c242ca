//! Gathers the checks of a basic block into batches.
//!
//! ptxas moves no load across a branch. With a branch for each access, a thread would wait for its loads one by one. So
//! one branch serves all the coming accesses whose addresses can be computed early, and the steps that compute them move
//! up. That refuses no valid run: every step of a block runs once its first has, so a check that fails early would have
//! failed later.

use crate::allowed::{AddressUse, Kind};
use crate::code::{Code, Step};
use crate::lines::Line;
use cuda_ptx::Operand;
use std::collections::{HashMap, HashSet, VecDeque};

/// How far a batch looks ahead, in steps. The limit keeps the search linear.
const WINDOW: usize = 256;
/// The most address registers in a batch. They are all live at its branch.
const MAX_REGISTERS: usize = 8;

/// An address that must be checked when the kernel runs.
pub(crate) struct Access {
    pub register: String,
    pub offset: i64,
    pub used: AddressUse,
    /// The predicate under which it happens.
    pub guard: Option<Operand>,
    pub line: Line,
}

pub(crate) enum Scheduled {
    Step(Step),
    /// Checks to make here, in the order of their accesses. Their registers already hold what the accesses will see.
    Batch(Vec<Access>),
}

/// A step, and those of its accesses that no batch has taken yet.
type Pending = (Step, Vec<Access>);

pub(crate) fn schedule(steps: Vec<Step>, code: &Code) -> Vec<Scheduled> {
    let pending = |step: Step| {
        let access = |used: &AddressUse| {
            let ((register, offset), guard, line) =
                (step.address(used), step.instruction.guard.clone(), step.line.clone());
            let is_proved = code.variables.contains_key(register);
            (!is_proved).then(|| Access { register: register.into(), offset, used: *used, guard, line })
        };
        let accesses = step.effect.uses.iter().filter_map(access).collect();
        (step, accesses)
    };
    let (mut rest, mut out): (VecDeque<Pending>, _) = (steps.into_iter().map(pending).collect(), Vec::new());
    while let Some((_, unchecked)) = rest.front() {
        if unchecked.is_empty() {
            out.extend(rest.pop_front().map(|(step, _)| Scheduled::Step(step)));
            continue;
        }
        let length = rest.iter().take(WINDOW).skip(1).take_while(|it| it.0.effect.kind != Kind::Fixed).count() + 1;
        let window: Vec<_> = rest.drain(..length).collect();
        let fates = choose(&window);
        let (mut batch, mut staying) = (Vec::new(), Vec::new());
        for ((step, mut accesses), fate) in window.into_iter().zip(fates) {
            batch.extend((fate == Fate::Checked).then(|| std::mem::take(&mut accesses)).into_iter().flatten());
            if fate == Fate::Moved { out.push(Scheduled::Step(step)) } else { staying.push((step, accesses)) }
        }
        out.push(Scheduled::Batch(batch));
        staying.into_iter().rev().for_each(|it| rest.push_front(it));
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Stays,
    /// It stays, and the batch takes its accesses.
    Checked,
    /// It runs before the batch.
    Moved,
}

/// Plans a batch for the first step of `window`, and for as many others as it can.
fn choose(window: &[Pending]) -> Vec<Fate> {
    let (mut writer, mut readers) = (HashMap::new(), HashMap::<&str, Vec<usize>>::new());
    // For each step: the earlier ones that it must stay behind, and whether it and they can all move.
    let (mut before, mut can_move) = (Vec::<Vec<usize>>::new(), Vec::<bool>::new());
    let (mut fates, mut registers, mut needed) = (vec![Fate::Stays; window.len()], HashSet::new(), Vec::new());
    let mut is_after_store = window.first().is_some_and(|it| it.0.effect.kind == Kind::Fixed);
    for (n, (step, unchecked)) in window.iter().enumerate() {
        let addresses = unchecked.iter().map(|it| &*it.register);
        let guard = step.instruction.guard.iter().filter_map(|guard| match guard {
            Operand::Name(name) | Operand::Not(name) => Some(&**name),
            _ => None,
        });
        let inputs: Vec<usize> = addresses.clone().chain(guard).filter_map(|it| writer.get(it).copied()).collect();
        let has_room = registers.len() < MAX_REGISTERS || addresses.clone().all(|it| registers.contains(it));
        if !unchecked.is_empty() && has_room && inputs.iter().all(|&input| can_move[input]) {
            fates[n] = Fate::Checked;
            registers.extend(addresses);
            needed.extend(inputs);
        }

        let (reads, writes) = (step.reads(), step.writes());
        let mut earlier: Vec<usize> = reads.iter().chain(&writes).filter_map(|it| writer.get(it).copied()).collect();
        earlier.extend(writes.iter().filter_map(|it| readers.remove(it)).flatten());
        reads.into_iter().for_each(|it| readers.entry(it).or_default().push(n));
        writer.extend(writes.into_iter().map(|it| (it, n)));
        is_after_store |= step.effect.kind == Kind::Ordered;
        let is_free = match step.effect.kind {
            Kind::Load => unchecked.is_empty() && !is_after_store,
            kind => kind == Kind::Arithmetic,
        };
        can_move.push(is_free && earlier.iter().all(|&it| can_move[it]));
        before.push(earlier);
    }
    while let Some(n) = needed.pop() {
        fates[n] = Fate::Moved;
        needed.append(&mut before[n]);
    }
    fates
}
