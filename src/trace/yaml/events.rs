//! The events of the parser that serde_yaml uses and does not expose. Another parser might read the text in another way,
//! and so let through what [`super::scan`] is there to stop.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

pub enum Kind {
    Scalar(String),
    Alias(String),
    ListStart,
    MappingStart,
    End,
    Other,
}

pub struct Event {
    pub kind: Kind,
    pub anchor: Option<String>,
    pub line: usize,
}

/// Ends at the end of the text, or at its first syntax error.
pub struct Events<'a> {
    /// Boxed, since it points to itself.
    parser: Box<MaybeUninit<unsafe_libyaml::yaml_parser_t>>,
    text: PhantomData<&'a str>,
}

impl<'a> Events<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parser = Box::new_uninit();
        // SAFETY: the first call initialises the parser, and the text outlives it.
        unsafe {
            assert!(unsafe_libyaml::yaml_parser_initialize(parser.as_mut_ptr()).ok);
            unsafe_libyaml::yaml_parser_set_input_string(parser.as_mut_ptr(), text.as_ptr(), text.len() as u64);
        }
        Self { parser, text: PhantomData }
    }
}

impl Iterator for Events<'_> {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: a call that succeeds fills the event. Its type says which field of the union is set, and its strings
        // are null or valid until it is deleted, by which time they have been copied.
        unsafe {
            let raw = unsafe_libyaml::yaml_parser_parse(self.parser.as_mut_ptr(), raw.as_mut_ptr())
                .ok
                .then(|| raw.assume_init_mut())?;
            let name =
                |name: *mut u8| (!name.is_null()).then(|| CStr::from_ptr(name.cast()).to_string_lossy().into_owned());
            let (kind, anchor) = match raw.type_ {
                unsafe_libyaml::YAML_SCALAR_EVENT => {
                    let value = std::slice::from_raw_parts(raw.data.scalar.value, raw.data.scalar.length as usize);
                    (Kind::Scalar(String::from_utf8_lossy(value).into()), name(raw.data.scalar.anchor))
                }
                unsafe_libyaml::YAML_ALIAS_EVENT => {
                    (Kind::Alias(name(raw.data.alias.anchor).unwrap_or_default()), None)
                }
                unsafe_libyaml::YAML_SEQUENCE_START_EVENT => (Kind::ListStart, name(raw.data.sequence_start.anchor)),
                unsafe_libyaml::YAML_MAPPING_START_EVENT => (Kind::MappingStart, name(raw.data.mapping_start.anchor)),
                unsafe_libyaml::YAML_SEQUENCE_END_EVENT | unsafe_libyaml::YAML_MAPPING_END_EVENT => (Kind::End, None),
                unsafe_libyaml::YAML_NO_EVENT => return None,
                _ => (Kind::Other, None),
            };
            let line = raw.start_mark.line as usize + 1;
            unsafe_libyaml::yaml_event_delete(raw);
            Some(Event { kind, anchor, line })
        }
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` initialised it.
        unsafe { unsafe_libyaml::yaml_parser_delete(self.parser.as_mut_ptr()) }
    }
}
