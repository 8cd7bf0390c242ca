//! Sizes as people type them.

/// Reads `1000000`, `1_000_000`, `1,000,000`, `1e6`, `1M`, `2.5k` and the like, exactly. k, M, G and T are powers of 1000.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let malformed =
        || "expected a whole number that is not negative, such as 1000000, 1_000_000, 1e6 or 1M".to_string();
    let too_large = || format!("too large: the most is {}", usize::MAX);
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());

    let text = text.trim();
    let suffix = ["kK", "mM", "gG", "tT"].iter().position(|letters| text.ends_with(|last| letters.contains(last)));
    let (number, exponent) = match (suffix, text.split_once(['e', 'E'])) {
        (Some(index), _) => (&text[..text.len() - 1], 3 * (index + 1)),
        (None, Some((number, exponent))) => {
            let exponent = Some(exponent.strip_prefix('+').unwrap_or(exponent)).filter(|digits| is_digits(digits));
            (number, exponent.ok_or_else(malformed)?.parse().map_err(|_| too_large())?)
        }
        (None, None) => (text, 0),
    };

    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    // A comma or a point that could be the other one, as in `1,5M` or `1.000`, is refused rather than guessed at.
    let ambiguous = whole.split(',').skip(1).any(|group| group.len() != 3) || (exponent == 0 && number.contains('.'));
    if ambiguous || !whole.split([',', '_']).all(is_digits) || !is_digits(fraction) {
        return Err(malformed());
    }
    let fraction = fraction.trim_end_matches('0');
    let zeros = exponent.checked_sub(fraction.len()).ok_or_else(malformed)?;
    let digits: usize = (whole.replace([',', '_'], "") + fraction).parse().map_err(|_| too_large())?;
    (0..zeros.min(40)).try_fold(digits, |size, _| size.checked_mul(10)).ok_or_else(too_large)
}
