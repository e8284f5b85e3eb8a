//! Textures and surfaces. Lanes may name different objects, so each object is served in turn.

use std::ops::Range;
use std::rc::Rc;

use warplift_events::Event;
use warplift_ir::{Boundary, Footprint, Location, Lookup, Space, SurfaceAccess, TextureOp};
use warplift_texture::{Memory, Miss, Query, Target, Texture};

use super::{Callout, Context, Helper, Operands, Refusal};
use crate::frame::Held;
use crate::lanes::{WARP_SIZE, first_lane, has_lane, lanes_in, mask_where};
use crate::{BadAccess, Fault, FaultKind, Host, MemoryMap};

type Lanes = [u32; WARP_SIZE];

pub(super) fn callout(op: TextureOp, operands: Operands, at: Location) -> Callout {
    let site = Site { operands, at };
    match op {
        TextureOp::Lookup(lookup) => Callout::of(LookUp(site, lookup)),
        TextureOp::Size => Callout::of(Size(site)),
        TextureOp::Locate(access) => Callout::of(Locate(site, access)),
        TextureOp::StoreTexel(access) => Callout::of(StoreTexel(site, access)),
    }
}

/// One instruction.
struct Site {
    operands: Operands,
    at: Location,
}

impl Site {
    /// The sources after the handle, with zeros for those that the instruction lacks.
    #[inline(always)]
    fn sources<const N: usize>(&self, cx: &Context<'_>) -> [Lanes; N] {
        let mut sources = [[0; WARP_SIZE]; N];
        for (lanes, source) in sources.iter_mut().zip(&self.operands.sources[1..]) {
            if !matches!(source, Held::Constant(0, _)) {
                *lanes = cx.registers.narrow(source);
            }
        }
        sources
    }

    #[inline(always)]
    fn write(&self, cx: &mut Context<'_>, mask: u32, results: &[Lanes]) {
        for (dest, lanes) in self.operands.dests.iter().zip(results) {
            cx.registers.set(dest, mask, |lane| lanes[lane].into());
        }
    }

    /// Takes from `waiting` the lanes that name the same object as its first does.
    #[inline(always)]
    fn next_object(
        &self,
        cx: &Context<'_>,
        waiting: &mut u32,
    ) -> Result<Option<(Rc<Texture>, u32)>, Box<Fault>> {
        if *waiting == 0 {
            return Ok(None);
        }
        let handles = cx.registers.narrow(&self.operands.sources[0]);
        let handle = handles[first_lane(*waiting)];
        let lanes = mask_where(|lane| handles[lane] == handle) & *waiting;
        *waiting &= !lanes;
        let unknown = || {
            let detail = format!("{handle:#x} is not a live texture or surface object");
            self.fault(FaultKind::IllegalAddress, first_lane(lanes), detail)
        };
        Ok(Some((cx.host.texture(handle).ok_or_else(unknown)?, lanes)))
    }

    /// Where one lane's access to a surface goes, unless it is to be dropped.
    #[inline(always)]
    fn locate(
        &self,
        surface: &Texture,
        access: SurfaceAccess,
        sources: &[Lanes],
        lane: usize,
    ) -> Result<Option<Target>, Box<Fault>> {
        if surface.sampler.is_some() {
            let detail = "a surface instruction was given a texture object";
            return Err(self.fault(FaultKind::IllegalAddress, lane, detail));
        }
        let coordinate = |axis: usize| sources[1 + axis][lane].cast_signed();
        let (layer, place) = (sources[0][lane], [coordinate(0), coordinate(1), coordinate(2)]);
        let (kind, complaint) = match surface.locate(access, layer, place) {
            Ok(target) => return Ok(Some(target)),
            Err(Miss::OtherGeometry) => return Ok(None),
            Err(Miss::Outside) if access.boundary != Boundary::Trap => return Ok(None),
            Err(Miss::Outside) => (FaultKind::IllegalAddress, "is outside the surface"),
            Err(Miss::Misaligned) => (FaultKind::MisalignedAddress, "is not aligned to its size"),
        };
        Err(self.fault(kind, lane, format!("the access at {place:?} of layer {layer} {complaint}")))
    }

    #[cold]
    fn fault(&self, kind: FaultKind, lane: usize, detail: impl Into<String>) -> Box<Fault> {
        Fault::new(kind, lane, self.at).explained(detail)
    }

    #[cold]
    fn unmapped(&self, lane: usize, Target { address, bytes }: Target, writes: bool) -> Box<Fault> {
        let detail = "the object's memory was freed, or is smaller than its description";
        let mut fault = self.fault(FaultKind::IllegalAddress, lane, detail);
        fault.access = Some(BadAccess { space: Space::Global, address, bytes, writes });
        fault
    }
}

