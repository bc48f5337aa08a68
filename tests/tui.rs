//! Snapshots of the real app's screen, driven by keys.

use std::path::Path;
use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use insta::assert_snapshot;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use wys::debugger::{Debugger, Settings};
use wys::trace::{BareLaunch, Dim3, Draft, Expectation, Tolerance, Trace};
use wys::tui::{App, Arrangement, Keys, Theme};

#[path = "tui/panes.rs"]
mod panes;

struct Screen {
    app: App,
    terminal: Terminal<TestBackend>,
}

impl Screen {
    fn new(trace: Trace, width: u16, height: u16) -> Self {
        Self::with(trace, Settings::default(), width, height)
    }

    fn with(trace: Trace, settings: Settings, width: u16, height: u16) -> Self {
        let debugger = Debugger::new(Arc::new(trace), None, settings, Default::default()).unwrap();
        let app = App::new(debugger, Theme::load("dark").unwrap(), Keys::default());
        let mut screen = Self { app, terminal: Terminal::new(TestBackend::new(width, height)).unwrap() };
        screen.send(Event::FocusGained);
        screen
    }

    fn sample(name: &str, width: u16, height: u16) -> Self {
        Self::new(Trace::open(&Path::new("sample-traces").join(name)).unwrap(), width, height)
    }

    /// A sample, with what one of its buffers should hold.
    fn expecting(name: &str, argument: &str, relative: f64, width: u16, height: u16) -> Self {
        let trace = Trace::open(&Path::new("sample-traces").join(name)).unwrap();
        let tolerance = Tolerance { relative, absolute: relative, ulps: 0 };
        let expectations = vec![Expectation::new(&trace, argument, tolerance).unwrap()];
        Self::with(trace, Settings { expectations, ..Settings::default() }, width, height)
    }

    fn source_first(mut self) -> Self {
        self.app.arrange(Arrangement::SourceFirst);
        self.send(Event::FocusGained);
        self
    }

    #[track_caller]
    fn lacks(self, unwanted: &str) -> Self {
        assert!(!self.text().contains(unwanted), "`{unwanted}` is in:\n{}", self.text());
        self
    }

    fn send(&mut self, event: Event) {
        if let Some(job) = self.app.handle(&event) {
            self.app.perform(&job);
        }
        self.terminal.draw(|frame| self.app.draw(frame)).unwrap();
    }

    fn keys(mut self, keys: &str) -> Self {
        for key in keys.chars() {
            let special = [('\n', KeyCode::Enter), ('\t', KeyCode::Tab), ('\x1b', KeyCode::Esc), ('↑', KeyCode::Up)];
            self.send(Event::Key(
                special.into_iter().find(|&(c, _)| c == key).map_or(KeyCode::Char(key), |(_, code)| code).into(),
            ));
        }
        self
    }

    fn click(mut self, column: u16, row: u16) -> Self {
        self.send(Event::Mouse(MouseEvent {
            kind: MouseEventKind::Down(MouseButton::Left),
            column,
            row,
            modifiers: KeyModifiers::NONE,
        }));
        self
    }

    fn text(&self) -> String {
        let buffer = self.terminal.backend().buffer();
        let row = |cells: &[ratatui::buffer::Cell]| {
            cells.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned() + "\n"
        };
        buffer.content.chunks(buffer.area.width.into()).map(row).collect()
    }

    #[track_caller]
    fn shows(self, wanted: &str) -> Self {
        assert!(self.text().contains(wanted), "no `{wanted}` in:\n{}", self.text());
        self
    }
}

#[test]
fn the_first_screen() {
    assert_snapshot!(Screen::sample("pipeline", 120, 32).text());
}

#[test]
fn stepping_and_a_breakpoint_on_a_small_screen() {
    assert_snapshot!(Screen::sample("fill", 80, 24).keys("t5\nnnjjjjjjjjbc").text());
}

#[test]
fn without_a_source_the_ptx_takes_the_room() {
    assert_snapshot!(Screen::sample("fill-32", 80, 24).keys("sss").text());
}

fn overrun() -> Screen {
    let params = ["out=s32[10]", "12"].map(String::from).into();
    let launch = BareLaunch { kernel: None, grid: Dim3::ONE, block: Dim3([32, 1, 1]), shared: 0, params };
    Screen::new(Draft::new(Path::new("sample-traces/fill/fill.ptx"), &launch).unwrap().open().unwrap(), 100, 30)
}

#[test]
fn a_fault() {
    assert_snapshot!(overrun().keys("c").text());
}

#[test]
fn a_finding_leads_to_its_thread_and_instruction() {
    overrun().keys("K").shows("1 launch: 1 finding.").keys("\n").shows("thread (10,0,0) of (32,1,1)").shows("6▶");
}

#[test]
fn a_trail_of_origins() {
    assert_snapshot!(Screen::sample("softmax-bug", 120, 32).keys("c:origin probs[597]\noo1oo").text());
}

#[test]
fn lanes_and_warps() {
    let screen = Screen::sample("reduce", 120, 36).keys("t70\nr]");
    assert_snapshot!("lanes", screen.text());
    assert_snapshot!("warps", screen.keys("]").text());
}

#[test]
fn locals_and_the_stack() {
    assert_snapshot!(Screen::sample("debug-build", 120, 36).keys(":break fractions.cu:24\nc\t\t\t\t]").text());
}

#[test]
fn a_matrix_as_a_heat_map() {
    assert_snapshot!(Screen::sample("matmul", 80, 30).keys("c:view c\n:columns 20\nVVz").text());
}

#[test]
fn the_help_screen() {
    assert_snapshot!(Screen::sample("fill", 100, 140).keys("?").text());
}

