//! Amounts such as `250m`, `1.5Gi` and `1e3`.

const DECIMAL: [(&str, i32); 10] =
    [("n", -9), ("u", -6), ("m", -3), ("", 0), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// The amount of a quantity, or `None` if the text is none. Equal amounts give equal numbers, however they are spelled.
pub(crate) fn quantity(text: &str) -> Option<f64> {
    let text = text.trim();
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let suffix = digits.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - suffix.len()];
    if let Some(position) = BINARY.iter().position(|binary| *binary == suffix) {
        return Some(number.parse::<f64>().ok()? * 1024_f64.powi(position as i32 + 1));
    }
    let named = DECIMAL.iter().find(|(name, _)| *name == suffix).map(|(_, exponent)| *exponent);
    let exponent = named.or_else(|| suffix.strip_prefix(['e', 'E'])?.parse().ok())?;
    // Multiplying would round twice, and make `100m` differ from `0.1`.
    format!("{number}e{exponent}").parse().ok()
}
