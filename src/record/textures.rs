//! A process's texture and surface objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use super::wire::TextureObject;
use crate::gpu::descriptors::{ArrayDescriptor, ResourceDescriptor, object};
use crate::ir::{self, Operation};
use crate::numeric::texture::{Channel, Object, Resource};
use crate::ptx::{Module, Type};
use crate::trace::document::LaunchEntry;

fn object_of_hook(made: &TextureObject) -> Option<Object> {
    fn start_of<T: Pod>(bytes: &[u8]) -> Option<T> {
        bytes.get(..size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }
    let resource: ResourceDescriptor = start_of(&made.resource)?;
    let texels = match resource.resource()? {
        Resource::Array | Resource::Mipmapped => {
            start_of::<ArrayDescriptor>(&made.array)?.texels(made.address, made.levels)
        }
        Resource::Linear | Resource::Pitched => resource.texels(),
    };
    object(made.handle, texels?, start_of(&made.sampler), start_of(&made.view))
}

/// The live objects of one process.
#[derive(Default)]
pub struct Textures {
    /// By handle and device; all devices have one without a device. It is `None` if wys cannot describe it.
    objects: BTreeMap<(u64, Option<u32>), Option<Object>>,
    has_had_any: bool,
    /// Whether each kernel can use them, by its module's file and its name.
    is_user: FxHashMap<(String, String), bool>,
}

impl Textures {
    pub fn insert(&mut self, object: Object) {
        self.has_had_any = true;
        self.objects.insert((object.handle, None), Some(object));
    }

    pub(super) fn insert_made(&mut self, made: &TextureObject) {
        self.has_had_any = true;
        self.objects.insert((made.handle, Some(made.device)), object_of_hook(made));
    }

    pub fn remove(&mut self, handle: u64, device: Option<u32>) {
        self.objects.remove(&(handle, device));
    }

    /// Gives a launch the objects that it may use, and returns where their texels start, with their types.
    ///
    /// A handle is a small number, which cannot be told from any other. So a kernel that uses any gets them all.
    pub(super) fn add_to(
        &mut self,
        launch: &mut LaunchEntry,
        module: Option<&Arc<Module>>,
        device: u32,
    ) -> Vec<(u64, Type)> {
        let Some(module) = module.filter(|_| self.has_had_any) else { return Vec::new() };
        let key = (launch.module.clone(), launch.kernel.clone());
        if !*self.is_user.entry(key).or_insert_with(|| may_use_textures(module, &launch.kernel)) {
            return Vec::new();
        }
        let on_device = self.objects.iter().filter(|((_, on), _)| on.is_none_or(|on| on == device));
        launch.textures = on_device.map(|(_, &object)| object).collect();
        if launch.textures.is_none() {
            launch.notes.push("its textures are not saved, since one has a compressed, planar or packed format".into());
        }
        let objects = launch.textures.iter().flatten();
        objects.map(|Object { texels, .. }| (texels.address, type_of(texels.channel))).collect()
    }
}

fn may_use_textures(module: &Arc<Module>, kernel: &str) -> bool {
    let Some(unit) = module.kernel(kernel).and_then(|kernel| ir::decode(module, kernel).ok()) else { return true };
    // An instruction that wys refuses may still run on a GPU.
    let may_use = |operation: &Operation| matches!(operation, Operation::Texture(_) | Operation::Refused(_));
    unit.launches_children() || unit.instructions.iter().any(|instruction| may_use(&instruction.operation))
}

fn type_of(channel: Channel) -> Type {
    match channel {
        Channel::U8 => Type::U8,
        Channel::S8 => Type::S8,
        Channel::U16 => Type::U16,
        Channel::S16 => Type::S16,
        Channel::U32 => Type::U32,
        Channel::S32 => Type::S32,
        Channel::F16 => Type::F16,
        Channel::F32 => Type::F32,
    }
}
