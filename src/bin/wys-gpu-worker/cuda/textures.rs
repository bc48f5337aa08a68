//! The arrays and the texture and surface objects of one launch.

use std::ffi::c_int;
use std::ptr::null;

use bytemuck::Pod;
use wys::gpu::descriptors::{ArrayDescriptor, ResourceDescriptor};
use wys::gpu::protocol::{Array, DriverError, Reply, TextureObject, Textures};

use super::error;

/// The driver has room for about this many objects.
const MOST_HANDLES: u64 = 1 << 20;
/// How many other free handles the driver may give out before the one that is wanted.
const SPARE_HANDLES: usize = 64;

/// Any of the driver's descriptions, with zeros for the fields that it keeps in reserve.
type Description = [u64; 18];

// cust's own declarations take its enums, which a description from wys need not fit.
#[allow(clashing_extern_declarations, reason = "cust's pointers and these handles are passed alike")]
unsafe extern "C" {
    fn cuArray3DCreate_v2(array: &mut u64, descriptor: &ArrayDescriptor) -> c_int;
    fn cuMipmappedArrayCreate(array: &mut u64, descriptor: &ArrayDescriptor, levels: u32) -> c_int;
    fn cuMipmappedArrayGetLevel(array: &mut u64, mipmapped: u64, level: u32) -> c_int;
    fn cuMemcpy3D_v2(copy: *const u64) -> c_int;
    fn cuTexObjectCreate(handle: &mut u64, resource: &Description, sampler: &Description, view: *const u64) -> c_int;
    fn cuSurfObjectCreate(handle: &mut u64, resource: &Description) -> c_int;
    fn cuMemAlloc_v2(address: &mut u64, size: usize) -> c_int;
    fn cuMemFree_v2(address: u64) -> c_int;
    fn cuArrayDestroy(array: u64) -> c_int;
    fn cuMipmappedArrayDestroy(array: u64) -> c_int;
    fn cuTexObjectDestroy(handle: u64) -> c_int;
    fn cuSurfObjectDestroy(handle: u64) -> c_int;
}

type Destructor = unsafe extern "C" fn(u64) -> c_int;

fn padded<T: Pod>(start: T) -> Description {
    let mut description = Description::default();
    bytemuck::bytes_of_mut(&mut description)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&start));
    description
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    ToArray,
    FromArray,
}

fn copy(array: &Array, handle: u64, direction: Direction) -> Reply<()> {
    /// `CUmemorytype`
    const ON_DEVICE: u64 = 2;
    const IN_ARRAY: u64 = 3;
    let doing = "copying an array";
    for (number, &(address, extent @ [pitch, rows, _])) in (0..).zip(&array.levels) {
        let mut level = handle;
        if array.is_mipmapped {
            call!(doing, cuMipmappedArrayGetLevel(&mut level, handle, number))?;
        }
        // A `CUDA_MEMCPY3D` is a source, a destination and an extent.
        let mut sides =
            [[0, 0, 0, 0, ON_DEVICE, 0, address, 0, 0, pitch, rows], [0, 0, 0, 0, IN_ARRAY, 0, 0, level, 0, 0, 0]];
        if direction == Direction::FromArray {
            sides.reverse();
        }
        call!(doing, cuMemcpy3D_v2([sides.as_flattened(), &extent].concat().as_ptr()))?;
    }
    Ok(())
}

/// What has been made. It is destroyed when this is dropped.
#[derive(Default)]
pub struct Made {
    /// The arrays come first, in the order of the launch's.
    handles: Vec<(u64, Destructor)>,
    /// What placeholders read.
    memory: Option<u64>,
}

