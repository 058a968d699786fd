//! What the blocking helpers run their futures on.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle};

/// One runtime on a thread of its own, shared by every test in the process.
pub(crate) static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("start a runtime");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});
