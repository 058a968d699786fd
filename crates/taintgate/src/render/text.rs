//! Text for a terminal.

use std::io::Write;

use tabwriter::TabWriter;
use taintgate_model::text::{joined, printable};

/// Text for a terminal, in which nothing can act as a control character.
#[derive(Default)]
pub(super) struct Text(pub(super) String);

impl Text {
    pub(super) fn line(&mut self, indent: usize, line: impl AsRef<str>) {
        self.0.extend(std::iter::repeat_n("  ", indent));
        self.0.extend([&printable(line.as_ref()), "\n"]);
    }

    /// Starts a paragraph.
    pub(super) fn heading(&mut self, heading: impl AsRef<str>) {
        self.0.push('\n');
        self.line(0, heading);
    }

    /// Ends a list of `count` of which at most `shown` were.
    pub(super) fn more(&mut self, count: usize, shown: usize) {
        if let Some(rest @ 1..) = count.checked_sub(shown) {
            self.line(0, format!("and {rest} more; see -o json"));
        }
    }

    /// Says what the answer rests on without having checked it.
    pub(super) fn unchecked(&mut self, reasons: &[impl AsRef<str>]) {
        if !reasons.is_empty() {
            self.heading("Not checked:");
        }
        reasons.iter().for_each(|reason| self.line(1, reason));
    }

    /// Columns as kubectl sets them, after a blank line.
    pub(super) fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let mut table = TabWriter::new(Vec::new()).padding(3);
        for row in [header.map(String::from)].into_iter().chain(rows) {
            // Writing to a Vec cannot fail.
            let _ = writeln!(
                table,
                "{}",
                joined(row.iter().map(|cell| printable(cell)), "\t")
            );
        }
        self.0.push('\n');
        for line in String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).lines() {
            self.0.extend([line.trim_end(), "\n"]);
        }
    }
}
