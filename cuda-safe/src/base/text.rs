//! Text from the driver, the system and users.

use std::fmt::{self, Write};

/// Displays on one line, with control characters escaped.
pub(crate) struct Printable<'a>(pub(crate) &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter.is_control() {
            true => write!(f, "{}", letter.escape_default()),
            false => f.write_char(letter),
        })
    }
}

/// The text in a C array of characters, up to its first NUL.
pub(crate) fn from_c_array(letters: &[std::ffi::c_char]) -> String {
    let bytes = bytemuck::cast_slice::<_, u8>(letters).split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(bytes).into_owned()
}
