//! Operands whose values are known before a warp starts: immediates, params and special registers.
//!
//! Each is given a register of its own, so that ops have only one kind of operand.

use super::memory::{RESERVED_SHARED, WORKSPACE};
use super::{LANES, Launch, WarpId};
use crate::ir::{Axis, ReservedOffset, Special};
use crate::ptx::Type;
use crate::trace::{Dim3, little_endian};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Preset {
    Constant(u64),
    /// A kernel param, widened as its type says.
    Param {
        offset: u32,
        ty: Type,
    },
    /// An address in the block's shared memory, as a distance from its start or from that of its dynamic part.
    Shared {
        offset: u32,
        dynamic: bool,
    },
    Special(Special),
}

/// What a preset's value can differ between: launches only, blocks too, or threads too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uniformity {
    Launch,
    Block,
    Thread,
}

impl Preset {
    /// `None` for a clock, which an op must read.
    pub fn of_special(special: Special) -> Option<Self> {
        (!matches!(special, Special::Clock(_))).then_some(Self::Special(special))
    }

    /// The special register of this name and suffix, and its type.
    pub fn special(name: &str, suffix: Option<&str>) -> Option<(Self, Type)> {
        let special = Special::from_name(name, suffix)?;
        Some((Self::of_special(special)?, special.ty()))
    }

    pub fn differs_between_threads(self, launch: &Launch) -> bool {
        self.uniformity(launch) == Uniformity::Thread
    }

    pub fn uniformity(self, launch: &Launch) -> Uniformity {
        use Special::*;
        match self {
            Self::Special(Tid(_) | LaneId | WarpId | LaneMask { .. }) => Uniformity::Thread,
            Self::Special(Ctaid(_) | ClusterId(_) | ClusterCtaid(_) | ClusterRank | SmId) => Uniformity::Block,
            Self::Shared { .. } if launch.cluster.volume() > 1 => Uniformity::Block,
            _ => Uniformity::Launch,
        }
    }

    pub fn value(self, launch: &Launch, warp: WarpId, lane: usize) -> u64 {
        match self {
            Self::Constant(bits) => bits,
            Self::Param { offset, ty } => ty.extend(little_endian(&launch.params()[offset as usize..][..ty.size()])),
            Self::Shared { offset, dynamic } => {
                let start = if dynamic { launch.program.dynamic_shared_start } else { 0 };
                (launch.shared_base(warp.block) + start).wrapping_add(offset).into()
            }
            Self::Special(special) => special_value(special, launch, warp, lane),
        }
    }
}

/// Where an H100's driver ends what it uses of the reserved shared memory.
const RESERVED_SHARED_END: u32 = 0x120;

fn special_value(special: Special, launch: &Launch, warp: WarpId, lane: usize) -> u64 {
    use Special::*;
    let along = |extents: Dim3, axis: Axis| extents.0[usize::from(axis)];
    let ctaid = |axis| along(launch.grid.point(warp.block), axis);
    let word = match special {
        Tid(axis) => along(launch.block.point(u64::from(warp.warp) * LANES as u64 + lane as u64), axis),
        Ntid(axis) => along(launch.block, axis),
        Ctaid(axis) => ctaid(axis),
        Nctaid(axis) => along(launch.grid, axis),
        ClusterId(axis) => ctaid(axis) / along(launch.cluster, axis),
        NclusterId(axis) => along(launch.grid, axis) / along(launch.cluster, axis),
        ClusterCtaid(axis) => ctaid(axis) % along(launch.cluster, axis),
        ClusterNctaid(axis) => along(launch.cluster, axis),
        ClusterRank => launch.cluster_of(warp.block).1,
        ClusterSize => launch.cluster.volume() as u32,
        IsExplicitCluster => launch.has_explicit_cluster.into(),
        LaneId => lane as u32,
        LaneMask { below, own, above } => {
            let bit = 1u32 << lane;
            let when = |wanted: bool, lanes: u32| if wanted { lanes } else { 0 };
            when(below, bit - 1) | when(own, bit) | when(above, !(bit | (bit - 1)))
        }
        Special::WarpId => warp.warp,
        WarpCount => launch.card.warps_per_multiprocessor,
        SmId => (warp.block % u64::from(launch.card.multiprocessors)) as u32,
        SmCount => launch.card.multiprocessors,
        GridId => return launch.number as u64 + 1,
        DynamicSharedSize => launch.dynamic_shared,
        TotalSharedSize => (launch.shared_end() - RESERVED_SHARED).next_multiple_of(launch.card.shared_unit),
        AggregateSharedSize => launch.program.dynamic_shared_start + launch.dynamic_shared,
        ReservedShared(ReservedOffset::Begin) => 0,
        ReservedShared(ReservedOffset::End) | Environment(10) => RESERVED_SHARED_END,
        ReservedShared(ReservedOffset::Cap) => RESERVED_SHARED,
        // These two hold the address of the workspace that `grid.sync()` counts arrivals in.
        Environment(1) if launch.cooperative => (WORKSPACE >> 32) as u32,
        Environment(2) if launch.cooperative => WORKSPACE as u32,
        Environment(6) => 1,
        Environment(_) | FourthAxis | GraphExec | PerformanceCounter { .. } => 0,
        // That is when a warp starts.
        Clock(_) => 0,
    };
    word.into()
}