/// Device memory, which notes an illegal read and gives zeros for it.
struct Texels<'a> {
    map: &'a MemoryMap,
    /// The mapped pages in which nearly all reads will fall.
    run: Range<u64>,
    illegal: Option<Target>,
    /// Who is to hear of each read, if the kernel is timed.
    listener: Option<&'a dyn Host>,
}

impl Memory for Texels<'_> {
    #[inline(always)]
    fn read<const BYTES: usize>(&mut self, address: u64) -> [u8; BYTES] {
        if let Some(host) = self.listener {
            host.record(Event::Span { address, bytes: BYTES as u64, writes: false });
        }
        let is_near = self.run.contains(&address) && self.run.end - address >= BYTES as u64;
        if is_near || self.map.contains(address, BYTES as u64) {
            // SAFETY: the bytes are mapped or registered.
            return unsafe { (address as *const [u8; BYTES]).read() };
        }
        self.illegal = Some(Target { address, bytes: BYTES as u32 });
        [0; BYTES]
    }
}

struct LookUp(Site, Lookup);

impl Helper for LookUp {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let &LookUp(ref site, lookup) = self;
        let [layer, x, y, z, i, j, k, detail @ ..] = &site.sources::<13>(cx);
        let (mut waiting, mut results) = (mask, [[0; WARP_SIZE]; 4]);
        while let Some((texture, lanes)) = site.next_object(cx, &mut waiting)? {
            let refuse = |kind, detail| Err(site.fault(kind, first_lane(lanes), detail).into());
            let Some(sampler) = &texture.sampler else {
                let detail = "a texture instruction was given a surface object";
                return refuse(FaultKind::IllegalAddress, detail);
            };
            if sampler.is_anisotropic && lookup.footprint == Footprint::Gradients {
                let detail = "warplift has no anisotropic filtering; set maxAnisotropy to 1";
                return refuse(FaultKind::Unsupported, detail);
            }
            let run = cx.memory.run_around(texture.levels[0].address).unwrap_or(0..0);
            let mut texels = Texels {
                map: cx.memory,
                run,
                illegal: None,
                listener: cx.host.clock().and(Some(cx.host)),
            };
            for lane in lanes_in(lanes) {
                let query = Query {
                    layer: layer[lane],
                    coordinates: [x[lane], y[lane], z[lane]],
                    offsets: [i[lane], j[lane], k[lane]],
                    detail: std::array::from_fn(|index| detail[index][lane]),
                };
                let values = texture.look_up(sampler, lookup, &query, &mut texels);
                if let Some(target) = texels.illegal {
                    return Err(site.unmapped(lane, target, false).into());
                }
                for (result, value) in results.iter_mut().zip(values) {
                    result[lane] = value;
                }
            }
        }
        site.write(cx, mask, &results);
        Ok(())
    }
}

struct Size(Site);

impl Helper for Size {
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let Size(site) = self;
        let [levels] = site.sources(cx);
        let (mut waiting, mut results) = (mask, [[0; WARP_SIZE]; 3]);
        while let Some((texture, lanes)) = site.next_object(cx, &mut waiting)? {
            for lane in lanes_in(lanes) {
                for (result, size) in results.iter_mut().zip(texture.size(levels[lane])) {
                    result[lane] = size;
                }
            }
        }
        site.write(cx, mask, &results);
        Ok(())
    }
}

struct Locate(Site, SurfaceAccess);

impl Helper for Locate {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let &Locate(ref site, access) = self;
        let sources = site.sources::<4>(cx);
        let (mut waiting, mut addresses, mut inside, mut signed) = (mask, [0; WARP_SIZE], 0, 0);
        while let Some((surface, lanes)) = site.next_object(cx, &mut waiting)? {
            if surface.format.channel.is_signed_integer() {
                signed |= lanes;
            }
            for lane in lanes_in(lanes) {
                if let Some(target) = site.locate(&surface, access, &sources, lane)? {
                    addresses[lane] = target.address;
                    inside |= 1 << lane;
                }
            }
        }
        let dests = &site.operands.dests;
        cx.registers.set(&dests[0], mask, |lane| addresses[lane]);
        cx.registers.set(&dests[1], mask, |lane| has_lane(inside, lane).into());
        cx.registers.set(&dests[2], mask, |lane| has_lane(signed, lane).into());
        Ok(())
    }
}

struct StoreTexel(Site, SurfaceAccess);

impl Helper for StoreTexel {
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let &StoreTexel(ref site, access) = self;
        let (sources, mut waiting) = (site.sources::<8>(cx), mask);
        while let Some((surface, lanes)) = site.next_object(cx, &mut waiting)? {
            for lane in lanes_in(lanes) {
                let Some(target) = site.locate(&surface, access, &sources, lane)? else { continue };
                let texel = surface.format.pack([4, 5, 6, 7].map(|index| sources[index][lane]));
                let written = cx.memory.write(target.address, &texel[..target.bytes as usize]);
                written.ok_or_else(|| site.unmapped(lane, target, true))?;
            }
        }
        Ok(())
    }
}
