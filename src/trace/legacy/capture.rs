//! One `params.configN`: the kernel's name, its shape, and a line for each param.

use crate::trace::{Dim3, TraceError, check_shape};

/// CUDA had room for 4096 bytes of them in GPGPU-Sim's day.
const MAX_PARAMS: usize = 4096;

#[derive(Clone)]
pub struct Capture {
    pub kernel: String,
    pub grid: Dim3,
    pub block: Dim3,
    pub params: Vec<CapturedParam>,
}

#[derive(Clone)]
pub struct CapturedParam {
    pub is_pointer: bool,
    /// The param itself, or for a pointer the memory from there to the end of its allocation.
    pub bytes: Vec<u8>,
}

impl Capture {
    pub fn parse(name: &str, text: &str) -> Result<Self, TraceError> {
        let at = |line: usize| move |cause: String| TraceError::file(format!("{name}:{line}"), cause);
        let mut lines = text.lines().map(str::trim);
        let kernel =
            lines.next().filter(|line| !line.is_empty()).ok_or("expected the kernel's name".into()).map_err(at(1))?;
        let (grid, block) = shape(lines.next().unwrap_or_default()).map_err(at(2))?;
        let params =
            (3..).zip(lines).filter(|(_, line)| !line.is_empty()).map(|(number, line)| param(line).map_err(at(number)));
        let params: Vec<_> = params.take(MAX_PARAMS + 1).collect::<Result<_, _>>()?;
        if params.len() > MAX_PARAMS {
            return Err(TraceError::file(name, format!("it has more than {MAX_PARAMS} params")));
        }
        Ok(Self { kernel: kernel.into(), grid, block, params })
    }
}

fn shape(line: &str) -> Result<(Dim3, Dim3), String> {
    let (grid, block) =
        line.split_once(char::is_whitespace).ok_or("expected the grid and the block, as `X,Y,Z X,Y,Z`")?;
    let (grid, block) = (Dim3::parse(grid, 1)?, Dim3::parse(block, 1)?);
    check_shape(grid, block, None).map(|()| (grid, block))
}

fn param(line: &str) -> Result<CapturedParam, String> {
    let [size, bytes, _offset] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
        return Err("expected `[*]SIZE : BYTES : OFFSET`".into());
    };
    let byte = |word: &str| word.parse::<u8>().map_err(|_| format!("`{word:.20}` is not a byte"));
    let bytes: Vec<u8> = bytes.split_whitespace().map(byte).collect::<Result<_, _>>()?;
    if size.trim_start_matches('*').trim().parse() != Ok(bytes.len()) {
        return Err(format!("its size is `{:.20}`, but it lists {} bytes", size.trim(), bytes.len()));
    }
    Ok(CapturedParam { is_pointer: size.starts_with('*'), bytes })
}
