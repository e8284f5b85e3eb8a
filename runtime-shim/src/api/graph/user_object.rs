//! Resources of the program's whose lives are tied to graphs.

use warplift_device::HostFunction;

use super::*;
use crate::api::host_function::HostCall;
use crate::handles::References;

type ObjectHandle = Handle<Arc<UserObject>>;

static OBJECTS: References<Arc<UserObject>> = References::new();

/// It calls its destructor when the last reference goes.
struct UserObject(HostCall);

impl Drop for UserObject {
    fn drop(&mut self) {
        self.0.call(Ok(()));
    }
}

fn checked(count: u32) -> Result<u64> {
    let is_allowed = count.cast_signed() > 0;
    ensure(is_allowed, "a count of references is from 1 to INT_MAX").map(|()| count.into())
}

#[entry(cudaUserObjectCreate, cuUserObjectCreate)]
fn create(
    call: Call,
    out: Out<ObjectHandle>,
    data: Address,
    destructor: Option<extern "C" fn(Address)>,
    count: u32,
    flags: u32,
) -> Result {
    const NO_DESTRUCTOR_SYNC: u32 = 1;
    call.devices()?;
    ensure(flags == NO_DESTRUCTOR_SYNC, "nothing can wait for the destructor")?;
    ensure(destructor.is_some(), "the destructor is null")?;
    let (count, destructor) = (checked(count)?, HostCall { function: destructor, data });
    out.set_with(|| Ok(OBJECTS.add(Id::fresh(), Arc::new(UserObject(destructor)), count)))
}

#[entry(cudaUserObjectRetain, cuUserObjectRetain)]
fn retain(_: Call, object: ObjectHandle, count: u32) -> Result {
    OBJECTS.add(object.id(), OBJECTS.get(object)?, checked(count)?);
    Ok(())
}

#[entry(cudaUserObjectRelease, cuUserObjectRelease)]
fn release(_: Call, object: ObjectHandle, count: u32) -> Result {
    OBJECTS.release(object, checked(count)?)
}

#[entry(cudaGraphRetainUserObject, cuGraphRetainUserObject)]
fn retain_in(_: Call, graph: GraphHandle, object: ObjectHandle, count: u32, flags: u32) -> Result {
    const MOVE: u32 = 1;
    known_flags(flags, MOVE)?;
    let (graph, kept, count) = (GRAPHS.get(graph)?, OBJECTS.get(object)?, checked(count)?);
    if flags == MOVE {
        OBJECTS.release(object, count)?;
    }
    graph.retain(object.id(), kept, count);
    Ok(())
}

#[entry(cudaGraphReleaseUserObject, cuGraphReleaseUserObject)]
fn release_in(_: Call, graph: GraphHandle, object: ObjectHandle, count: u32) -> Result {
    Ok(GRAPHS.get(graph)?.release(object.id(), checked(count)?)?)
}
