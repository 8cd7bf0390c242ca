//! Stable sorts in ascending order.

use cuda_safe::{Pod, Result, Stream, View, ViewMut};

use super::scratch::with_scratch;
use super::{Number, check_len};
use crate::check::{has_len, unset};

/// The names are those that the profiler shows.
mod launchers {
    use crate::algorithms::scratch::Scratch;

    cuda_safe::kernels! {
        #[source = "kernels/sort.cu"]
        unsafe extern "CUDA" {
            #[host]
            #[name = "radix_sort"]
            #[instances(K = [i32, u32, f32, i64, u64, f64])]
            pub unsafe fn sort<K>(
                keys: &mut [K], spare_keys: &mut [K], values: Option<&mut [u32]>, spare_values: Option<&mut [u32]>,
                #[len(keys, spare_keys, values, spare_values)] n: i32, scratch: Scratch, #[stream] stream: Stream,
            );

            #[host]
            #[name = "sort_indices"]
            #[instances(K = [i32, u32, f32, i64, u64, f64])]
            pub unsafe fn argsort<K>(
                keys: &mut [K], spare_keys: &mut [K], indices: &mut [u32], spare_indices: &mut [u32],
                #[len(keys, spare_keys, indices, spare_indices)] n: i32, items: Option<&[u8]>, sorted: Option<&mut [u8]>,
                size: usize, scratch: Scratch, #[stream] stream: Stream,
            );
        }
    }
}

/// Sorts in place. Floats are in the order of [`f32::total_cmp`], except that the two zeros are equal: so a NaN comes last,
/// or first if its sign bit is set.
#[doc(alias = "DeviceRadixSort", alias = "SortKeys")]
pub fn sort<'k, K: Number>(stream: &Stream, keys: impl Into<ViewMut<'k, K>>) -> Result<()> {
    sort_words(stream, keys.into().unpadded()?, None)
}

/// [Sorts](sort) the keys, and moves each value with its key. Those with equal keys keep their order.
#[doc(alias = "SortPairs")]
pub fn sort_by_key<'k, 'v, K: Number, V: Pod>(
    stream: &Stream,
    keys: impl Into<ViewMut<'k, K>>,
    values: impl Into<ViewMut<'v, V>>,
) -> Result<()> {
    let (keys, mut values) = (keys.into().unpadded()?, values.into().unpadded()?);
    has_len("sort by key", "the buffer of values", values.len(), keys.len())?;
    check_len("sort by key", keys.len())?;
    if keys.is_empty() || size_of::<V>() == 0 {
        return sort_words(stream, keys, None);
    } else if size_of::<V>() == 4 && values.as_ptr().cast::<u32>().is_aligned() {
        return sort_words(stream, keys, Some(values.cast()?));
    }
    // Values of any other size move once, by the sorted indices.
    let (mut items, mut indices) = (unset::<V>(stream, keys.len())?, unset(stream, keys.len())?);
    stream.copy(&values, &mut items)?;
    sort_indices(stream, keys, indices.view_mut(), Some((items.view().cast()?, values.view_mut().cast()?)))
}

/// Writes the indices that would [sort] the keys. Those of equal keys are in ascending order.
pub fn argsort<'k, 'i, K: Number>(
    stream: &Stream,
    keys: impl Into<View<'k, K>>,
    indices: impl Into<ViewMut<'i, u32>>,
) -> Result<()> {
    let (keys, indices) = (keys.into().unpadded()?, indices.into().unpadded()?);
    has_len("sort indices", "the buffer of indices", indices.len(), keys.len())?;
    check_len("sort indices", keys.len())?;
    let mut copy = unset(stream, keys.len())?;
    stream.copy(keys, &mut copy)?;
    if keys.is_empty() { Ok(()) } else { sort_indices(stream, copy.view_mut(), indices, None) }
}

fn sort_words<K: Number>(
    stream: &Stream,
    mut keys: ViewMut<'_, K>,
    mut values: Option<ViewMut<'_, u32>>,
) -> Result<()> {
    let len = keys.len();
    check_len("sort", len)?;
    if len == 0 {
        return stream.fill(keys, K::zeroed());
    }
    let (mut spare_keys, mut spare_values) =
        (unset(stream, len)?, values.is_some().then(|| unset(stream, len)).transpose()?);
    with_scratch(stream, len, |scratch| {
        let (values, spare_values) = (values.as_mut().map(Into::into), spare_values.as_mut().map(Into::into));
        // SAFETY: the values have a spare, and the scratch's pointer is valid for a write.
        unsafe { launchers::sort(stream, &mut keys, &mut spare_keys, values, spare_values, scratch) }
    })
}

/// `moved` has an item for each key, and the place for the items in their new order.
fn sort_indices<K: Number>(
    stream: &Stream,
    mut keys: ViewMut<'_, K>,
    mut indices: ViewMut<'_, u32>,
    moved: Option<(View<'_, u8>, ViewMut<'_, u8>)>,
) -> Result<()> {
    let (len, (items, mut sorted)) = (keys.len(), moved.unzip());
    let (mut spare_keys, mut spare, size) =
        (unset(stream, len)?, unset(stream, len)?, items.map_or(0, |it| it.len() / len));
    with_scratch(stream, len, |scratch| {
        let sorted = sorted.as_mut().map(Into::into);
        // SAFETY: both hold an item of `size` bytes for each key, and the scratch's pointer is valid for a write.
        unsafe {
            launchers::argsort(
                stream,
                &mut keys,
                &mut spare_keys,
                &mut indices,
                &mut spare,
                items,
                sorted,
                size,
                scratch,
            )
        }
    })
}
