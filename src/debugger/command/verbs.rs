//! The one table of commands, which feeds the parser, the help and completion.

use crate::debugger::error::SyntaxError;
use crate::trace::suggestion;

/// What is known about a command besides how to read it and what it does.
#[derive(Debug)]
pub struct Usage {
    /// Its full name, and then its aliases.
    pub names: &'static [&'static str],
    pub arguments: &'static str,
    pub travel: Travel,
    pub completion: Completion,
    pub help: &'static str,
}

/// What a command has to do with the present moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Travel {
    /// It reads or changes the present.
    Stays,
    /// It moves, starting from the present.
    FromHere,
    /// It goes to the same moment wherever it starts.
    Elsewhere,
    /// It chooses another thread.
    ToThread,
    Unrelated,
}

/// What a command's arguments can be completed with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    Nothing,
    /// Whatever an expression can name.
    Values,
    /// Source files, and the values of a condition.
    Locations,
    Bookmarks,
    Topics,
    Verbs,
}

macro_rules! verbs {
    ($($verb:ident: $names:expr, $arguments:literal, $travel:ident, $completion:ident, $help:literal;)*) => {
        /// The first word of a command.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Verb {
            $($verb,)*
        }

        impl Verb {
            /// In the order of the help.
            pub const ALL: &[Self] = &[$(Self::$verb,)*];

            pub fn usage(self) -> &'static Usage {
                match self {
                    $(Self::$verb => &Usage {
                        names: &$names,
                        arguments: $arguments,
                        travel: Travel::$travel,
                        completion: Completion::$completion,
                        help: $help,
                    },)*
                }
            }
        }
    };
}

verbs! {
    Step: ["step", "s", "stepi", "si"], "[N]", FromHere, Nothing,
        "Execute N instructions of this thread";
    Back: ["back", "reverse-step", "rs"], "[N]", FromHere, Nothing,
        "Undo N instructions of this thread";
    Over: ["over", "nexti", "ni"], "[N]", FromHere, Nothing,
        "As step, but a call counts as one instruction";
    Next: ["next", "n"], "[N]", FromHere, Nothing,
        "Go to the next source line, over calls";
    Into: ["into"], "[N]", FromHere, Nothing,
        "Go to the next source line, into calls";
    Finish: ["finish"], "", FromHere, Nothing,
        "Go on until this function returns, inlined or not";
    Continue: ["continue", "c"], "", FromHere, Nothing,
        "Go on to a breakpoint, a fault or the end of the trace";
    Until: ["until", "advance", "un"], "LINE | [FILE]:LINE | barrier | nan", FromHere, Locations,
        "Go on to there; for nan, to the next new NaN or infinity";
    ReverseContinue: ["reverse-continue", "rc"], "", FromHere, Nothing,
        "Continue backward; over, next, into, finish and until take reverse- too";
    Boundary: ["boundary", "g"], "", Elsewhere, Nothing,
        "Run this launch from its start on the GPU, and stop at the next";
    Goto: ["goto"], "POSITION | BOOKMARK | #N", Elsewhere, Bookmarks,
        "Go to LAUNCH:BLOCK:WARP:COUNT, or to a bookmark";
    Bookmark: ["bookmark"], "NAME", Stays, Bookmarks,
        "Give this moment a name";
    Break: ["break", "b"], "[LINE | [FILE]:LINE | FUNCTION | entry] [WHEN]", Stays, Locations,
        "Stop there. WHEN is [this] [skip N] [if EXPR]";
    BreakOnce: ["tbreak"], "[PLACE] [WHEN]", Stays, Locations,
        "As break, but stop there only once";
    Watch: ["watch", "w"], "EXPR [WHEN]", Stays, Values,
        "Stop when a register, memory or a Triton variable is written";
    Delete: ["delete", "d"], "[N]...", Stays, Nothing,
        "Remove those breakpoints and watchpoints, or all";
    Launch: ["launch", "l"], "N", Elsewhere, Nothing,
        "Start launch N from the recorded state, dropping all edits";
    Restart: ["restart"], "", Elsewhere, Nothing,
        "Start the trace again, dropping all edits and counts of hits";
    Block: ["block"], "X,Y,Z", ToThread, Nothing,
        "Focus the same thread of another block";
    Thread: ["thread", "t"], "X,Y,Z", ToThread, Nothing,
        "Focus another thread of this block";
    Isolate: ["isolate"], "[X,Y,Z | off]", ToThread, Nothing,
        "Restart the launch with only this block or its cluster";
    Print: ["print", "p"], "[/x /d /u /f /t /a /H /B] EXPR", Stays, Values,
        "Show a value: %r4, out[7], t[2, 5], t[0:4, :], a[0]@4, p->x, *(f32*)%rd2";
    Display: ["display"], "[[/FORMAT] EXPR]", Stays, Values,
        "Show a value at every stop; without one, show them all now";
    Undisplay: ["undisplay"], "[N]...", Stays, Nothing,
        "Remove those displays, or all";
    List: ["list"], "[LINE | [FILE]:LINE | FUNCTION]", Stays, Locations,
        "Show the lines around there, or around this one";
    Examine: ["x"], "[/COUNT TYPE] EXPR", Stays, Values,
        "Show memory: x/8f32 out, x/4xw %rd2, x/16 &tile[1]";
    Backtrace: ["backtrace", "bt", "where"], "", Stays, Nothing,
        "Show the calls, inlined ones too";
    Frame: ["frame", "f"], "N", FromHere, Nothing,
        "Select a frame of the backtrace";
    Up: ["up"], "", FromHere, Nothing,
        "Select the caller's frame";
    Down: ["down"], "", FromHere, Nothing,
        "Select the callee's frame";
    Why: ["why"], "[EXPR | #N]", Stays, Values,
        "Show the lines and values that a value came from";
    Origin: ["origin", "o"], "[EXPR | #N]", FromHere, Values,
        "Go to what wrote a value, or an input of this instruction";
    Retrace: ["retrace"], "", Elsewhere, Nothing,
        "Go back to where the last origin started";
    Mismatch: ["mismatch"], "", FromHere, Nothing,
        "Go to the store of the first element that is wrong";
    Diff: ["diff", "di"], "", FromHere, Nothing,
        "From this launch on, go to the instruction at which the GPU first differs";
    Reload: ["reload"], "", Elsewhere, Nothing,
        "Build or read the edited code again, and keep the breakpoints";
    Set: ["set"], "EXPR = VALUE", Stays, Values,
        "Change a register or memory, and go on from there";
    Ignore: ["ignore"], "", Stays, Nothing,
        "Let this instruction's bad accesses through";
    Export: ["export"], "[--force] TENSOR FILE.npy", Stays, Values,
        "Save a buffer, tile or slice as it is now; --force replaces the file";
    Info: ["info", "i"], "TOPIC", Stays, Topics,
        "registers [all], lanes [EXPR], warps, instruction, params, locals, buffers, launches, breakpoints, bookmarks, \
         trail, output, position";
    Help: ["help", "h"], "[COMMAND]", Unrelated, Verbs,
        "Show this";
    Quit: ["quit", "q", "exit"], "", Unrelated, Nothing,
        "Leave";
}

