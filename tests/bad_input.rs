//! Traces that are wrong, odd or hostile, given to the real `wys` under a cap on memory and time.
#![cfg(unix)]

#[path = "bad_input/confinement.rs"]
mod confinement;
#[path = "bad_input/limits.rs"]
mod limits;
#[path = "bad_input/mistakes.rs"]
mod mistakes;
#[path = "bad_input/replacements.rs"]
mod replacements;
#[path = "bad_input/stopping.rs"]
mod stopping;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

const YAML: &str = "version: 1
sources: {k.cu: k.cu}
launches:
  - module: k.ptx
    kernel: _Z3addPii
    grid: [1]
    block: [4]
    alloc:
      - {name: out, size: 16, type: s32}
    before:
      - {buffer: out, file: in.bin}
    params:
      - {ptr: out}
      - {s32: 7}
    after:
      - {buffer: out, file: out.bin}
";

/// `// top` is on line 5, and `// body` on line 12.
const PTX: &str = ".version 8.0
.target sm_90
.address_size 64
.file 1 \"k.cu\"
// top
.entry _Z3addPii(.param .u64 out, .param .u32 n)
{
    .reg .b32 %r<4>; .reg .b64 %a<3>; .reg .pred %p; .reg .f64 %d;
    .loc 1 2 0
    ld.param.u64 %a0, [out]; ld.param.u32 %r1, [n]; mov.u32 %r0, %tid.x;
    mad.wide.u32 %a1, %r0, 4, %a0; ld.u32 %r2, [%a1];
// body
    add.u32 %r2, %r2, %r1; st.u32 [%a1], %r2;
}
";

const ENDLESS: &str = "mov.u32 %r3, 0; again: add.u32 %r3, %r3, 1; st.u32 [%a1], %r3; bra again;";

/// A temporary folder, with a valid trace in `t`.
struct Case(tempfile::TempDir);

struct Said {
    status: Option<i32>,
    text: String,
}

impl From<Output> for Said {
    fn from(output: Output) -> Self {
        Self { status: output.status.code(), text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap() }
    }
}

impl Said {
    #[track_caller]
    fn is(self, status: i32, wanted: &str) -> Self {
        assert!(
            self.status == Some(status) && self.text.contains(wanted),
            "not {wanted:?}: {:?} {:.2000}",
            self.status,
            self.text
        );
        self
    }
}

impl Case {
    fn new() -> Self {
        let case = Self(tempfile::tempdir().unwrap());
        fs::create_dir(case.path("t")).unwrap();
        (case.with("t/trace.yaml", YAML).with("t/k.ptx", PTX))
            .with("t/k.cu", "void add(int *out, int n) {\n    out[threadIdx.x] += n;\n}\n")
            .with("t/in.bin", bytemuck::bytes_of(&[1, 2, 3, 4]))
            .with("t/out.bin", bytemuck::bytes_of(&[8, 9, 10, 11]))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    #[track_caller]
    fn edited(self, name: &str, old: &str, new: &str) -> Self {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "{name} has no {old}");
        self.with(name, text.replace(old, new))
    }

    #[track_caller]
    fn yaml(self, old: &str, new: &str) -> Self {
        self.edited("t/trace.yaml", old, new)
    }

    fn ptx(self, top: &str, body: &str) -> Self {
        self.edited("t/k.ptx", "// top", top).edited("t/k.ptx", "// body", body)
    }

    /// A kernel in which each thread prints this.
    fn printing(self, text: &str, then: &str) -> Self {
        let top = format!(
            ".global .u8 text[] = {{{}0}}; .extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);",
            text.bytes().map(|byte| format!("{byte}, ")).collect::<String>()
        );
        self.ptx(&top, &format!("cvta.global.u64 %a2, text; print: call (%r3), vprintf, (%a2, %a0); {then}"))
    }

    /// `wys` with arguments as a shell takes them, after `setup`, in 2 GiB of address space and a minute of CPU time.
    fn command(&self, setup: &str, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        let script = format!("ulimit -v 2097152 2>/dev/null; ulimit -t 60; {setup}\nexec \"$0\" {arguments}");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_wys")]).current_dir(&self.0).env("RAYON_NUM_THREADS", "2");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn wys(&self, arguments: &str) -> Said {
        self.command("", arguments).output().unwrap().into()
    }

    /// Each command that runs the trace must refuse it in these words.
    #[track_caller]
    fn is_refused(&self, message: &str) {
        for arguments in ["run t --out results", "check t", "debug t -e continue"] {
            self.wys(arguments).is(2, message);
        }
    }
}

/// So many zeros in a few bytes, in a frame that does not say how many.
fn zstd_of_zeros(mebibytes: usize) -> Vec<u8> {
    let block = |is_last: bool| (128 << 10 << 3 | 2 | u32::from(is_last)).to_le_bytes();
    let blocks = (1..=8 * mebibytes).flat_map(|number| block(number == 8 * mebibytes));
    [0x28, 0xb5, 0x2f, 0xfd, 0, 0x58].into_iter().chain(blocks).collect()
}

#[test]
fn an_option_that_could_have_no_effect_is_refused() {
    let case = Case::new();
    case.wys("run t --profile --expect out=t/out.npy").is(2, "cannot be used with");
    case.wys("check t --devices 2").is(2, "not for a trace");
    case.wys("run t --rtol nan").is(2, "it must be 0 or more");
    case.wys("run t --atol=-1").is(2, "it must be 0 or more");
}
