//! Runs one block of a kernel that has no barriers, on a page of memory.

use std::sync::Arc;

use memmap2::MmapMut;
use warplift_ir::Program;
use warplift_lower::{
    Bindings, FaultKind, Host, Image, Kernel, MemoryMap, PAGE_BYTES, Scratch, Stop, SystemCall,
    Thread, Tier, Warp,
};
use warplift_ptx_grammar::Ptx;

pub const TABLE_WORDS: u32 = 1024;

/// A warp that yields more often than this has hung.
const MAX_YIELDS: usize = 10;

struct NoHost;

impl Host for NoHost {
    fn system_call(&self, _: SystemCall, _: &[u64], _: Thread) -> Result<u64, FaultKind> {
        Err(FaultKind::Unsupported)
    }
}

pub struct Gpu {
    kernel: Kernel,
    map: Arc<MemoryMap>,
    start: u64,
    _memory: MmapMut,
}

impl Gpu {
    pub fn new(ptx: &str) -> Gpu {
        let program = Arc::new(Ptx::parse("test.ptx", ptx.as_bytes()).unwrap());
        let (entry, _) = program.module().kernels().next().unwrap();
        let image = Image { program, addresses: Vec::new(), constant_bank: 0..0 };
        let kernel = Kernel::new(Arc::new(image), entry).unwrap();

        let mut memory = MmapMut::map_anon(3 * PAGE_BYTES as usize).unwrap();
        let start = memory.as_mut_ptr() as u64 + PAGE_BYTES;
        let map = Arc::new(MemoryMap::new(start..start + PAGE_BYTES));
        // SAFETY: the memory, with a page on either side, lives as long as the map.
        unsafe { map.map(start..start + PAGE_BYTES) };
        Gpu { kernel, map, start, _memory: memory }
    }

    /// Runs `kernel(table, output, uniforms...)`, and gives the output or a fault with its lane.
    ///
    /// The table is at the very start of device memory.
    pub fn run(
        &self,
        tier: Tier,
        block: [u32; 3],
        uniforms: [u32; 2],
        table: &[u32],
        output_words: usize,
    ) -> Result<Vec<u32>, (FaultKind, u32)> {
        let [output, params, shared, local] = [1, 2, 3, 4].map(|part| self.start + (part << 16));
        let mut results = vec![0xa5a5_a5a5; output_words];
        self.map.write(self.start, bytemuck::cast_slice(table)).unwrap();
        self.map.write(output, bytemuck::cast_slice(&results)).unwrap();
        self.map.write(params, bytemuck::cast_slice(&[self.start, output])).unwrap();
        self.map.write(params + 16, bytemuck::cast_slice(&uniforms)).unwrap();
        let bindings = Bindings { grid: [1; 3], params, shared, local, ..Bindings::default() };

        let (code, mut scratch) = (self.kernel.code(block), Scratch::default());
        for number in 0..code.warps() {
            let mut warp = Warp::new(code.clone(), number, tier);
            warp.bind(&self.map, &bindings);
            warp.start([0; 3]);
            let stops = std::iter::repeat_with(|| warp.run(&mut scratch, &NoHost));
            match stops.take(MAX_YIELDS).find(|stop| !matches!(stop, Stop::Yielded | Stop::Busy)) {
                Some(Stop::Exited) => {}
                Some(Stop::Fault(fault)) => return Err((fault.kind, fault.lane)),
                stop => panic!("unexpected {stop:?}"),
            }
        }
        self.map.read(output, bytemuck::cast_slice_mut(&mut results)).unwrap();
        Ok(results)
    }
}
