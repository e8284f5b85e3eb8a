//! `warplift demo`: runs the kernels of `kernels.cu` and checks each result against the CPU's,
//! first at full speed and then under the timing model.

mod driver;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use warplift_options::{PROFILER_API, VISIBLE_DEVICES};

use self::driver::Gpu;
use crate::shim::Shim;

const PTX: &str = include_str!("kernels.ptx");

struct Outcome {
    description: &'static str,
    time: Duration,
    matches_cpu: bool,
}

pub fn run() -> Result<ExitCode> {
    // SAFETY: no other thread has started.
    unsafe {
        env::set_var(PROFILER_API.variable(), "1");
        env::remove_var(VISIBLE_DEVICES);
    }
    let gpu = Gpu::open(&Shim::unpack()?.driver(), PTX)?;
    let mut out = io::stdout().lock();
    writeln!(out, "Running CUDA kernels on this CPU, which presents itself as {}.\n", gpu.name()?)?;

    let (fractal, counts) = mandelbrot(&gpu)?;
    writeln!(out, "{}", picture(&counts))?;
    let outcomes = [fractal, saxpy(&gpu)?, matmul(&gpu)?, sum(&gpu)?];
    for Outcome { description, time, matches_cpu } in &outcomes {
        let verdict = if *matches_cpu { "ok" } else { "WRONG" };
        writeln!(out, "  {description:<58}{:>7.1} ms  {verdict}", time.as_secs_f64() * 1e3)?;
    }

    if !outcomes.iter().all(|outcome| outcome.matches_cpu) {
        writeln!(out, "\nA result differs from the CPU's, which is a bug in warplift.")?;
        return Ok(ExitCode::FAILURE);
    }
    writeln!(out, "\nAll results match the CPU's exactly. Times include compiling each kernel.")?;
    writeln!(out, "Next: nvcc app.cu -o app && warplift run -- ./app")?;
    writeln!(out, "No nvcc? `warplift toolkit install` fetches one.")?;

    // The shim prints its table as the process exits.
    writeln!(out, "\nThe same again, as `warplift run --timing` would show them:\n")?;
    gpu.start_profiling()?;
    let timed = [mandelbrot(&gpu)?.0, saxpy(&gpu)?, matmul(&gpu)?, sum(&gpu)?];
    let is_right = timed.iter().all(|outcome| outcome.matches_cpu);
    ensure!(is_right, "a result changed under timing, which is a bug in warplift");
    Ok(ExitCode::SUCCESS)
}

/// Scattered words, different for each `seed`.
fn words(seed: u32, count: u32) -> Vec<u32> {
    (0..count)
        .map(|i| (i ^ seed).wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(i | 1))
        .collect()
}

/// Small whole numbers, whose sums and products are exact in any order.
fn floats(seed: u32, count: u32) -> Vec<f32> {
    words(seed, count).into_iter().map(|word| (word >> 28) as f32 - 8.0).collect()
}

fn saxpy(gpu: &Gpu) -> Result<Outcome> {
    let (n, a) = (1_000_000, 2.5);
    let (x, y) = (floats(1, n), floats(2, n));
    let (device_x, device_y) = (gpu.upload(&x)?, gpu.upload(&y)?);
    let arguments = [n.into(), a.into(), (&device_x).into(), (&device_y).into()];
    let time = gpu.run(c"saxpy", [n.div_ceil(256), 1], [256, 1], &arguments)?;

    let expected = x.iter().zip(&y).map(|(x, y)| a * x + y);
    let matches_cpu = expected.eq(gpu.download(&device_y)?);
    Ok(Outcome { description: "saxpy       a million threads", time, matches_cpu })
}

fn matmul(gpu: &Gpu) -> Result<Outcome> {
    const N: u32 = 256;
    let (a, b) = (floats(3, N * N), floats(4, N * N));
    let (device_a, device_b) = (gpu.upload(&a)?, gpu.upload(&b)?);
    let c = gpu.upload(&vec![f32::NAN; a.len()])?;
    let arguments = [N.into(), (&device_a).into(), (&device_b).into(), (&c).into()];
    let time = gpu.run(c"matmul", [N / 16; 2], [16; 2], &arguments)?;

    let n = N as usize;
    let expected =
        (0..n * n).map(|at| (0..n).map(|k| a[at / n * n + k] * b[k * n + at % n]).sum::<f32>());
    let matches_cpu = expected.eq(gpu.download(&c)?);
    Ok(Outcome {
        description: "matmul      256 x 256, with shared memory and barriers",
        time,
        matches_cpu,
    })
}

fn sum(gpu: &Gpu) -> Result<Outcome> {
    let n = 4_000_000;
    let values = words(5, n);
    let (device_values, total) = (gpu.upload(&values)?, gpu.upload(&[0u32])?);
    let arguments = [n.into(), (&device_values).into(), (&total).into()];
    let time = gpu.run(c"sum", [1024, 1], [256, 1], &arguments)?;

    let matches_cpu = gpu.download(&total)? == [values.into_iter().fold(0, u32::wrapping_add)];
    Ok(Outcome {
        description: "sum         4 million words, with shuffles and atomics",
        time,
        matches_cpu,
    })
}

const WIDTH: u32 = 608;
const HEIGHT: u32 = 464;
const LEFT: f32 = -2.25;
const TOP: f32 = -1.16;
const STEP: f32 = 0.005;
const LIMIT: u32 = 200;

fn mandelbrot(gpu: &Gpu) -> Result<(Outcome, Vec<u32>)> {
    let counts = gpu.upload(&vec![u32::MAX; (WIDTH * HEIGHT) as usize])?;
    let arguments = [LEFT.into(), TOP.into(), STEP.into(), LIMIT.into(), (&counts).into()];
    let time = gpu.run(c"mandelbrot", [WIDTH / 16, HEIGHT / 16], [16; 2], &arguments)?;

    let counts = gpu.download(&counts)?;
    let expected = (0..WIDTH * HEIGHT).map(|at| steps_to_escape(at % WIDTH, at / WIDTH));
    let matches_cpu = expected.eq(counts.iter().copied());
    let description = "mandelbrot  608 x 464, with divergent loops";
    Ok((Outcome { description, time, matches_cpu }, counts))
}

fn steps_to_escape(column: u32, row: u32) -> u32 {
    let (cx, cy) = ((column as f32).mul_add(STEP, LEFT), (row as f32).mul_add(STEP, TOP));
    let (mut x, mut y, mut count) = (0f32, 0f32, 0);
    while count < LIMIT && x.mul_add(x, y * y) <= 4.0 {
        (x, y) = (x.mul_add(x, (-y).mul_add(y, cx)), (x + x).mul_add(y, cy));
        count += 1;
    }
    count
}

/// One character for each cell of 8 by 16 points, about the shape of a terminal's.
fn picture(counts: &[u32]) -> String {
    const SHADES: &[u8] = b"   .:+*#";
    let shade = |&count: &u32| match count {
        LIMIT => '@',
        _ => SHADES[(count.max(1).ilog2() as usize).min(SHADES.len() - 1)].into(),
    };
    let rows = counts.chunks(WIDTH as usize).skip(8).step_by(16);
    let lines = rows.map(|row| row.iter().step_by(8).map(shade).collect::<String>());
    lines.map(|line| line.trim_end().to_owned() + "\n").collect()
}