#[test]
fn the_manual_shows_a_real_screen() {
    let screen = Screen::sample("softmax-bug", 100, 26).keys("x");
    assert!(std::fs::read_to_string("docs/screen.md").unwrap().contains(&screen.text()), "{}", screen.text());
}

#[test]
fn g_stops_at_the_next_launch_and_says_what_ran() {
    Screen::sample("pipeline", 120, 32)
        .keys("g")
        .shows("Launch 0 ran on the")
        .shows(" launch 1  mark_peaks")
        .keys("gg")
        .shows("peaks; the highest is");
}

#[test]
fn the_prompt_completes_and_remembers() {
    let screen = Screen::sample("softmax-bug", 100, 30).keys(":pri\trow_\t").shows("row_max  row_sum").keys("m\t[1]\n");
    screen.shows("row_max[1] = 0.0").keys(":↑").shows(":print row_max[1]");
}

#[test]
fn search_and_the_mouse_move_the_cursor() {
    let screen = Screen::sample("matmul", 100, 30).keys("/bar.sync\nu").shows("wait at barrier 0");
    screen
        .keys("/no such text\n")
        .shows("is not in the PTX")
        .click(1, 5)
        .shows("Breakpoint 1 at")
        .click(1, 5)
        .shows("Breakpoints deleted: 1.");
}

#[test]
fn a_cell_is_edited_and_watched_from_its_pane() {
    let screen = Screen::sample("fill", 100, 30).keys(":view out\nllle77\n").shows("out[3] = 77").shows("edited");
    screen.keys("wc").shows("has written out[3] = 3").shows("thread (3,0,0)");
}

#[test]
fn escape_sequences_in_a_trace_stay_text() {
    let (directory, escapes) = (tempfile::tempdir().unwrap(), "\u{1b}[2J\u{9b}\u{7}\u{202e}");
    let read = |name| std::fs::read_to_string(Path::new("sample-traces/fill").join(name)).unwrap();
    let ptx = read("fill.ptx").replace(';', &format!("; // {escapes}")).replace("fill.cu", &format!("{escapes}.cu"));
    let (path, name) = (directory.path().join(format!("{escapes}.ptx")), format!("{escapes}=s32[10]"));
    std::fs::write(&path, ptx).unwrap();
    std::fs::write(path.with_extension("cu"), read("fill.cu").replace('\n', &format!("\t{escapes}\n"))).unwrap();
    let launch = BareLaunch {
        kernel: None,
        grid: Dim3::ONE,
        block: Dim3([32, 1, 1]),
        shared: 0,
        params: vec![name, "12".into()],
    };
    let mut screen = Screen::new(Draft::new(&path, &launch).unwrap().open().unwrap(), 160, 40).shows("\\u{1b}[2J");
    for key in "cK\n\t]\t]\t]\t]]\t]]]:info buffers\n:print \t".chars() {
        screen = screen.keys(&key.to_string());
        assert!(!screen.text().contains(wys::trace::is_unprintable), "{:?}", screen.text());
    }
}

#[test]
fn no_key_panics_at_any_size() {
    let keys: Vec<char> =
        "sSnNiIfFcCuUrRxXgbwoOme!KptTL<>{}()*[]jkhl.z;,vVaA-+?yYPZWH\t\t\t\n\x1b\x1b12".chars().collect();
    for (seed, (width, height)) in (0..).zip([(80, 24), (40, 12), (41, 60), (200, 13), (3, 2), (150, 40), (60, 14)]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut screen =
            Screen::sample(["pipeline", "debug-build", "fill-32", "triton-linear"][seed as usize % 4], width, height);
        for _ in 0..300 {
            screen = screen
                .keys(&random.choice(&keys).unwrap().to_string())
                .click(random.u16(..width), random.u16(..height));
        }
        screen.terminal.backend_mut().resize(80, 24);
        screen.keys("\x1b\x1b").shows("q quit");
    }
}

/// A trace whose one launch with PTX has a source that lies elsewhere, and is followed by a launch without PTX.
fn partly_opaque(directory: &Path) -> Trace {
    let ptx =
        ".version 8.0 .target sm_90 .address_size 64\n.file 1 \"/elsewhere/k.cu\"\n.entry k() {\n.loc 1 3 1\nret; }";
    let yaml = "{version: 1, launches: [{module: k.ptx, kernel: k, grid: [1], block: [1], after: []},
        {kernel: gemm, no_ptx: machine code, grid: [1], block: [1], after: []}]}";
    std::fs::write(directory.join("k.ptx"), ptx).unwrap();
    std::fs::write(directory.join("trace.yaml"), yaml).unwrap();
    Trace::open(directory).unwrap()
}

#[test]
fn the_checks_are_called_clean_only_if_they_covered_everything() {
    Screen::sample("fill", 80, 24).keys("K").shows("clean");
    let directory = tempfile::tempdir().unwrap();
    let screen = Screen::new(partly_opaque(directory.path()), 80, 24).keys("K").shows("1 of 2 launches checked");
    assert!(!screen.text().contains("clean"), "{}", screen.text());
}

#[test]
fn a_source_that_is_not_shown_says_why() {
    let directory = tempfile::tempdir().unwrap();
    Screen::new(partly_opaque(directory.path()), 80, 24).shows("No source: /elsewhere/k.cu").shows("--source-dir");
}

#[test]
fn checks_that_were_interrupted_can_be_run_again() {
    let screen = overrun();
    screen.app.debugger.progress().interrupt.store(true, std::sync::atomic::Ordering::Relaxed);
    screen.keys("K").lacks("1 launch: 1 finding.").keys("K").shows("1 launch: 1 finding.");
}

#[test]
fn going_to_a_finding_says_that_it_drops_the_edits() {
    overrun().keys(":set param_0[0] = 1\nK\n").shows("The edits are dropped.");
}
