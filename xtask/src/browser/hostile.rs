//! Text that would run as a script if a page failed to escape it.

pub(super) const HOSTILE: &str = "</template></script><img src=x onerror=\"document.title='run'\">";
