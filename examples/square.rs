//! A two-dimensional grid of threads: square each cell of a matrix in place.
#![forbid(unsafe_code)]

mod common;

use clap::Parser;
use common::{Outcome, check, say};
use cuda_safe::{Device, DeviceBuffer, Stream, host_vec};

fn run(Args { rows, columns }: Args) -> Outcome {
    let columns = columns.unwrap_or(rows);
    let cells = rows.checked_mul(columns).ok_or_else(|| format!("{rows} x {columns} is too large for any memory"))?;
    let initial = |at: usize| (at / columns + at % columns) as i64;

    let stream = Stream::new(Device::new(0)?)?;
    let mut gpu_matrix = DeviceBuffer::zeros(&stream, cells)?;
    let mut matrix = host_vec(cells)?;
    matrix.iter_mut().enumerate().for_each(|(at, cell)| *cell = initial(at));

    stream.upload(&matrix, &mut gpu_matrix)?;
    cuda_kernels::square(&stream, &mut gpu_matrix, columns, rows)?;
    stream.download(&gpu_matrix, &mut matrix)?;

    check(&matrix, |at| initial(at).wrapping_pow(2))?;
    for row in matrix.chunks(columns.max(1)).take(5) {
        say!("{}", row.iter().take(5).map(|cell| format!("{cell:4}")).collect::<String>());
    }
    say!("All {rows} x {columns} cells are right.");
    Ok(())
}

/// Squares a matrix whose cell in row i and column j is i + j.
#[derive(Parser)]
struct Args {
    /// The number of rows
    #[arg(default_value = "1000", value_parser = common::parse_size, allow_negative_numbers = true)]
    rows: usize,
    /// The number of columns [default: as many as rows]
    #[arg(value_parser = common::parse_size, allow_negative_numbers = true)]
    columns: Option<usize>,
}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}
