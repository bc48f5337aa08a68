fn main() -> std::process::ExitCode {
    wys::cli::main()
}