impl Verb {
    /// Those that go backward when their name has [`Self::REVERSE`] before it.
    pub(super) const REVERSIBLE: [Self; 5] = [Self::Over, Self::Next, Self::Into, Self::Finish, Self::Until];
    pub(super) const REVERSE: &str = "reverse-";

    pub fn name(self) -> &'static str {
        self.usage().names[0]
    }

    /// Its name and its arguments, as the help shows them.
    pub fn synopsis(self) -> String {
        format!("{} {}", self.name(), self.usage().arguments).trim_end().to_owned()
    }

    /// Every command's full name, the reversed ones included.
    pub fn names() -> impl Iterator<Item = String> {
        let reversed = Self::REVERSIBLE.map(|verb| format!("{}{}", Self::REVERSE, verb.name()));
        Self::ALL.iter().map(|verb| verb.name().to_owned()).chain(reversed)
    }

    /// The reversible verb that `reverse-NAME` stands for. The name may be cut, since no two of those start alike.
    pub(super) fn reversed(name: &str) -> Option<Self> {
        let start = name.strip_prefix(Self::REVERSE).filter(|start| !start.is_empty())?;
        Self::REVERSIBLE.into_iter().find(|verb| verb.name().starts_with(start))
    }

    /// The verb that has this name or alias, or else the only one whose name starts so.
    pub fn find(name: &str) -> Result<Self, SyntaxError> {
        let all = || Self::ALL.iter().copied();
        if let Some(verb) = Self::reversed(name).or_else(|| all().find(|verb| verb.usage().names.contains(&name))) {
            return Ok(verb);
        }
        let candidates: Vec<Self> = all().filter(|verb| verb.name().starts_with(name)).collect();
        match candidates[..] {
            [verb] => Ok(verb),
            [first, second, ..] => {
                Err(SyntaxError::AmbiguousCommand { name: name.into(), candidates: [first.name(), second.name()] })
            }
            [] => {
                let suggestion = suggestion(name, all().map(Self::name));
                Err(SyntaxError::UnknownCommand { name: name.into(), suggestion })
            }
        }
    }
}

macro_rules! topics {
    ($($topic:ident: $names:expr;)*) => {
        /// The word after `info`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Topic {
            $($topic,)*
        }

        impl Topic {
            /// Of several that start alike, the first is meant.
            pub const ALL: &[Self] = &[$(Self::$topic,)*];

            /// Its full name, and then gdb's names for it.
            fn names(self) -> &'static [&'static str] {
                match self {
                    $(Self::$topic => &$names,)*
                }
            }
        }
    };
}

topics! {
    Registers: ["registers"];
    Lanes: ["lanes"];
    Locals: ["locals"];
    Launches: ["launches"];
    Breakpoints: ["breakpoints", "watchpoints", "break"];
    Buffers: ["buffers"];
    Bookmarks: ["bookmarks"];
    Warps: ["warps", "threads", "blocks"];
    Instruction: ["instruction"];
    Params: ["params", "args"];
    Position: ["position"];
    Trail: ["trail"];
    Output: ["output"];
}

impl Topic {
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    pub(super) fn find(name: &str) -> Option<Self> {
        let all = || Self::ALL.iter().copied();
        let by_start = || all().find(|topic| !name.is_empty() && topic.name().starts_with(name));
        all().find(|topic| topic.names().contains(&name)).or_else(by_start)
    }
}
