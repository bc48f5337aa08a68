//! Valid inputs for each target, made from the files that the other tests use.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use wys::ptx::Module;
use wys::trace::document::{Alloc, Document, LaunchEntry, Param};
use wys::trace::{Dim3, read_text};

pub type Seeds = Vec<Vec<u8>>;

pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn paths(patterns: &[&str]) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
    patterns.iter().flat_map(|pattern| glob::glob(&format!("{root}/{pattern}")).unwrap().flatten()).collect()
}

pub fn module(path: &Path) -> Module {
    Module::parse("k.ptx", read_text(path).unwrap()).unwrap()
}

/// The module without its other kernels. A long list of single forms is split up, since a fault would hide the rest.
fn variants(module: &Module, kernel: &str) -> Vec<String> {
    let mut text = module.text().to_owned();
    for other in module.kernels().filter(|other| other.name != kernel).collect::<Vec<_>>().into_iter().rev() {
        text.replace_range(other.span.clone(), "");
    }
    let lines: Vec<_> =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//")).collect();
    let forms: Vec<_> = (0..lines.len()).filter(|&at| lines[at].len() > 50 && lines[at].contains("[%out+")).collect();
    if !text.contains("%odd") || forms.is_empty() {
        return vec![lines.join("\n")];
    }
    let with = |kept: &[usize]| {
        let lines = lines.iter().enumerate().filter(|(at, _)| kept.contains(at) || !forms.contains(at));
        lines.map(|(_, line)| line.replace("[%out+", "[%out+0*") + "\n").collect()
    };
    forms.chunks(8).map(with).collect()
}

/// A line with a launch in JSON, and then its PTX.
pub fn kernels() -> Seeds {
    let mut seeds = Seeds::new();
    let mut add = |module: &Module, launch: LaunchEntry| {
        let line = serde_json::to_string(&launch).unwrap();
        seeds.extend(variants(module, &launch.kernel).iter().map(|ptx| format!("//{line}\n{ptx}").into_bytes()));
    };
    for file in paths(&["tests/*/*/trace.yaml", "tests/texture/trace.yaml", "sample-traces/*/trace.yaml"]) {
        let Document { launches, .. } = serde_yaml::from_str(&read_text(&file).unwrap()).unwrap();
        let Some(name) = launches.first().map(|first| first.module.clone()) else { continue };
        let module = module(&file.with_file_name(&name));
        let alloc: Vec<_> = launches.iter().flat_map(|launch| launch.alloc.clone()).collect();
        let mut seen = std::collections::HashSet::new();
        for mut launch in
            launches.into_iter().filter(|launch| launch.module == name && seen.insert(launch.kernel.clone()))
        {
            for param in &mut launch.params {
                if let Param::Pointer { offset, .. } = param {
                    *offset = 0;
                }
            }
            (launch.alloc, launch.free, launch.before, launch.after, launch.stdout) = Default::default();
            add(&module, LaunchEntry { alloc: alloc.clone(), ..launch });
        }
    }
    for module in paths(&["tests/checks/*.good.ptx"]).iter().map(|file| module(file)) {
        for kernel in module.kernels() {
            let alloc = vec![Alloc { name: "x".into(), size: 1 << 14, ..Alloc::default() }];
            let param = |size| match size {
                8 => Param::Pointer { buffer: "x".into(), offset: 0 },
                _ => Param::Bytes(vec![0; size as usize]),
            };
            let params = kernel.params.iter().map(|declared| param(declared.size())).collect();
            let (kernel, grid, block) = (kernel.name.clone(), Dim3([2, 1, 1]), Dim3([128, 1, 1]));
            add(&module, LaunchEntry { kernel, grid, block, alloc, params, ..LaunchEntry::default() });
        }
    }
    seeds.retain(|seed| seed.len() < 16 << 10);
    seeds
}

pub fn modules() -> Seeds {
    let whole = ["tests/programs/*syntax/*.ptx", "tests/checks/debug.good.ptx", "sample-traces/*/*.ptx"];
    let mut seeds: Seeds = paths(&whole).iter().map(|file| fs::read(file).unwrap()).collect();
    seeds.extend(kernels().into_iter().filter(|seed| seed.len() < 4096).step_by(16));
    seeds
}

pub fn fatbins() -> Seeds {
    paths(&["tests/fatbins/*.fatbin", "tests/fatbins/*.cubin"]).iter().map(|file| fs::read(file).unwrap()).collect()
}

pub fn npz_files() -> Seeds {
    paths(&["tests/expect/*.npz"]).iter().map(|file| fs::read(file).unwrap()).collect()
}

pub fn safetensors_files() -> Seeds {
    paths(&["tests/expect/*.safetensors"]).iter().map(|file| fs::read(file).unwrap()).collect()
}

/// A `params.config`, a NUL, and its `ptx.config`.
pub fn captures() -> Seeds {
    let pair = |params: &PathBuf| {
        let ptx = params.with_file_name("ptx").with_extension(params.extension().unwrap());
        [fs::read(params).unwrap(), fs::read(ptx).unwrap()].join(&0)
    };
    paths(&["tests/legacy/*/data/params.config*"]).iter().map(pair).collect()
}

pub fn documents() -> Seeds {
    let plain = read_text(&path("sample-traces/pipeline/trace.yaml")).unwrap();
    let aliased = plain.replacen("block: ", "block: &block ", 1) + "  cluster: *block\n  stdout: |\n    text";
    let streamed = format!("streamed: true\n{}  end: true\n", plain.replace("\n- module", "\n  end: true\n- module"));
    [streamed.replacen("  end: true\n", "", 1), plain, aliased].map(String::into_bytes).into()
}

