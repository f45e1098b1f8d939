//! How repeated figures are reported.

#[derive(Clone, Copy)]
pub struct Spread {
    pub median: f64,
    lowest: f64,
    pub highest: f64,
}

impl Spread {
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let (lowest, highest) = (*values.first()?, *values.last()?);
        Some(Self { median: values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]), lowest, highest })
    }
}

impl std::fmt::Display for Spread {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let decimals = f.precision().unwrap_or(0);
        write!(f, "{:.decimals$} ({:.decimals$} to {:.decimals$})", self.median, self.lowest, self.highest)
    }
}
