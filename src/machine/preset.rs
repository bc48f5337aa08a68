//! Operands whose values are known before a warp starts: immediates, params and special registers.
//!
//! Each is given a register of its own, so that ops have only one kind of operand.

use super::{LANES, Launch, WarpId};
use crate::ptx::Type;
use crate::trace::little_endian;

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

type Axis = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Tid(Axis),
    Ntid(Axis),
    Ctaid(Axis),
    Nctaid(Axis),
    ClusterId(Axis),
    NclusterId(Axis),
    ClusterCtaid(Axis),
    ClusterNctaid(Axis),
    ClusterRank,
    ClusterSize,
    IsExplicitCluster,
    LaneId,
    WarpId,
    /// The lanes below, at and above this one that the mask holds.
    LaneMask {
        below: bool,
        own: bool,
        above: bool,
    },
    SmId,
    SmCount,
    GridId,
    DynamicSharedSize,
    TotalSharedSize,
    AggregateSharedSize,
    /// Half of the address of the workspace that `grid.sync()` counts arrivals in.
    Workspace {
        high: bool,
    },
}

/// What a preset's value can differ between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Launch,
    Block,
    Thread,
}

fn is_numbered(name: &str, stem: &str, count: u8) -> bool {
    name.strip_prefix(stem).and_then(|number| number.parse::<u8>().ok()).is_some_and(|number| number < count)
}

impl Preset {
    /// The special register of this name and suffix, and its type.
    pub fn special(name: &str, suffix: Option<&str>) -> Option<(Self, Type)> {
        use Special::*;
        let lane_mask = |below, own, above| LaneMask { below, own, above };
        let constant = |value| Some((Self::Constant(value), Type::U32));
        let special =
            match (name.strip_prefix('%')?, suffix.map(|axis| ["x", "y", "z"].iter().position(|&a| a == axis))) {
                (_, Some(None)) if suffix == Some("w") => return Self::special(name, Some("x")).and(constant(0)),
                ("tid", Some(Some(axis))) => Tid(axis),
                ("ntid", Some(Some(axis))) => Ntid(axis),
                ("ctaid", Some(Some(axis))) => Ctaid(axis),
                ("nctaid", Some(Some(axis))) => Nctaid(axis),
                ("clusterid", Some(Some(axis))) => ClusterId(axis),
                ("nclusterid", Some(Some(axis))) => NclusterId(axis),
                ("cluster_ctaid", Some(Some(axis))) => ClusterCtaid(axis),
                ("cluster_nctaid", Some(Some(axis))) => ClusterNctaid(axis),
                (_, Some(_)) => return None,
                ("cluster_ctarank", _) => ClusterRank,
                ("cluster_nctarank", _) => ClusterSize,
                ("is_explicit_cluster", _) => return Some((Self::Special(IsExplicitCluster), Type::Pred)),
                ("laneid", _) => LaneId,
                ("warpid", _) => WarpId,
                ("nwarpid", _) => return constant(64),
                ("lanemask_eq", _) => lane_mask(false, true, false),
                ("lanemask_le", _) => lane_mask(true, true, false),
                ("lanemask_lt", _) => lane_mask(true, false, false),
                ("lanemask_ge", _) => lane_mask(false, true, true),
                ("lanemask_gt", _) => lane_mask(false, false, true),
                ("smid", _) => SmId,
                ("nsmid", _) => SmCount,
                ("gridid", _) => return Some((Self::Special(GridId), Type::U64)),
                ("current_graph_exec", _) => return Some((Self::Constant(0), Type::U64)),
                ("dynamic_smem_size", _) => DynamicSharedSize,
                ("total_smem_size", _) => TotalSharedSize,
                ("envreg1", _) => Workspace { high: true },
                ("envreg2", _) => Workspace { high: false },
                ("aggr_smem_size", _) => AggregateSharedSize,
                ("reserved_smem_offset_begin" | "reserved_smem_offset_0" | "reserved_smem_offset_1", _) => {
                    return constant(0);
                }
                ("reserved_smem_offset_end" | "envreg10", _) => return constant(0x120),
                ("reserved_smem_offset_cap", _) => return constant(super::memory::RESERVED_SHARED.into()),
                ("envreg6", _) => return constant(1),
                (name, _) if is_numbered(name, "envreg", 32) || is_numbered(name, "pm", 8) => return constant(0),
                (name, _) if name.strip_suffix("_64").is_some_and(|name| is_numbered(name, "pm", 8)) => {
                    return Some((Self::Constant(0), Type::U64));
                }
                _ => return None,
            };
        Some((Self::Special(special), Type::U32))
    }

    pub fn differs_between_threads(self, launch: &Launch) -> bool {
        self.scope(launch) == Scope::Thread
    }

    pub fn scope(self, launch: &Launch) -> Scope {
        use Special::*;
        match self {
            Self::Special(Tid(_) | LaneId | WarpId | LaneMask { .. }) => Scope::Thread,
            Self::Special(Ctaid(_) | ClusterId(_) | ClusterCtaid(_) | ClusterRank | SmId) => Scope::Block,
            Self::Shared { .. } if launch.cluster.volume() > 1 => Scope::Block,
            _ => Scope::Launch,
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
            Self::Special(special) => special.value(launch, warp, lane),
        }
    }
}

impl Special {
    fn value(self, launch: &Launch, warp: WarpId, lane: usize) -> u64 {
        let ctaid = |axis: Axis| launch.grid.point(warp.block).0[axis];
        let word = match self {
            Self::Tid(axis) => launch.block.point(u64::from(warp.warp) * LANES as u64 + lane as u64).0[axis],
            Self::Ntid(axis) => launch.block.0[axis],
            Self::Ctaid(axis) => ctaid(axis),
            Self::Nctaid(axis) => launch.grid.0[axis],
            Self::ClusterId(axis) => ctaid(axis) / launch.cluster.0[axis],
            Self::NclusterId(axis) => launch.grid.0[axis] / launch.cluster.0[axis],
            Self::ClusterCtaid(axis) => ctaid(axis) % launch.cluster.0[axis],
            Self::ClusterNctaid(axis) => launch.cluster.0[axis],
            Self::ClusterRank => launch.cluster_of(warp.block).1,
            Self::ClusterSize => launch.cluster.volume() as u32,
            Self::IsExplicitCluster => launch.has_explicit_cluster.into(),
            Self::LaneId => lane as u32,
            Self::WarpId => warp.warp,
            Self::LaneMask { below, own, above } => {
                let (bit, when) = (1u32 << lane, |wanted: bool, lanes: u32| if wanted { lanes } else { 0 });
                when(below, bit - 1) | when(own, bit) | when(above, !(bit | (bit - 1)))
            }
            Self::SmId => (warp.block % u64::from(launch.multiprocessors)) as u32,
            Self::SmCount => launch.multiprocessors,
            Self::GridId => return launch.number as u64 + 1,
            Self::DynamicSharedSize => launch.dynamic_shared,
            Self::TotalSharedSize => (launch.shared_end() - super::memory::RESERVED_SHARED).next_multiple_of(128),
            Self::AggregateSharedSize => launch.program.dynamic_shared_start + launch.dynamic_shared,
            Self::Workspace { high } if launch.cooperative => {
                (super::memory::WORKSPACE >> if high { 32 } else { 0 }) as u32
            }
            Self::Workspace { .. } => 0,
        };
        word.into()
    }
}
