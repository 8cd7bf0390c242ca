//! Puts a fault into words. The kernel's module may be gone by then, so the tag names a description that is kept here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use cuda_guard::{Action, Cause, Fault, Report, Target, plain_name};

use crate::base::{Attempt, ErrorKind, checker, lock, refuse};

/// The low bits of a tag hold its launch's ticket, and the rest its kernel's number.
const TICKET_BITS: u32 = 40;
const LAST_TICKET: u64 = (1 << TICKET_BITS) - 1;

/// Equal descriptions share a number, so a program that keeps compiling modules adds few.
static KERNELS: Mutex<Kernels> = Mutex::new(Kernels { all: Vec::new(), numbers: BTreeMap::new() });

struct Kernels {
    all: Vec<Arc<Description>>,
    /// Each one's place in `all`, from 1.
    numbers: BTreeMap<Arc<Description>, u64>,
}

/// What the message of a fault needs to know of its kernel.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Description {
    pub(crate) name: &'static str,
    /// Each slice's name, and the bytes in one of its elements.
    pub(crate) slices: Vec<(&'static str, usize)>,
    /// The guard's table of sites.
    pub(crate) sites: String,
    /// The folder that the paths of its files are shown relative to, if they are not already.
    pub(crate) package: Option<&'static str>,
}

impl Description {
    /// The kernel's number, for [`tag`].
    pub(crate) fn register(self) -> u64 {
        let (Kernels { all, numbers }, description) = (&mut *lock(&KERNELS), Arc::new(self));
        *numbers.entry(description.clone()).or_insert_with(|| {
            all.push(description);
            all.len() as u64
        })
    }

    fn explain(&self, Fault { file, line, action, cause, size, target, offset, length }: &Fault) -> String {
        let file = self.package.and_then(|package| file.strip_prefix(package)?.strip_prefix('/')).unwrap_or(file);
        let place = if file.is_empty() { String::new() } else { format!(" at {file}:{line}") };
        let amount = if *size == 1 { "1 byte".into() } else { format!("{size} bytes") };
        let bytes = |what: String| format!("{amount} at byte {offset} of {what}, which has {length}");
        let memory = match target {
            Target::Slice(at) => match self.slices.get(*at).map(|&(name, element)| (name, element as u64)) {
                Some((name, element)) if *size <= element && *cause != Some(Cause::Misaligned) => {
                    format!(
                        "`{name}` at index {}, and its length is {}",
                        offset.div_euclid(element as i64),
                        length / element
                    )
                }
                Some((name, element)) => format!(
                    "{amount} of `{name}` from index {} (byte {offset}), and its length is {}",
                    offset.div_euclid(element as i64),
                    length / element
                ),
                None => bytes("a slice".into()),
            },
            Target::Variable(symbol) => bytes(format!("the variable `{}`", plain_name(symbol))),
            Target::Shared(symbol) if symbol.is_empty() => bytes("the dynamic shared memory".into()),
            Target::Shared(symbol) => bytes(format!("the shared array `{}`", plain_name(symbol))),
            Target::Local if *length == 0 => "outside an array".into(),
            Target::Local => bytes("its local memory".into()),
            Target::Parameter => bytes("a parameter".into()),
            Target::Unknown => format!("{amount} at the address {offset:#x}"),
        };
        let what = match action {
            // The simulator's source front end cannot always tell a read of such an array from a write.
            _ if *target == Target::Local && *length == 0 => format!("it tried to reach {memory}"),
            Action::Read => format!("it tried to read {memory}"),
            Action::Write => format!("it tried to write {memory}"),
            Action::Atomic => format!("it tried to update {memory}"),
            Action::Assert => "an `assert` failed".into(),
            Action::Trap => "it trapped".into(),
            Action::Unreachable => "it got to code that the compiler took to be unreachable".into(),
            Action::WarpMask => "it gave a warp function a mask without its own lane".into(),
        };
        let fix = match (cause, target) {
            (Some(Cause::OutOfBounds), Target::Unknown) => {
                ". That is in no memory that it may use so: check the pointer"
            }
            (Some(Cause::OutOfBounds), _) => ". Check the index, the lengths and the launch's shape",
            (Some(Cause::Misaligned), _) => {
                ". The address is misaligned for that size: check the cast, and where the slice starts"
            }
            (Some(Cause::Forbidden), Target::Local) => ". Local memory has no atomics",
            (Some(Cause::Forbidden), _) => ". It may only read that: declare it `mut`, or leave it alone",
            (None, _) => "",
        };
        format!("kernel `{}` was stopped{place}: {what}{fix}", self.name)
    }
}

/// What a launch passes, for a fault to copy into the record. A ticket too large to fit counts as an earlier one, which
/// can only make more streams report the fault.
#[inline(always)]
pub(crate) fn tag(kernel: u64, ticket: u64) -> u64 {
    kernel.checked_mul(1 << TICKET_BITS).unwrap_or(0) | ticket.min(LAST_TICKET)
}

/// One error with each of these messages, if there are any. It takes in what the simulator's checker has found meanwhile, which
/// may only follow from a stopped thread, and would fail the program's next wait.
pub(crate) fn verdict<'a>(faults: impl Iterator<Item = &'a str>) -> Attempt<()> {
    let mut seen = BTreeSet::new();
    let mut texts: Vec<_> = faults.filter(|&text| seen.insert(text)).map(String::from).collect();
    if texts.is_empty() {
        return Ok(());
    }
    texts.extend(checker::verdict(None).err().map(|findings| findings.explanation()));
    refuse(ErrorKind::GuardFault, texts.join(".\nAlso, "))
}

/// What a record holds.
pub(super) enum Contents {
    Report(Report),
    /// The simulator's source front end has no table of sites, and gives the tag and the fault themselves.
    Simulated(u64, Fault),
}

impl Contents {
    /// The ticket of the launch, and the message.
    pub(super) fn explain(self) -> (u64, String) {
        let (Self::Report(Report { tag, .. }) | Self::Simulated(tag, _)) = self;
        let kernel = lock(&KERNELS).all.get(((tag >> TICKET_BITS) as usize).wrapping_sub(1)).cloned();
        let text = kernel.and_then(|kernel| match self {
            Self::Report(report) => Some(kernel.explain(&Fault::new(&kernel.sites, &report)?)),
            Self::Simulated(_, fault) => Some(kernel.explain(&fault)),
        });
        (tag & LAST_TICKET, text.unwrap_or_else(|| "a guarded kernel was stopped".into()))
    }
}
