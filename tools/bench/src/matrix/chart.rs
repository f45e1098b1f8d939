//! The ratios as an SVG bar chart. It has no background, and its colours read on white and on black.

use super::outcome::Outcome;

const WIDTH: usize = 820;
const ROW: usize = 19;
const TOP: usize = 34;
/// Where the cells' names end.
const NAMES: usize = 220;
const LONGEST_BAR: f64 = 240.0;
const GREY: &str = "#768390";

struct Panel {
    title: &'static str,
    ratio: fn(&Outcome) -> Option<f64>,
    left: usize,
    colour: &'static str,
}

const PANELS: [Panel; 2] = [
    Panel { title: "Rate, times MirrorMaker 2's", ratio: Outcome::rate_ratio, left: 230, colour: "#3987e5" },
    Panel {
        title: "Records per CPU second, times MirrorMaker 2's",
        ratio: Outcome::cpu_ratio,
        left: 525,
        colour: "#1f9e6e",
    },
];

pub fn svg(outcomes: &[Outcome]) -> String {
    let compared: Vec<_> = outcomes.iter().filter(|outcome| outcome.cell.is_compared()).collect();
    let bottom = TOP + compared.len() * ROW;
    let height = bottom + 22;
    let mut lines = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}">"#),
        "<title>twinlog beside MirrorMaker 2</title>".into(),
        format!(r#"<g font-family="sans-serif" font-size="12" fill="{GREY}">"#),
    ];
    let tops = || (TOP..).step_by(ROW).zip(&compared);
    for (top, outcome) in tops() {
        lines.push(format!(r#"<text x="{NAMES}" y="{}" text-anchor="end">{}</text>"#, top + 11, outcome.cell.name()));
    }
    for Panel { title, ratio, left, colour } in PANELS {
        let unit = LONGEST_BAR / compared.iter().filter_map(|outcome| ratio(outcome)).fold(1.0, f64::max);
        lines.push(format!(r#"<text x="{left}" y="18">{title}</text>"#));
        for (top, ratio) in tops().filter_map(|(top, outcome)| Some((top, ratio(outcome)?))) {
            let (length, label) = (ratio * unit, left as f64 + ratio.max(1.0) * unit + 5.0);
            lines.push(format!(r#"<rect x="{left}" y="{top}" width="{length:.0}" height="13" fill="{colour}"/>"#));
            lines.push(format!(r#"<text x="{label:.0}" y="{}">{ratio:.1}</text>"#, top + 11));
        }
        let par = left as f64 + unit;
        lines.push(format!(r#"<path d="M{par:.0} {}V{bottom}" stroke="{GREY}" stroke-dasharray="3 2"/>"#, TOP - 5));
        lines.push(format!(r#"<text x="{:.0}" y="{}">1: MirrorMaker 2</text>"#, par - 3.0, bottom + 14));
    }
    lines.join("\n") + "\n</g>\n</svg>\n"
}
