fn main() -> std::process::ExitCode {
    kubectl_ceremony::main()
}
