//! Sizes and ratios as CP writes them.

pub const PAGE_BYTES: u64 = 4096;
const PAGES_PER_MIB: u64 = 256;

/// The exact size in the largest unit that divides it: `1G`, `1536M`, `12K`.
pub fn size(pages: u64) -> String {
    let mut amount = u128::from(pages) * 4;
    for unit in ['K', 'M', 'G'] {
        if amount == 0 || amount % 1024 != 0 {
            return format!("{amount}{unit}");
        }
        amount /= 1024;
    }
    format!("{amount}T")
}

pub fn megabytes(pages: u64) -> String {
    format!("{}M", pages / PAGES_PER_MIB)
}

pub fn megabytes_up(pages: u64) -> String {
    format!("{}M", pages.div_ceil(PAGES_PER_MIB))
}

/// Reads `64M` and the like, rounding up to whole pages.
pub fn parse_size(word: &str) -> Option<u64> {
    let unit = "KMGTPE".find(word.chars().last()?)?;
    let amount = parse_digits(&word[..word.len() - 1], 10)?;
    let kibibytes = amount.checked_mul(1 << (10 * unit))?;
    Some(kibibytes.div_ceil(4))
}

/// Unlike `from_str_radix`, takes no sign.
pub fn parse_digits(word: &str, radix: u32) -> Option<u64> {
    u64::from_str_radix(word, radix)
        .ok()
        .filter(|_| !word.starts_with('+'))
}

/// Reads `5%` or `0.5%`, in thousandths.
pub fn parse_percent(word: &str) -> Option<u64> {
    let number = word.strip_suffix('%')?;
    let (whole, tenths) = number.split_once('.').unwrap_or((number, "0"));
    let whole = parse_digits(if whole.is_empty() { "0" } else { whole }, 10)?;
    let tenths = parse_digits(tenths, 10).filter(|_| tenths.len() == 1)?;
    whole.checked_mul(10)?.checked_add(tenths)
}

/// `000:03` for 3.
pub fn sexagesimal(amount: u64, width: usize) -> String {
    format!("{:0width$}:{:02}", amount / 60, amount % 60)
}

pub fn hours_minutes_seconds(seconds: u64) -> String {
    format!("{}:{:02}", sexagesimal(seconds / 60, 2), seconds % 60)
}

pub fn percent(part: u64, whole: u64) -> u64 {
    part.saturating_mul(100).checked_div(whole).unwrap_or(0)
}

pub fn on_off(on: bool) -> &'static str {
    if on { "ON" } else { "OFF" }
}
