//! Numbers as a reader wants them.

pub fn count(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub fn bytes(bytes: usize) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn time(nanoseconds: u64) -> String {
    scaled(nanoseconds as f64, 1000.0, &["ns", "µs", "ms", "s"])
}

/// With three significant digits.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals =
        if unit == 0 { 0 } else { usize::from(value < 100.0) + usize::from(value < 10.0) };
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_numbers_are_short() {
        assert_eq!([0, 999, 1000, 12_003_004].map(count), ["0", "999", "1,000", "12,003,004"]);
        assert_eq!([0, 1023, 1536, 40 << 20].map(bytes), ["0 B", "1023 B", "1.50 KiB", "40.0 MiB"]);
        assert_eq!([7, 123_456, 4_000_000_000_000].map(time), ["7 ns", "123 µs", "4000 s"]);
    }
}
