//! Names for warps and for moments.

use std::fmt;
use std::str::FromStr;

/// A warp of a launch. Blocks are numbered with x varying fastest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WarpId {
    pub block: u64,
    pub warp: u32,
}

/// The moment at which a warp is about to execute an instruction, having executed `count` before it.
/// It is the same moment in every run, and is written `LAUNCH:BLOCK:WARP:COUNT`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub launch: usize,
    pub warp: WarpId,
    pub count: u64,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}:{}", self.launch, self.warp.block, self.warp.warp, self.count)
    }
}

impl FromStr for Position {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let [launch, block, warp, count] = text.split(':').collect::<Vec<_>>().try_into().ok()?;
            let warp = WarpId { block: block.parse().ok()?, warp: warp.parse().ok()? };
            Some(Self { launch: launch.parse().ok()?, warp, count: count.parse().ok()? })
        };
        parse().ok_or_else(|| format!("expected a position LAUNCH:BLOCK:WARP:COUNT, found `{text}`"))
    }
}
