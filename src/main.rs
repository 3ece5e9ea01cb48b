fn main() -> std::process::ExitCode {
    omp::main()
}
