//! The pieces of memory that a kernel may use.

use crate::allowed::AddressUse;
use crate::code::{Code, Step};
use crate::lines::{Files, Line};
use crate::names::is_dynamic_shared;
use crate::{Action, Kernel, Refusal, Target, plain_name};
use cuda_ptx::{Module, Space, Variable};
use std::collections::{HashMap, HashSet};

/// A variable is smaller than this, so that sums of its size and an offset cannot overflow.
const MAX_GLOBAL: u64 = 1 << 48;
/// The same for memory that has 32-bit addresses.
const MAX_OTHER: u64 = 1 << 24;

pub(crate) struct Region {
    pub target: Target,
    pub space: Space,
    /// A variable's name in the flattened kernel. For a slice, that of the parameter which holds its pointer.
    pub name: String,
    pub extent: Extent,
    /// What its start is known to be a multiple of.
    pub alignment: u64,
    pub is_mutable: bool,
    /// Whether a register can point to it. That is not so for a parameter whose address the kernel never takes.
    pub is_exposed: bool,
    /// Whether a generic address can. A parameter has none unless the kernel asks, since old GPUs cannot give one.
    is_generic: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Fixed(u64),
    DynamicShared,
    /// The slice's number, and its pointer's offset in the parameter.
    Slice(usize, u64),
}

impl Region {
    /// Whether an address of this kind can point here.
    pub fn is_reached_by(&self, used: &AddressUse) -> bool {
        used.space.map_or(self.is_generic, |space| space == self.space)
    }

    pub fn permits(&self, used: &AddressUse) -> bool {
        self.is_reached_by(used)
            && match used.action {
                Action::Read => true,
                Action::Atomic => self.is_mutable && self.space != Space::Local,
                _ => self.is_mutable,
            }
    }
}

/// A region is known by its index in `all`.
pub(crate) struct Regions {
    pub all: Vec<Region>,
    variables: HashMap<String, usize>,
}

impl Regions {
    pub fn new(kernel: &Kernel, code: &Code, module: &Module, files: &Files) -> Result<Self, Refusal> {
        let mut regions = Self { all: Vec::new(), variables: HashMap::new() };
        for (index, slice) in kernel.slices.iter().enumerate() {
            let holds_pointer = |name: &&String| {
                let parameter = code.variables.get(*name).filter(|it| it.alignment() >= 8 && slice.offset % 8 == 0);
                parameter.and_then(|it| it.size()).is_some_and(|size| slice.offset.saturating_add(8) <= size)
            };
            let Some(name) = code.parameters.get(slice.parameter).filter(holds_pointer).cloned() else {
                let reason = format!(
                    "`{}` has no pointer at byte {} of parameter {}: make its declaration match its code",
                    kernel.entry, slice.offset, slice.parameter
                );
                return Err(files.refusal(&Line::default(), reason));
            };
            let (target, extent, is_mutable) =
                (Target::Slice(index), Extent::Slice(index, slice.offset), slice.is_mutable);
            regions.all.push(Region {
                target,
                space: Space::Global,
                name,
                extent,
                alignment: 1,
                is_mutable,
                is_exposed: true,
                is_generic: true,
            });
        }
        let declared: HashMap<_, _> = kernel.variables.iter().map(|it| (&*it.symbol, it.is_mutable)).collect();
        // nvcc leaves out an initializer of zeros, and a function's own `static`, whose symbol starts so, cannot be declared.
        let is_table = |it: &&Variable| it.initializer.is_some() || it.name.starts_with("_ZZ");
        let tables: HashSet<_> = module.variables().filter(is_table).map(|it| &*it.name).collect();
        let taken: HashSet<_> = code.steps().flat_map(addresses_taken).collect();
        let converts_parameters = code.steps().any(|it| it.instruction.opcode == "cvta" && it.instruction.has("param"));
        for (name, variable) in &code.variables {
            let (symbol, space) = (&variable.name, variable.space);
            let refuse = |why: &str| {
                let first_use = code.steps().find(|step| step.reads().contains(&&**name));
                Err(files.refusal(
                    &first_use.map(|it| it.line.clone()).unwrap_or_default(),
                    format!("`{}` {why}", plain_name(symbol)),
                ))
            };
            let (target, is_mutable) = match (space, declared.get(&**symbol)) {
                (Space::Shared, _) => (Target::Shared(symbol.clone()), true),
                (Space::Local, _) => (Target::Local, true),
                (Space::Param, _) => (Target::Parameter, false),
                (Space::Global | Space::Const, None) if !tables.contains(&**symbol) => {
                    return refuse(
                        "is a variable that the kernel is not given: declare it in the block, or pass a slice",
                    );
                }
                (_, is_mutable) => {
                    (Target::Variable(symbol.clone()), space == Space::Global && is_mutable == Some(&true))
                }
            };
            let extent = match variable.size() {
                _ if is_dynamic_shared(variable) => Extent::DynamicShared,
                Some(size) if size < if space == Space::Global { MAX_GLOBAL } else { MAX_OTHER } => Extent::Fixed(size),
                _ => return refuse("has no size, or is larger than a GPU allows: give it a size that fits"),
            };
            let (alignment, is_exposed) = (variable.alignment(), space != Space::Param || taken.contains(&**name));
            let is_generic = space != Space::Param || converts_parameters;
            regions.variables.insert(name.clone(), regions.all.len());
            regions.all.push(Region {
                target,
                space,
                name: name.clone(),
                extent,
                alignment,
                is_mutable,
                is_exposed,
                is_generic,
            });
        }
        Ok(regions)
    }

    /// The region of the variable or parameter with this name.
    pub fn variable(&self, name: &str) -> Option<usize> {
        self.variables.get(name).copied()
    }

    /// The slice whose pointer is at this place among the parameters.
    pub fn slice(&self, parameter: &str, place: i64) -> Option<usize> {
        let mut slices = self.all.iter().take(self.all.len() - self.variables.len());
        slices.position(|it| matches!(it.extent, Extent::Slice(_, at) if at as i64 == place) && it.name == parameter)
    }
}

/// The names that `step` uses other than to load a parameter.
fn addresses_taken(step: &Step) -> Vec<&str> {
    let loads_parameter = step.effect.uses.iter().any(|it| it.space == Some(Space::Param));
    if loads_parameter { Vec::new() } else { step.reads() }
}
