//! The `pinna` program. Its code is the library's `app` module.

fn main() -> std::process::ExitCode {
    pinna::__main()
}
