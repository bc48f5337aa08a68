//! Small changes to an input that keep most of its form, so that it gets past the first checks.

use fastrand::Rng;

/// Where sizes, shifts and indices go wrong.
const NUMBERS: &str = "0 1 2 3 4 5 7 8 15 16 17 31 32 33 63 64 65 127 128 129 255 256 257 1023 1024 4096 32767 65535 65536 \
    524288 16777216 2147483647 2147483648 4294967292 4294967295 4294967296 9223372036854775807 9223372036854775808 \
    18446744073709551615 -1 -4 -129 -2147483648 -9223372036854775808 0f7FC00000 0dFFF0000000000000 1e308 0.5";
const PUNCTUATION: &str = "{ } ( ) [ ] [] , ; : ! - + | @ <4> _ . * & ? /* // \" ' % é \u{1b} \t";

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$%".contains(&byte)
}

/// Words, each with the dot before it, and single other bytes.
fn tokens(text: &[u8]) -> Vec<&[u8]> {
    text.chunk_by(|&a, &b| (is_word(a) || a == b'.') && is_word(b)).collect()
}

fn pick<'a>(random: &mut Rng, words: &'a str) -> &'a [u8] {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap_or_default().as_bytes()
}

/// Changes a token or a line, perhaps to one of `donor`'s.
pub fn text(random: &mut Rng, input: &[u8], donor: &[u8]) -> Vec<u8> {
    let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n').collect::<Vec<_>>();
    let by_lines = random.u8(..4) == 0;
    let other = if random.bool() { input } else { donor };
    let (mut parts, others) = if by_lines { (lines(input), lines(other)) } else { (tokens(input), tokens(other)) };
    if parts.is_empty() || others.is_empty() {
        return donor.into();
    }
    // Blanks and punctuation are most of the tokens, and changing one seldom gives more than a syntax error.
    let places: Vec<_> = (0..8).map(|_| random.usize(..parts.len())).collect();
    let at =
        places.iter().copied().find(|&at| parts[at].last().is_some_and(|&byte| is_word(byte))).unwrap_or(places[0]);
    let class = |part: &[u8]| {
        if part[0].is_ascii_digit() {
            b'0'
        } else if part[0].is_ascii_alphabetic() {
            b'a'
        } else {
            part[0]
        }
    };
    let alike =
        (0..32).map(|_| others[random.usize(..others.len())]).find(|&new| by_lines || class(new) == class(parts[at]));
    let alike = alike.unwrap_or(others[0]);
    match random.u8(..16) {
        0 => drop(parts.remove(places[0])),
        1 => drop(parts.remove(at)),
        2 => parts.insert(places[0], pick(random, PUNCTUATION)),
        3 | 4 => parts.insert(at, alike),
        5 | 6 if by_lines => parts.swap(places[0], places[1]),
        5 => parts[at] = pick(random, NUMBERS),
        6..12 if class(parts[at]) == b'0' => parts[at] = pick(random, NUMBERS),
        _ => parts[at] = alike,
    }
    parts.concat()
}

/// Changes a few bytes in place, or cuts the end off.
pub fn binary(random: &mut Rng, input: &[u8], donor: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    let Some(at) = random.choice(0..bytes.len()) else { return donor.into() };
    let new = match random.u8(..32) {
        0 => return bytes[..at].into(),
        1..8 => vec![bytes[at] ^ 1 << random.u8(..8)],
        8..16 => vec![random.u8(..)],
        16..20 => vec![bytes[at].wrapping_add_signed(random.i8(-8..=8))],
        20..26 => vec![[0, 0x7f, 0x80, 0xff][random.usize(..4)]; 1 << random.u8(..4)],
        _ => donor.iter().skip(random.usize(..=donor.len())).take(random.usize(1..16)).copied().collect(),
    };
    bytes[at..].iter_mut().zip(new).for_each(|(byte, new)| *byte = new);
    bytes
}
