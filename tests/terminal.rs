//! The real `wys-tui` binary, through a pseudo-terminal.

use std::io::{Read, Write};
use std::num::NonZero;
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

fn cells(count: u16) -> NonZero<u16> {
    NonZero::new(count).unwrap()
}

struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    screen: vt100::Parser,
}

impl Terminal {
    fn open(arguments: &str, home: &Path, variables: &[(&str, &str)]) -> Self {
        let pty = native_pty_system().openpty(PtySize { rows: 30, cols: 100, ..Default::default() }).unwrap();
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_wys-tui"));
        command.args(arguments.split(' '));
        command.cwd(env!("CARGO_MANIFEST_DIR"));
        command.env_remove("NO_COLOR");
        ["XDG_STATE_HOME", "XDG_CONFIG_HOME"].iter().for_each(|name| command.env(name, home));
        variables.iter().for_each(|(name, value)| command.env(name, value));
        let (child, mut reader) = (pty.slave.spawn_command(command).unwrap(), pty.master.try_clone_reader().unwrap());
        let (sender, output) = channel();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut bytes) {
                let _ = sender.send(bytes[..length].to_vec());
            }
        });
        let keyboard = pty.master.take_writer().unwrap();
        Self { child, master: pty.master, keyboard, output, screen: vt100::Parser::new(cells(30), cells(100), 0) }
    }

    #[track_caller]
    fn wait_until(&mut self, holds: impl Fn(&vt100::Screen) -> bool) {
        while !holds(self.screen.screen()) {
            let bytes = self.output.recv_timeout(Duration::from_secs(60));
            self.screen.process(
                &bytes.unwrap_or_else(|_| panic!("the screen stays as:\n{}", self.screen.screen().contents())),
            );
        }
    }

    #[track_caller]
    fn press(&mut self, keys: &str, wanted: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.wait_until(|screen| screen.contents().contains(wanted));
    }

    /// Waits for the program to end well, with the terminal as it was.
    fn expect_clean_exit(mut self) {
        self.wait_until(|screen| !screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(self.screen.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

#[test]
fn a_session_from_start_to_quit_and_its_breakpoints_in_the_next() {
    let home = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::open("sample-traces/fill", home.path(), &[]);
    terminal.press("", "at 0:0:0:0");
    terminal.press("sss", "at 0:0:0:3");
    terminal.press("S", "at 0:0:0:2");
    terminal.press(":break 42 if %r1 == 70\rc", "Breakpoint 1 at fill.ptx:42 if");
    terminal.press("", "address out+280");
    terminal.screen.screen_mut().set_size(cells(24), cells(80));
    terminal.master.resize(PtySize { rows: 24, cols: 80, ..Default::default() }).unwrap();
    terminal.wait_until(|screen| screen.contents_between(23, 0, 23, 80).contains("q quit"));
    terminal.press("q", "");
    terminal.expect_clean_exit();

    let mut terminal = Terminal::open("sample-traces/fill/trace.yaml", home.path(), &[]);
    terminal.press("", "Breakpoints kept from the last run: 1");
    terminal.press("c", "address out+280");
}

#[test]
fn escape_interrupts_a_long_run_and_sigterm_restores_the_terminal() {
    let home = tempfile::tempdir().unwrap();
    let mut terminal =
        Terminal::open("sample-traces/fill/fill.ptx --grid 2000000000 --param s32[1] --param 0", home.path(), &[]);
    terminal.press("", "at 0:0:0:0");
    terminal.press("c", "Esc interrupts");
    terminal.press("\x1b", "Interrupted.");
    terminal.press("c", "Esc interrupts");
    let pid = terminal.child.process_id().unwrap().to_string();
    assert!(std::process::Command::new("sh").args(["-c", "kill -TERM $0", &pid]).status().unwrap().success());
    terminal.expect_clean_exit();
}

#[test]
fn no_color_and_the_users_keys_are_heeded() {
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join("wys")).unwrap();
    std::fs::write(home.path().join("wys/keys.yaml"), "y: step 5\n").unwrap();
    let mut terminal = Terminal::open("sample-traces/fill", home.path(), &[("NO_COLOR", "1")]);
    terminal.press("", "at 0:0:0:0");
    terminal.press("y", "at 0:0:0:5");
    let places = (0..30).flat_map(|row| (0..100).map(move |column| (row, column)));
    let mut cells = places.map(|(row, column)| terminal.screen.screen().cell(row, column).unwrap());
    assert!(cells.all(|cell| (cell.fgcolor(), cell.bgcolor()) == (vt100::Color::Default, vt100::Color::Default)));
}

#[test]
fn without_a_terminal_it_points_to_wys_debug() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_wys-tui")).arg("sample-traces/fill").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("`wys debug`") && output.status.code() == Some(2));
}
