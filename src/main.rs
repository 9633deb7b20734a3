//! The `pinna` program. Its code is the library's `app` module.

/// CUDA opens eight queues to the GPU unless this says otherwise. pinna uses one, and starts and ends 0.1 s sooner
/// without the others. The library leaves the choice to its host.
const QUEUES: &str = "CUDA_DEVICE_MAX_CONNECTIONS";

#[allow(unsafe_code)]
fn main() -> std::process::ExitCode {
    if std::env::var_os(QUEUES).is_none() {
        // SAFETY: there is no other thread yet that could read the environment.
        unsafe { std::env::set_var(QUEUES, "1") };
    }
    pinna::__main()
}
