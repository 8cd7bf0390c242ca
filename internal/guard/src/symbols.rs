//! C++ symbols as a message shows them.

/// The last name in a C++ symbol, which is written as its length and then its letters.
pub fn plain_name(symbol: &str) -> &str {
    let last_name = |text: &'_ str| {
        let starts = (1..text.len()).filter(|&at| text.is_char_boundary(at));
        starts
            .rev()
            .find(|&at| {
                text[..at].ends_with(&(text.len() - at).to_string()) && !text[at..].starts_with(char::is_numeric)
            })
            .map(|at| at..text.len())
    };
    let endings = ["", "E"].into_iter().filter(|_| symbol.starts_with("_Z"));
    endings.filter_map(|ending| symbol.strip_suffix(ending)).find_map(last_name).map_or(symbol, |name| &symbol[name])
}

#[cfg(test)]
mod tests {
    use super::plain_name;

    #[test]
    fn a_symbol_is_shown_by_its_last_name() {
        for (symbol, name) in [
            ("table", "table"),
            ("x1y", "x1y"),
            ("_ZN5outer5tableE", "table"),
            ("_ZZ9transposeILi16EEvPfE4tile", "tile"),
            ("_ZZ1kPfE12partial_sums", "partial_sums"),
            ("_Z2tvIiE", "_Z2tvIiE"),
        ] {
            assert_eq!(plain_name(symbol), name);
        }
    }
}
