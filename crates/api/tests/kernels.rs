//! The API as a user's tests would call it: all of these run at once, in one process.

use std::fmt::Debug;
use std::thread;

use warplift_api::{Error, Gpu, Kernel};

const PTX: &str = include_str!("kernels.ptx");

fn kernel(gpu: &Gpu, name: &str) -> Result<Kernel, Error> {
    gpu.load(PTX)?.kernel(name)
}

#[track_caller]
fn check_refused(result: Result<impl Debug, Error>, reason: &str) {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(reason) && !error.is_fault(), "{error}");
}

#[test]
fn saxpy_gives_what_the_host_computes() -> Result<(), Error> {
    let gpu = Gpu::new()?;
    let values: Vec<f32> = (0..1000).map(|i| i as f32).collect();
    let (x, y) = (gpu.upload(&values)?, gpu.upload(&[1f32; 1000])?);
    kernel(&gpu, "saxpy")?.launch([4], [256], &[&1000u32, &2.5f32, &x, &y])?;
    assert_eq!(y.download()?, values.iter().map(|x| 2.5 * x + 1.0).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn each_module_has_variables_of_its_own() -> Result<(), Error> {
    let gpu = Gpu::named("a100")?;
    let (first, second) = (kernel(&gpu, "count")?, kernel(&gpu, "count")?);
    let threads = 2 * 3 * 4 * 5 * 6;
    for (kernel, launches) in [(&first, 1), (&first, 2), (&second, 1)] {
        let out = gpu.upload(&[0u32])?;
        kernel.launch([2, 3], [4, 5, 6], &[&3u8, &out])?;
        assert_eq!(out.download()?, [3 * threads * launches]);
    }
    Ok(())
}

#[test]
fn shared_memory_goes_up_to_the_limit_of_the_gpu() -> Result<(), Error> {
    const MOST: u32 = 227 << 10;
    let gpu = Gpu::new()?;
    let out = gpu.upload(&[0u32])?;
    let launch =
        |bytes| kernel(&gpu, "last_word")?.with_shared_bytes(bytes).launch([1], [1], &[&out]);
    check_refused(launch(MOST + 1), "232449 bytes of shared memory do not fit");
    launch(MOST)?;
    assert_eq!(out.download()?, [MOST]);
    Ok(())
}

#[test]
fn a_fault_spoils_only_its_own_gpu() -> Result<(), Error> {
    let (gpu, other) = (Gpu::new()?, Gpu::new()?);
    let (own, foreign) = (gpu.upload(&[0u32])?, other.upload(&[0u32])?);
    let error = kernel(&gpu, "count")?.launch([1], [1], &[&1u8, &foreign]).unwrap_err();
    assert!(error.is_fault() && error.to_string().contains("illegal address in kernel count"));
    assert!(own.download().unwrap_err().is_fault());
    assert_eq!(foreign.download()?, [0]);
    Ok(())
}

#[test]
fn a_fault_names_a_kernel_whose_name_is_also_a_mangled_type() -> Result<(), Error> {
    let kernel = Gpu::new()?.load(PTX.replace("count", "f"))?.kernel("f")?;
    let error = kernel.launch([1], [1], &[&1u8, &0u64]).unwrap_err();
    assert!(error.to_string().contains("in kernel f, block"), "{error}");
    Ok(())
}

#[test]
fn a_kernel_cannot_reach_the_hosts_memory() -> Result<(), Error> {
    let mut word = 0u32;
    let address = &raw mut word as u64;
    let error = kernel(&Gpu::new()?, "count")?.launch([1], [1], &[&1u8, &address]).unwrap_err();
    assert_eq!((error.is_fault(), word), (true, 0));
    Ok(())
}

/// Each takes 1 TiB of the 128 that a process has, unless it reuses an earlier one's.
#[test]
fn there_can_be_any_number_of_gpus_one_after_another() {
    let use_one = |value: u32| {
        let gpu = Gpu::new().unwrap();
        let out = gpu.upload(&[value]).unwrap();
        assert_eq!(out.download().unwrap(), [value]);
        if value.is_multiple_of(20) {
            kernel(&gpu, "count").unwrap().launch([1], [1], &[&1u8, &0u64]).unwrap_err();
        }
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(use_one));
        }
    });
}

#[test]
fn an_empty_buffer_is_no_error() -> Result<(), Error> {
    assert!(Gpu::new()?.upload::<u8>(&[])?.download()?.is_empty());
    Ok(())
}

#[test]
fn a_mistake_is_named_and_spoils_nothing() -> Result<(), Error> {
    let gpu = Gpu::new()?;
    let (count, out) = (kernel(&gpu, "count")?, gpu.upload(&[0u32])?);
    check_refused(Gpu::named("h1000"), "only h100, h200");
    check_refused(Gpu::named("v100")?.load(PTX), "is for sm_80, and the device is sm_70");
    check_refused(gpu.load("int main() {}"), "neither PTX nor a fat binary");
    check_refused(gpu.load(PTX.replace("fma.rn", "fmb.rn")), ":29:");
    check_refused(kernel(&gpu, "sax"), r#"only ["saxpy", "count", "last_word"]"#);
    check_refused(count.launch([1], [1], &[&out]), "2 parameters, and was given 1");
    check_refused(count.launch([1], [1], &[&1u32, &out]), "parameter 0 has 1 bytes");
    check_refused(count.launch([0], [1], &[&1u8, &out]), "a side of the grid is zero");
    check_refused(count.launch([1], [64, 64], &[&1u8, &out]), "too many threads");
    count.launch([1], [1], &[&1u8, &out])
}
