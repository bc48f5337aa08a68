//! What comes with the binaries. `tools/check-install.sh` tries the ways to install them.

use std::process::Command;

fn wys(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_wys")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn both_programs_have_completions() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(wys(&["completions", shell]).contains("keep-going"));
        assert!(wys(&["completions", shell, "wys-tui"]).contains("theme"));
    }
}

#[test]
fn every_command_has_a_man_page() {
    let directory = tempfile::tempdir().unwrap();
    wys(&["man", directory.path().join("man1").to_str().unwrap()]);
    for (page, words) in
        [("wys", "Exit status"), ("wys-run", "Run launches"), ("wys-check", "timeout"), ("wys-tui", "demo")]
    {
        assert!(std::fs::read_to_string(directory.path().join(format!("man1/{page}.1"))).unwrap().contains(words));
    }
}
