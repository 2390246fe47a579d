//! Figures, as Markdown.

pub const MIB: f64 = 1_048_576.0;

/// Returns NaN if there are no figures.
pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    match figures.len() {
        0 => f64::NAN,
        count => figures[(count - 1) / 2].midpoint(figures[count / 2]),
    }
}

pub fn extremes(figures: impl IntoIterator<Item = f64>) -> (f64, f64) {
    figures.into_iter().fold((f64::NAN, f64::NAN), |(low, high), figure| (low.min(figure), high.max(figure)))
}

/// Formats a whole number with commas between the thousands.
pub fn whole(figure: f64) -> String {
    let mut text = decimal(figure, 0);
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let length = text.len();
    (3..digits).step_by(3).for_each(|place| text.insert(length - place, ','));
    text
}

/// Formats a figure, or a dash for one that was not measured.
pub fn decimal(figure: f64, places: usize) -> String {
    if figure.is_finite() { format!("{figure:.places$}") } else { "–".into() }
}

pub fn ratio(figure: f64, base: f64) -> String {
    decimal(figure / base, 2)
}

pub fn range((low, high): (f64, f64)) -> String {
    format!("{}–{}", whole(low), whole(high))
}

/// `columns` are separated by ` | `. All but the first hold figures.
pub fn header(columns: &str) {
    println!("\n| {columns} |\n|---|{}", "--:|".repeat(columns.matches(" | ").count()));
}

pub fn row(name: &str, figures: &[String]) {
    println!("| {name} | {} |", figures.join(" | "));
}
