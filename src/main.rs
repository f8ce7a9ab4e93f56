fn main() -> std::process::ExitCode {
    freshmq::main()
}
