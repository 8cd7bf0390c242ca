//! What the caller says about a kernel, and the answer if it cannot be guarded.

/// A kernel, and the memory that it is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// Its symbol in the PTX.
    pub entry: String,
    /// The pointers among its parameters. Any other parameter is only a number.
    pub slices: Vec<Slice>,
    /// The variables that it may use. It may also read tables, which are variables with an initializer. A kernel that
    /// names another variable is refused.
    pub variables: Vec<Variable>,
}

/// Where a slice's pointer is among a kernel's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The parameter's number, from 0.
    pub parameter: usize,
    /// The pointer's place in that parameter, in bytes. It is 0 except in a struct.
    pub offset: u64,
    /// Whether the kernel may write the slice.
    pub is_mutable: bool,
}

/// A `__device__`, `__constant__` or `__managed__` variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its symbol in the PTX. One that the module lacks is ignored, since the compiler drops unused variables.
    pub symbol: String,
    /// Whether the kernel may write it. No kernel may write constant memory.
    pub is_mutable: bool,
}

/// Why a kernel cannot be guarded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The source's path as the compiler gave it. It is empty if no line is to blame, or the PTX has no lines.
    pub file: String,
    /// The line in that file from 1, or 0 with no file.
    pub line: u32,
    /// What the kernel does, and what to do about it.
    pub reason: String,
}

impl Refusal {
    /// One that blames no line.
    pub(crate) fn of_module(reason: impl ToString) -> Self {
        Self { file: String::new(), line: 0, reason: reason.to_string() }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.file.is_empty() {
            write!(f, "{}:{}: ", self.file, self.line)?;
        }
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Refusal {}