impl Made {
    /// A kernel names an object by the handle that it had in the trace. But the driver chooses handles, and takes some
    /// for its own copies of arrays. So placeholders hold all the wanted ones, and give them up one at a time.
    pub fn new(textures: &Textures) -> Reply<Self> {
        let mut made = Self::default();
        let Some(last) = textures.objects.iter().map(|object| object.handle).max() else { return Ok(made) };
        let mut placeholders = Self::default();
        placeholders.take_handles_up_to(last.min(MOST_HANDLES))?;
        textures.arrays.iter().try_for_each(|array| made.add_array(array))?;
        for object in &textures.objects {
            placeholders.destroy(object.handle);
            let mut handle = made.add_object(object)?;
            for _ in 0..SPARE_HANDLES {
                if handle != object.handle {
                    handle = made.add_object(object)?;
                }
            }
            if handle != object.handle {
                return Err(DriverError {
                    doing: format!("making the texture or surface with handle {}", object.handle),
                    name: DriverError::HANDLE_TAKEN.into(),
                    description: format!("the driver gave it {handle}; use the interpreter"),
                });
            }
        }
        Ok(made)
    }

    fn take_handles_up_to(&mut self, last: u64) -> Reply<()> {
        /// One `unsigned char` of linear memory.
        const TEXEL: ResourceDescriptor = ResourceDescriptor {
            kind: 2,
            padding: 0,
            target: 0,
            format: 1,
            channels: 1,
            width: 1,
            height: 0,
            pitch: 0,
        };
        let (doing, mut target, mut handle) = ("reserving a texture's handle", 0, 0);
        call!(doing, cuMemAlloc_v2(&mut target, 1))?;
        self.memory = Some(target);
        let resource = padded(ResourceDescriptor { target, ..TEXEL });
        while handle < last {
            call!(doing, cuTexObjectCreate(&mut handle, &resource, &Description::default(), null()))?;
            self.handles.push((handle, cuTexObjectDestroy));
        }
        Ok(())
    }

    fn destroy(&mut self, wanted: u64) {
        for (handle, destroy) in self.handles.extract_if(.., |&mut (handle, _)| handle == wanted) {
            _ = call!("destroying a texture", destroy(handle));
        }
    }

    fn add_array(&mut self, array: &Array) -> Reply<()> {
        let (doing, mut handle) = ("making an array", 0);
        let destructor: Destructor = if array.is_mipmapped {
            call!(doing, cuMipmappedArrayCreate(&mut handle, &array.descriptor, array.levels.len() as u32))?;
            cuMipmappedArrayDestroy
        } else {
            call!(doing, cuArray3DCreate_v2(&mut handle, &array.descriptor))?;
            cuArrayDestroy
        };
        self.handles.push((handle, destructor));
        copy(array, handle, Direction::ToArray)
    }

    fn add_object(&mut self, object: &TextureObject) -> Reply<u64> {
        let target = object.array.map_or(object.resource.target, |index| self.handles[index].0);
        let (resource, view) = (padded(ResourceDescriptor { target, ..object.resource }), object.view.map(padded));
        let view = view.as_ref().map_or(null(), |view| view.as_ptr());
        let mut handle = 0;
        let destructor: Destructor = if let Some(sampler) = object.sampler {
            call!("making a texture", cuTexObjectCreate(&mut handle, &resource, &padded(sampler), view))?;
            cuTexObjectDestroy
        } else {
            call!("making a surface", cuSurfObjectCreate(&mut handle, &resource))?;
            cuSurfObjectDestroy
        };
        self.handles.push((handle, destructor));
        Ok(handle)
    }

    /// Puts what the kernel has written to surfaces where wys looks for it.
    pub fn copy_back(&self, textures: &Textures) -> Reply<()> {
        let arrays = textures.arrays.iter().zip(&self.handles);
        let mut written = arrays.filter(|(array, _)| array.descriptor.flags & ArrayDescriptor::SURFACE != 0);
        written.try_for_each(|(array, &(handle, _))| copy(array, handle, Direction::FromArray))
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        for &(handle, destroy) in self.handles.iter().rev() {
            // This fails only after a fault, which ends the worker.
            _ = call!("destroying a texture", destroy(handle));
        }
        if let Some(address) = self.memory {
            _ = call!("freeing a placeholder", cuMemFree_v2(address));
        }
    }
}
