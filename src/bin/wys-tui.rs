fn main() -> std::process::ExitCode {
    wys::cli::tui_main()
}