pub const TRITON: &str = "sample-traces/triton-linear";
pub const MARKED: &str = "modules/residual.marked.ptx.zst";
pub const STREAMS: &str = "tests/cuda/streams/recorded-on-a-gpu";

pub fn triton_documents() -> Seeds {
    let plain = read_text(&path(TRITON).join("trace.yaml")).unwrap();
    let view = "  views: [{name: w, buffer: x, offset: 400, type: f16, shape: [4, 3], strides: [-2, 17]}]\n  depth: 0\n  heap: 4096\n";
    let texture = "  textures: [{handle: 1, texels: {address: 4096, resource: mipmapped, type: u8, channels: 2, \
                   extent: [8, 4, 6], levels: 3, cubemap: true}, sampler: {filter: linear}, view: {levels: [0, 1], layers: [0, 5]}}]\n";
    let with = |fields: &str| plain.replacen("  params:", &format!("{fields}  params:"), 1);
    [with(view), with(texture), plain].map(String::into_bytes).into()
}

pub fn marked_builds() -> Seeds {
    vec![zstd::decode_all(fs::File::open(path(TRITON).join(MARKED)).unwrap()).unwrap()]
}

pub fn host_logs() -> Seeds {
    const MORE: &str = r#"{"event":{"stream":{"kind":"legacy"},"action":"begin-graph"}}
{"event":{"stream":{"kind":"legacy"},"action":{"node":{"id":1,"after":[0]}}}}
{"event":{"stream":{"kind":"legacy"},"action":{"compute":{"reads":[{"address":64,"size":4,"repeats":[[3,16]]}],"writes":[]}}}}
{"event":{"stream":{"kind":"legacy"},"action":"end-graph"}}
{"event":{"action":{"access":{"address":64,"is-write":true}}}}
{"event":{"call":"cudaFree","action":{"refused":{"error":"cudaErrorInvalidValue"}}}}
"#;
    let plain = read_text(&path(STREAMS).join("data/host.jsonl")).unwrap();
    [format!("{MORE}{plain}"), plain].map(String::into_bytes).into()
}

/// Sessions of an editor on the `debug-build` sample, with one request on each line.
pub fn requests() -> Seeds {
    let source = json!({"path": "fractions.cu"});
    let breakpoint = json!({"line": 42, "condition": "k == 1", "hitCondition": "2", "logMessage": "{total}"});
    let place = json!({"memoryReference": "0x700000000000", "offset": 8, "count": 64, "instructionCount": 9});
    let thread = json!({"threadId": 1, "startFrame": 0, "levels": 3});
    let later = [
        ("continue", thread.clone()),
        ("next", thread.clone()),
        ("stepBack", thread.clone()),
        ("stackTrace", thread),
        ("scopes", json!({"frameId": 1})),
        ("variables", json!({"variablesReference": 1, "start": 0, "count": 5})),
        ("evaluate", json!({"expression": "terms[1]", "frameId": 1, "context": "watch"})),
        ("completions", json!({"text": "print to", "column": 9})),
        ("readMemory", place.clone()),
        ("disassemble", place),
        ("dataBreakpointInfo", json!({"name": "sums[1]"})),
        ("source", json!({"sourceReference": 1})),
        ("wys/command", json!({"command": "why total.numerator", "frameId": 1})),
    ];
    let opening = [
        ("initialize", json!({"adapterID": "wys", "linesStartAt1": true})),
        ("launch", json!({"trace": "t", "stopOnEntry": true})),
        ("setBreakpoints", json!({"source": source, "breakpoints": [{"line": 23}, breakpoint]})),
        ("configurationDone", json!({})),
    ];
    let line = |(seq, (command, arguments))| {
        format!("{}\n", json!({"seq": seq, "type": "request", "command": command, "arguments": arguments}))
    };
    let session = |from: usize| (1..).zip(opening.iter().chain(&later[from..]).cloned()).map(line).collect::<String>();
    [0, 3, 7].map(|from| session(from).into_bytes()).into()
}

/// Commands for the `debug-build` sample.
pub fn commands() -> Seeds {
    const SCRIPTS: [&str; 12] = [
        "print total.numerator * 2 + terms[1].denominator % 3 - (i << 4 >> 1)",
        "print/x *(f32*)%rd2 / 0.5 >= 1e3 && !isnan(values[3]) || abs(-inf) != nan",
        "print [%rd2+4] ^ ~0x1f | 0f3F800000 == 0d3FF0000000000000 & (long)'sums'[0].numerator",
        "print/t &fractions->numerator + threadIdx.x * %tid.x - (u8)blockDim.y",
        "print *(shared f16*)%r5 + *(local s64*)0 + *(param u32*)8 + *(const bf16*)4",
        "print terms\nprint *fractions\nprint/H param_3\nprint/a sums\nprint isfinite((half)k)",
        "x/8f32 values\nx/4xw %rd2\nx/16 &terms[1]\nx/3ug total",
        "set terms[2].denominator = 7\nset %r1 = -1\nset values[0] = 2.5\nstep 9\nback 3",
        "break 120 this skip 2 if %r1 == 70\nbreak fractions.cu:15 if a > b\nbreak gcd\ncontinue\nbacktrace\nup",
        "watch terms[2].denominator if k == 2\nwatch %r3\nwatch sums[1]\nreverse-continue\ndelete 1",
        "info lanes/x total.numerator + 1\ninfo locals\ninfo registers all\nframe 1\nhelp print",
        "origin total.numerator\norigin #1\nretrace\nthread 3,0,0\nblock 0\ngoto 0:0:0:12\nuntil fractions.cu:44",
    ];
    SCRIPTS.map(Vec::from).into()
}
