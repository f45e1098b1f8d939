//! Names that keep tests apart on the shared clusters.

thread_local! {
    // The harness gives each test a thread. Random, since clusters can outlive a run.
    static SCOPE: String = format!("t{:08x}", fastrand::u32(..));
}

/// `name` behind a prefix that belongs to the calling test. `scoped(".*")` is a pattern for all such names.
pub fn scoped(name: &str) -> String {
    SCOPE.with(|scope| format!("{scope}-{name}"))
}
