//! The JIT linker.

use parking_lot::Mutex;
use warplift_device::{Id, Linker};

use super::image;
use super::jit::JitOptions;
use super::prelude::*;
use crate::arguments::Kept;

type LinkHandle = Handle<Arc<Link>>;

static LINKS: Table<Arc<Link>> = Table::new();

struct Link {
    options: Kept<JitOptions>,
    linker: Mutex<Linker>,
    /// Every image that has been handed out, since each stays valid until the link is destroyed.
    images: Mutex<Vec<Vec<u8>>>,
}

#[entry(cuLinkCreate, cuLinkCreate_v2)]
fn create(call: Call, count: u32, keys: In<u32>, values: Out<u64>, out: Out<LinkHandle>) -> Result {
    call.context()?;
    let options = JitOptions::read(count, keys, values)?;
    // SAFETY: the manual requires the values and the buffers to last as long as the link.
    let options = unsafe { Kept::new(options) };
    let link = Link { options, linker: Mutex::default(), images: Mutex::default() };
    out.set_with(|| Ok(LINKS.insert(Id::fresh(), Arc::new(link))))
}

#[entry(cuLinkDestroy)]
fn destroy(_: Call, link: LinkHandle) -> Result {
    LINKS.remove(link).map(drop)
}

fn add(
    call: Call,
    link: LinkHandle,
    kind: u32,
    name: &str,
    image: &[u8],
    own: JitOptions,
) -> Result {
    const OBJECT: u32 = 3;
    const LIBRARY: u32 = 4;
    const NVVM: u32 = 5;
    let link = LINKS.get(link)?;
    let added = match kind {
        ..OBJECT => link.linker.lock().add(call.gpu()?, name, image),
        OBJECT | LIBRARY => link.linker.lock().add_host_file(call.gpu()?, name, image),
        NVVM => Err(unsupported("linking NVVM IR"))?,
        _ => Err(invalid("there is no such type of input"))?,
    };
    link.options.get().conclude(own.conclude(added.map_err(Error::from)))
}

#[entry(cuLinkAddData, cuLinkAddData_v2)]
fn add_data(
    call: Call,
    link: LinkHandle,
    kind: u32,
    data: In<u8>,
    bytes: usize,
    name: Text,
    count: u32,
    keys: In<u32>,
    values: Out<u64>,
) -> Result {
    let name = name.get().map_or(super::module::UNNAMED.into(), |name| name.to_string_lossy());
    add(call, link, kind, &name, data.array(bytes)?, JitOptions::read(count, keys, values)?)
}

#[entry(cuLinkAddFile, cuLinkAddFile_v2)]
fn add_file(
    call: Call,
    link: LinkHandle,
    kind: u32,
    path: Text,
    count: u32,
    keys: In<u32>,
    values: Out<u64>,
) -> Result {
    let (name, image) = image::from_file(path)?;
    add(call, link, kind, &name, &image, JitOptions::read(count, keys, values)?)
}

#[entry(cuLinkComplete)]
fn complete(_: Call, link: LinkHandle, out: Out<*const u8>, bytes: Out<usize>) -> Result {
    let link = LINKS.get(link)?;
    let image = link.options.get().conclude(link.linker.lock().finish().map_err(Error::from))?;
    bytes.set_if_wanted(image.len());
    out.set(link.images.lock().push_mut(image).as_ptr())
}
