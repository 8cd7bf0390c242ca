//! What a record means, given the table of sites that `report.rs` has written.

use crate::Report;

/// What a thread was about to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// A load.
    Read,
    /// A store.
    Write,
    /// An atomic update.
    Atomic,
    /// Fail an `assert`.
    Assert,
    /// Run `__trap()` or `__brkpt()`.
    Trap,
    /// Run past the end of a function, as after `__builtin_unreachable()`.
    Unreachable,
    /// Call a warp function with a mask that leaves out its own lane.
    WarpMask,
}

const ACTIONS: [Action; 7] =
    [Action::Read, Action::Write, Action::Atomic, Action::Assert, Action::Trap, Action::Unreachable, Action::WarpMask];

/// The memory that an address was traced to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// The slice with this index in [`Kernel::slices`](crate::Kernel::slices).
    Slice(usize),
    /// The variable with this symbol.
    Variable(String),
    /// The shared variable with this symbol, which may be the dynamic shared memory.
    Shared(String),
    /// A function's local arrays, which the compiler has joined into one.
    Local,
    /// A parameter that is passed by value.
    Parameter,
    /// The address was not traced, or the action has none.
    Unknown,
}

/// Why an access was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It is not wholly inside its target. With an unknown target, it is inside nothing that allows it.
    OutOfBounds,
    /// Its address is not a multiple of its alignment.
    Misaligned,
    /// Its target may only be read, or is local memory, which has no atomics.
    Forbidden,
}

/// What a guarded kernel was stopped from doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The source's path as the compiler gave it, or empty if the PTX has no lines.
    pub file: String,
    /// The line in that file from 1, or 0 with no file.
    pub line: u32,
    /// What the thread was about to do.
    pub action: Action,
    /// Why it could not. It is `None` if the action is not an access.
    pub cause: Option<Cause>,
    /// The bytes in the access.
    pub size: u64,
    /// What the address was traced to.
    pub target: Target,
    /// The bytes from the target's start to the access. With an unknown target, it is the address.
    pub offset: i64,
    /// The bytes in the target, or 0 if that is unknown.
    pub length: u64,
}

impl Fault {
    /// Explains `report`, or gives `None` if `sites` is not the table of the kernel that made it.
    pub fn new(sites: &str, report: &Report) -> Option<Self> {
        let fields: Vec<_> = sites.lines().nth(report.site as usize)?.splitn(8, '\t').collect();
        let [action, size, alignment, target, name, is_permitted, line, file] = fields[..] else { return None };
        let action = ACTIONS.into_iter().find(|it| format!("{it:?}") == action)?;
        let (size, alignment): (u64, u64) = (size.parse().ok()?, alignment.parse().ok()?);
        let target = match target {
            "slice" => Target::Slice(name.parse().ok()?),
            "variable" => Target::Variable(name.into()),
            "shared" => Target::Shared(name.into()),
            "local" => Target::Local,
            "parameter" => Target::Parameter,
            _ => Target::Unknown,
        };
        let Report { offset, length, .. } = *report;
        let is_misaligned = match target {
            Target::Unknown => offset.checked_rem(alignment).is_some_and(|rest| rest != 0),
            _ => offset.checked_add(size).is_some_and(|end| end <= length),
        };
        let cause = matches!(action, Action::Read | Action::Write | Action::Atomic).then_some(match is_permitted {
            "false" => Cause::Forbidden,
            _ if is_misaligned => Cause::Misaligned,
            _ => Cause::OutOfBounds,
        });
        let (file, line, offset) = (file.into(), line.parse().ok()?, offset as i64);
        Some(Self { file, line, action, cause, size, target, offset, length })
    }
}
