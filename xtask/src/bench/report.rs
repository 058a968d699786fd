//! The figures, as a table and as a plot.

use std::fmt::Write;

use anyhow::Result;

use super::{
    rounds::{Pair, Ratio},
    spread::Spread,
    trial::{Contender, Figures, Kind},
};

pub(super) struct Row {
    pub(super) contender: Contender,
    pub(super) runs: Vec<Pair<Figures>>,
}

type Measure = fn(&Figures) -> Option<f64>;

const BACKLOG: Measure = |run| Some(run.backlog);
const ONE_NODE: Measure = |run| run.one_node;
const MEMORY: Measure = |run| run.memory;
const CPU: Measure = |run| run.cpu;

impl Row {
    fn spread(&self, measure: Measure) -> Option<Spread> {
        Spread::of(self.runs.iter().filter_map(|pair| measure(&pair.own)))
    }

    fn median(&self, measure: Measure) -> Option<String> {
        Some(figure(self.spread(measure)?.median))
    }

    fn ratio(&self, measure: Measure) -> Option<String> {
        let ratios = (self.runs.iter())
            .filter(|_| !matches!(self.contender.kind, Kind::Floor(_)))
            .filter_map(|pair| Some(measure(&pair.own)? / measure(&pair.floor)?));
        Some(Ratio::of(ratios)?.to_string())
    }
}

fn figure(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.))
}

/// In Markdown.
pub(super) fn tables(rows: &[Row]) -> Result<String> {
    Ok(format!("{}\n{}", results(rows)?, costs(rows)?))
}

fn results(rows: &[Row]) -> Result<String> {
    let mut text = String::from(
        "| | Backlog, s | × floor | One node, ms | × floor | Peak memory, MiB | Of that, code | CPU, s | Writes per release |\n\
         |---|---|---|---|---|---|---|---|---|\n",
    );
    for row in rows {
        let ranged = |measure| {
            let spread = row.spread(measure)?;
            let [median, least, most] = [spread.median, spread.least, spread.most].map(figure);
            Some(format!("{median} ({least}–{most})"))
        };
        let writes = row.spread(|run| Some(run.writes));
        let cells = [
            ranged(BACKLOG),
            row.ratio(BACKLOG),
            row.median(ONE_NODE),
            row.ratio(ONE_NODE),
            ranged(MEMORY),
            row.median(|run| run.mapped),
            row.median(CPU),
            writes.map(|writes| format!("{:.2}", writes.median)),
        ];
        let cells = cells.map(Option::unwrap_or_default).join(" | ");
        writeln!(text, "| {} | {cells} |", row.contender.name)?;
    }
    Ok(text)
}

/// Where each backlog's time went, as medians.
fn costs(rows: &[Row]) -> Result<String> {
    let mut text = String::from(
        "| | First release, s | API server's CPU, s | × floor | Own CPU, s |\n|---|---|---|---|---|\n",
    );
    for row in rows {
        let cells = [
            row.median(|run| Some(run.first)),
            row.median(|run| Some(run.backlog_cpu.0)),
            row.ratio(|run| Some(run.backlog_cpu.0)),
            row.median(|run| run.backlog_cpu.1),
        ];
        let cells = cells.map(Option::unwrap_or_default).join(" | ");
        writeln!(text, "| {} | {cells} |", row.contender.name)?;
    }
    Ok(text)
}

/// Three bar charts side by side, in SVG.
pub(super) fn plot(rows: &[Row]) -> Result<String> {
    let top = |index: usize| 36 + 26 * index;
    let height = top(rows.len()) + 6;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 {height}" font-family="sans-serif" font-size="13">
<rect width="900" height="{height}" fill="#fff"/>
"##
    );
    for (index, row) in rows.iter().enumerate() {
        let name = row
            .contender
            .name
            .replace('&', "&amp;")
            .replace('<', "&lt;");
        writeln!(
            svg,
            r#"<text x="180" y="{}" text-anchor="end">{name}</text>"#,
            top(index) + 14
        )?;
    }
    let panels = [
        (190., "Start to last release, s", BACKLOG),
        (430., "Peak memory, MiB", MEMORY),
        (670., "CPU time, s", CPU),
    ];
    for (left, title, measure) in panels {
        writeln!(
            svg,
            r#"<text x="{left}" y="22" font-weight="bold">{title}</text>"#
        )?;
        let spreads = || rows.iter().map(|row| row.spread(measure));
        let scale = 170.
            / spreads()
                .flatten()
                .fold(1e-9, |most, spread| spread.most.max(most));
        for (index, spread) in spreads().enumerate() {
            let Some(Spread {
                median,
                least,
                most,
            }) = spread
            else {
                continue;
            };
            let colour = match rows[index].contender.kind {
                Kind::Floor(_) => "#c9ced6",
                Kind::Taintgate(..) => "#2f7ed8",
                Kind::Peer(..) => "#e0a458",
            };
            let (y, width, label) = (top(index), median * scale, figure(median));
            let [from, to] = [least, most].map(|value| left + value * scale);
            writeln!(
                svg,
                r#"<rect x="{left}" y="{y}" width="{width:.1}" height="18" fill="{colour}"/>"#
            )?;
            writeln!(
                svg,
                r##"<path d="M{from:.1} {}H{to:.1}" stroke="#222"/>"##,
                y + 9
            )?;
            writeln!(
                svg,
                r#"<text x="{:.1}" y="{}">{label}</text>"#,
                to + 5.,
                y + 14
            )?;
        }
    }
    Ok(svg + "</svg>\n")
}
