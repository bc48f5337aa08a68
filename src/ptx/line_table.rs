//! From `.loc` directives to source places, with the frames of inlined calls.

use rustc_hash::FxHashMap;

use super::{Loc, Module, Place, demangle};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocationId(u32);

#[derive(Debug)]
struct Location {
    place: Place,
    function_name: Option<(String, i64)>,
    caller: Option<LocationId>,
}

/// One level of the source-level call stack at an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFrame {
    pub place: Place,
    /// The name of an inlined function; `None` in the PTX function itself.
    pub inlined: Option<String>,
}

#[derive(Debug, Default)]
pub struct LineTable {
    locations: Vec<Location>,
    /// `inlined_at` gives only a place, and means the latest `.loc` with that place.
    latest: FxHashMap<Place, LocationId>,
}

impl LineTable {
    pub fn add(&mut self, loc: &Loc) -> LocationId {
        let caller = loc.inlined_at.map(|place| match self.latest.get(&place) {
            Some(&known) => known,
            None => self.add(&Loc { place, function_name: None, inlined_at: None }),
        });
        let id = LocationId(self.locations.len() as u32);
        let function_name = loc.function_name.map(|(label, offset)| (label.into(), offset));
        self.locations.push(Location { place: loc.place, function_name, caller });
        self.latest.insert(loc.place, id);
        id
    }

    /// The place itself, then each call that it was inlined at.
    pub fn places(&self, id: LocationId) -> impl Iterator<Item = Place> {
        self.chain(id).map(|location| location.place)
    }

    /// As [`Self::places`], with the names of the inlined functions.
    pub fn frames(&self, id: LocationId, module: &Module) -> Vec<SourceFrame> {
        let name = |(label, offset): &(String, i64)| module.debug_string(label, *offset).map(|name| demangle(&name));
        self.chain(id)
            .map(|location| SourceFrame {
                place: location.place,
                inlined: location
                    .caller
                    .map(|_| location.function_name.as_ref().and_then(name).unwrap_or_else(|| "(inlined)".into())),
            })
            .collect()
    }

    fn chain(&self, id: LocationId) -> impl Iterator<Item = &Location> {
        let get = |id: LocationId| &self.locations[id.0 as usize];
        std::iter::successors(Some(get(id)), move |location| location.caller.map(get))
    }
}
