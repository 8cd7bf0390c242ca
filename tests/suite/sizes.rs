//! Sizes as the examples read them.

#[path = "../../examples/common/size.rs"]
mod size;

use size::parse_size;

#[test]
fn each_way_to_write_a_size_gives_it_exactly() {
    for text in ["1000000", "1_000_000", "1,000,000", "1e6", "1E+6", "1M", "1m", "1000k", "0.001G", "1.0e6", " 1M "] {
        assert_eq!(parse_size(text), Ok(1_000_000), "{text}");
    }
    for (text, size) in
        [("0", 0), ("0e99", 0), ("2.5k", 2500), ("9007199254740993", (1 << 53) + 1), ("3T", 3_000_000_000_000)]
    {
        assert_eq!(parse_size(text), Ok(size), "{text}");
    }
    assert_eq!(parse_size(&usize::MAX.to_string()), Ok(usize::MAX));
}

#[test]
fn what_is_not_clearly_a_size_is_refused() {
    let texts = "|-1|+|M|e6|1e|1e-3|1.5|1.000|1,5M|1,00|,100|1__0|1.2345k|1MM|1e3k|0x10|1 000|NaN|inf|１|1é|.5M|1.M";
    for text in texts.split('|') {
        assert!(parse_size(text).unwrap_err().contains("such as"), "{text}");
    }
    for text in ["18446744073709551616", "1e20", "99999999T", "1e99999999999999999999", "1e9999999999"] {
        assert!(parse_size(text).unwrap_err().contains("too large"), "{text}");
    }
}
