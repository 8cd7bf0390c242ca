//! `__device__`, `__constant__` and `__managed__` variables.
//!
//! The variable that the compiler made is only an image, which holds the initial value and whose address is the
//! symbol. Each device gets its own copy on first use.

use super::mapping::why_refused;
use super::region::{Kind, Region};
use crate::base::{fatal, lock};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

struct Variable {
    size: usize,
    name: Arc<str>,
    is_managed: bool,
    copies: BTreeMap<usize, Arc<Region>>,
}

/// By the image's address.
struct Variables(BTreeMap<usize, Variable>);

static VARIABLES: Mutex<Variables> = Mutex::new(Variables(BTreeMap::new()));

/// By symbol, where that is not the image itself.
static IMAGES: Mutex<FxHashMap<usize, usize>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// Notes a variable, and returns the address at which `device`, or else the host, sees it.
///
/// # Safety
/// `image` must be readable for `size` bytes for the rest of the process.
pub unsafe fn bind(image: usize, size: usize, name: &str, is_managed: bool, device: Option<usize>) -> usize {
    let mut variables = lock(&VARIABLES);
    let new = || Variable { size, name: name.into(), is_managed, copies: BTreeMap::new() };
    variables.0.entry(image).or_insert_with(new);
    let device = if is_managed { Some(0) } else { device };
    device.and_then(|device| variables.copy(image, device)).map_or(image, |copy| copy.start)
}

/// Lets `symbol` name the variable of `image` too. nvcc's host code has a stand-in of its own for each variable.
pub fn add_symbol(symbol: usize, image: usize) {
    lock(&IMAGES).insert(symbol, image);
}

/// A device's copy of the variable that `symbol` names.
pub fn find(symbol: usize, device: usize) -> Option<Arc<Region>> {
    let symbol = lock(&IMAGES).get(&symbol).copied().unwrap_or(symbol);
    let mut variables = lock(&VARIABLES);
    variables.copy(symbol, device).or_else(|| {
        let managed = variables.0.values().filter(|variable| variable.is_managed);
        managed.flat_map(|variable| variable.copies.values()).find(|copy| copy.start == symbol).cloned()
    })
}

/// Gives a device's variables their initial values again.
pub fn reset(device: usize) {
    let mut variables = lock(&VARIABLES);
    let copies =
        variables.0.iter().filter_map(|(&image, variable)| Some((image, variable.copies.get(&device)?.clone())));
    for (image, copy) in copies.collect::<Vec<_>>() {
        variables.fill(&copy, image);
    }
}

impl Variables {
    fn copy(&mut self, image: usize, device: usize) -> Option<Arc<Region>> {
        let variable = self.0.get_mut(&image)?;
        if let Some(copy) = variable.copies.get(if variable.is_managed { &0 } else { &device }) {
            return Some(copy.clone());
        }
        let (kind, peers) = match variable.is_managed {
            true => (Kind::Managed, None),
            false => (Kind::Variable(variable.name.clone()), Some(Arc::new(AtomicU64::new(0)))),
        };
        let copy = Region::new(kind, device, variable.size, peers);
        let copy = copy
            .unwrap_or_else(|| fatal(&format!("the host refused `{}`: {}", variable.name, why_refused())))
            .publish();
        variable.copies.insert(device, copy.clone());
        self.fill(&copy, image);
        Some(copy)
    }

    /// Copies an image. Where it points into an image, the copy points into that one's copy.
    fn fill(&mut self, copy: &Region, image: usize) {
        // SAFETY: `bind`'s caller vouched for the image, the copy is as large, and no kernel is using the copy.
        let words = unsafe {
            (copy.start as *mut u8).copy_from(image as *const u8, copy.capacity);
            std::slice::from_raw_parts_mut(copy.start as *mut usize, copy.capacity / size_of::<usize>())
        };
        for word in words.iter_mut().filter(|word| **word != 0) {
            let target = self.0.range(..=*word).next_back().filter(|(start, variable)| *word < *start + variable.size);
            if let Some(start) = target.map(|(&start, _)| start) {
                *word = self.copy(start, copy.device).map_or(*word, |target| target.start + (*word - start));
            }
        }
    }
}
