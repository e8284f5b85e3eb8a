//! Where memory is, or who may use it: a device, or the host.

use warplift_device::{Device, DeviceId, Rights};

use super::prelude::*;

/// The device number that stands for the host.
pub(super) const HOST_DEVICE: i32 = -1;

/// The device number of memory that is on none.
pub(super) const NO_DEVICE: i32 = -2;

const DEVICE_KIND: u32 = 1;
const HOST_KIND: u32 = 2;
const LAST_HOST_KIND: u32 = 4;

/// `cudaMemLocation` and `CUmemLocation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Location {
    pub kind: u32,
    pub id: i32,
}

/// A location that exists. The host is one place, whatever its NUMA nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Device(DeviceId),
    Host,
}

impl From<Place> for Location {
    fn from(place: Place) -> Location {
        match place {
            Place::Device(device) => Location::numbered(device.into()),
            Place::Host => Location::numbered(Ordinal(HOST_DEVICE)),
        }
    }
}

impl Location {
    /// A location as CUDA gave one before 12.2.
    pub fn numbered(Ordinal(id): Ordinal) -> Location {
        Location { kind: if id == HOST_DEVICE { HOST_KIND } else { DEVICE_KIND }, id }
    }

    pub fn place(self, call: Call) -> Result<Place> {
        match self.kind {
            DEVICE_KIND => Ok(Place::Device(call.device_at(Ordinal(self.id))?.id())),
            HOST_KIND..=LAST_HOST_KIND => Ok(Place::Host),
            _ => Err(invalid("there is no such kind of location")),
        }
    }

    /// The device that it must name.
    pub fn device(self, call: Call) -> Result<&'static Arc<Device>> {
        let devices = call.devices()?;
        match self.place(call).map_err(|error| Error::new(Status::INVALID_VALUE, error.reason))? {
            Place::Device(device) => Ok(&devices[device.index()]),
            Place::Host => Err(unsupported("pools and virtual memory on the host")),
        }
    }
}

/// `cudaMemAccessFlags` and `CUmemAccess_flags`, each with its meaning.
const RIGHTS: [(u32, Rights); 3] = [(0, Rights::None), (1, Rights::Read), (3, Rights::ReadWrite)];

pub(super) fn access_flags(rights: Rights) -> u32 {
    RIGHTS.iter().find(|(_, known)| *known == rights).expect("all are listed").0
}

/// `cudaMemAccessDesc` and `CUmemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Access {
    location: Location,
    flags: u32,
}

impl Access {
    pub fn read(self, call: Call) -> Result<(&'static Arc<Device>, Rights)> {
        let known = RIGHTS.iter().find(|(flags, _)| *flags == self.flags);
        Ok((self.location.device(call)?, known.ok_or(invalid("there is no such access"))?.1))
    }
}
