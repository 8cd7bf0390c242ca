//! The field as a picture, from black at 0 through red and yellow to white at 1.

use std::fs::File;
use std::ops::Range;

/// The pixels on a side. A larger grid is sampled, and a smaller one enlarged.
const SIDE: usize = 1024;

/// The rows of pixels that show `rows` of a grid, whose cells are `cells`. Those of all rows, in order, are the picture.
pub fn sample(cells: &[f64], rows: Range<usize>, size: usize) -> Vec<u8> {
    let positions = (0..SIDE).map(|pixel| pixel * size / SIDE);
    let shown = positions.clone().filter(|y| rows.contains(y)).map(|y| &cells[(y - rows.start) * size..]);
    shown.flat_map(|row| positions.clone().map(|x| (row[x] * 255.0).round() as u8)).collect()
}

pub fn write(file: &mut File, pixels: &[u8]) -> Result<(), png::EncodingError> {
    let colour = |level: i32| [0, 255, 510].map(|start| (3 * level - start).clamp(0, 255) as u8);
    let mut encoder = png::Encoder::new(file, SIDE as u32, SIDE as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette((0..256).flat_map(colour).collect::<Vec<_>>());
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()
}
