//! Why two results differ, and what that makes of them.

use serde::Serialize;

/// What a comparison comes to. The worst of several is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Every bit is the same.
    Same,
    /// There is evidence that both results are right.
    Explained,
    Undecided,
    Mismatch,
}

/// The one list of causes, for every command that compares results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The two sides get different results from one instruction and the same operands.
    Instruction,
    Race,
    Uninitialised,
    /// Only one side finished.
    Fault,
    /// Nothing explains the difference.
    Unknown,
    Undecided,
    /// The order of threads, as with atomics.
    Scheduling,
    /// The driver fused other products into sums than the interpreter did.
    Fusing,
    /// Both results are NaNs, with different bits.
    NanBits,
    /// A clock, or where a thread runs.
    Device,
    /// An address that the device chooses.
    Address,
    /// A difference in an earlier launch, which `--chain` carried on.
    Inherited,
}

impl Cause {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Instruction | Self::Race | Self::Uninitialised | Self::Fault | Self::Unknown => Verdict::Mismatch,
            Self::Undecided => Verdict::Undecided,
            Self::Scheduling | Self::Fusing | Self::NanBits | Self::Device | Self::Address | Self::Inherited => {
                Verdict::Explained
            }
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Instruction => "an instruction gives different results",
            Self::Race => "the kernel has a race",
            Self::Uninitialised => "the kernel reads what was never written",
            Self::Fault => "only one side finishes",
            Self::Unknown => "not found",
            Self::Undecided => "undecided",
            Self::Scheduling => "scheduling: the result depends on the order of threads or of their atomics",
            Self::Fusing => "fusing: a `mul` is fused with an `add` on one side only; --no-fuse rules that out",
            Self::NanBits => "both sides make a NaN, with different bits",
            Self::Device => "the result depends on a clock, or on where the device runs a thread",
            Self::Address => "the result holds an address that each device chooses for itself",
            Self::Inherited => "it follows from a difference in an earlier launch",
        }
    }
}

/// The ground on which some elements, or some printed text, get their [`Cause`]. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    NoEvidence,
    BeyondRounding,
    OtherValues,
    OtherGrouping,
    NeverOffered,
    OtherLineOrder,
    Race,

    UnverifiedOrder,
    UnverifiedDevice,
    UnverifiedFusing,
    UnknownLastBits,
    UnknownMapBytes,
    UnverifiedText,
    PrintBufferFull,
    RaceUnchecked,
    HasChildren,
    CannotRerun,
    Interrupted,

    OtherOrder,
    ReorderedSum,
    FromReorderedSum,
    Permuted,
    OtherWinner,
    Interleaved,
    DeviceValue,
    Address,
    OtherFusing,
    NanBits,
    Inherited,
}

impl Reason {
    pub fn cause(self) -> Cause {
        use Reason::*;
        match self {
            NoEvidence | BeyondRounding | OtherValues | OtherGrouping | NeverOffered | OtherLineOrder => Cause::Unknown,
            Race => Cause::Race,
            UnverifiedOrder | UnverifiedDevice | UnverifiedFusing | UnknownLastBits | UnknownMapBytes
            | UnverifiedText | PrintBufferFull | RaceUnchecked | HasChildren | CannotRerun | Interrupted => {
                Cause::Undecided
            }
            OtherOrder | ReorderedSum | FromReorderedSum | Permuted | OtherWinner | Interleaved => Cause::Scheduling,
            DeviceValue => Cause::Device,
            Address => Cause::Address,
            OtherFusing => Cause::Fusing,
            NanBits => Cause::NanBits,
            Inherited => Cause::Inherited,
        }
    }

    pub fn verdict(self) -> Verdict {
        self.cause().verdict()
    }

    /// A clause for users. `None` if there is nothing to add to the difference itself.
    pub fn describe(self) -> Option<&'static str> {
        Some(match self {
            Self::NoEvidence => return None,
            Self::BeyondRounding => "adding the same floats in another order does not change the result this much",
            Self::OtherValues => "atomics choose where these values go, but the values themselves differ too",
            Self::OtherGrouping => {
                "atomics choose where these values go, but values that are stored together have been parted"
            }
            Self::NeverOffered => "threads compete to set this, but none of them offers that value",
            Self::OtherLineOrder => "the same text is printed, but in an order that its threads and barriers rule out",
            Self::Race => "the launch has a race, so no difference is excused",
            Self::UnverifiedOrder => {
                "this depends on the order of threads, but no order that wys tried gives the other value"
            }
            Self::UnverifiedDevice => {
                "this depends on a clock, an id or an address that the device chooses, in a way that wys cannot verify"
            }
            Self::UnverifiedFusing => {
                "the difference is as small as rounding, and there are too many ways of fusing products to try them all"
            }
            Self::UnknownLastBits => {
                "the difference is as small as rounding, and wys does not know the last bits of this card's special \
                 functions, matrix products or stochastic rounding; `wys info` says what is known"
            }
            Self::UnknownMapBytes => "these bytes are a tensor map, and wys does not know how this card lays one out",
            Self::UnverifiedText => "the text depends on last bits that wys does not know for this card",
            Self::PrintBufferFull => "some lines are missing, which a GPU drops when its buffer for printf is full",
            Self::RaceUnchecked => "a legal run may give this, but the launch could not be checked for races",
            Self::HasChildren => "the kernel launches others, and the search for a cause does not follow those",
            Self::CannotRerun => "the interpreter could not run the launch again to look for a cause",
            Self::Interrupted => "the search for a cause was stopped",
            Self::OtherOrder => "another order of threads gives exactly the other result",
            Self::ReorderedSum => "both are sums of the same floats, added in different orders",
            Self::FromReorderedSum => "both are computed from sums of the same floats, added in different orders",
            Self::Permuted => "both have the same values, in places that atomics chose",
            Self::OtherWinner => "threads compete to set this, and another of them won",
            Self::Interleaved => "both have the same text, from threads that ran in another order",
            Self::DeviceValue => "this is computed from a clock, or from where and with whom a thread runs",
            Self::Address => "this is an address that the device chooses",
            Self::OtherFusing => "fusing other products into sums gives exactly the other result",
            Self::NanBits => "both are NaNs that an instruction made, and PTX leaves their other bits open",
            Self::Inherited => "this follows from a difference in an earlier launch",
        })
    }
}
