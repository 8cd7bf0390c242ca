//! Draws the host-to-host add against the number of host threads, from the benchmark's output:
//!
//! `cargo bench -p cuda-safe-benches --bench chart -- "$PWD/docs/measurements.tsv" "$PWD/docs/threads.svg"`

use std::error::Error;
use std::{env, fs};

use plotters::prelude::*;

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [input, output] = &paths[..] else { return Err("usage: chart MEASUREMENTS.tsv OUTPUT.svg".into()) };
    let text = fs::read_to_string(input)?;
    let lines = text.lines().filter_map(|line| {
        let [name, ours, peer] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
        Some((name, ours.parse::<f64>().ok()? / 1e3, peer.parse::<f64>().ok()? / 1e3))
    });
    let peer_of =
        |row: &str| lines.clone().find(|line| line.0 == row).map(|line| line.2).ok_or(format!("{input} has no {row}"));
    let (cudarc, floor) = (peer_of("add_slices")?, peer_of("add_pinned")?);
    let points: Vec<(u32, f64, f64)> = lines
        .clone()
        .filter_map(|(name, ours, cpu)| Some((name.strip_prefix("add_threads_")?.parse().ok()?, ours, cpu)))
        .collect();
    let most = points.last().ok_or(format!("{input} has no add_threads lines"))?.0;
    let top = points.iter().fold(cudarc, |top, point| top.max(point.1).max(point.2)) * 1.1;

    let canvas = SVGBackend::new(output, (720, 400)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption("Adding 10 million floats, host to host", ("sans-serif", 22))
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(56)
        .build_cartesian_2d(1..most, 0.0..top)?;
    let font = ("sans-serif", 16);
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .x_labels(12)
        .label_style(font)
        .x_desc("host threads")
        .y_desc("ms")
        .draw()?;
    for (label, colour, line) in [
        ("cudarc", RGBColor(213, 94, 0), vec![(1, cudarc), (most, cudarc)]),
        ("cuda-safe", RGBColor(0, 114, 178), points.iter().map(|point| (point.0, point.1)).collect()),
        ("the CPU alone", RGBColor(0, 158, 115), points.iter().map(|point| (point.0, point.2)).collect()),
        ("the bus: uploading the inputs", RGBColor(120, 120, 120), vec![(1, floor), (most, floor)]),
    ] {
        let style = colour.stroke_width(2);
        let swatch = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style);
        chart.draw_series(LineSeries::new(line, style))?.label(label).legend(swatch);
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::MiddleRight)
        .label_font(font)
        .background_style(WHITE)
        .draw()?;
    Ok(canvas.present()?)
}
