//! The bundled 8x13 pixel font. `8x13.LICENSE` says where it comes from.

pub const HEIGHT: usize = 13;

/// A code point, then one byte a row with the leftmost pixel in the top bit.
static GLYPHS: &[[u8; 2 + HEIGHT]] = include_bytes!("8x13.bin").as_chunks().0;

pub fn glyph(character: char) -> Option<&'static [u8]> {
    let code = u16::try_from(u32::from(character)).ok()?.to_be_bytes();
    // The font starts with a glyph for zero and then has all of printable ASCII.
    let index = match character {
        ' '..='~' => character as usize - 31,
        _ if character.is_control() => return None,
        _ => GLYPHS.binary_search_by(|glyph| glyph[..2].cmp(&code)).ok()?,
    };
    Some(&GLYPHS[index][2..])
}

/// Whether a reader could make the character out when each is drawn in a cell of its own, left to right.
pub fn covers(character: char) -> bool {
    // The font has these, but Hebrew runs the other way and Thai stacks its marks.
    let needs_shaping = matches!(character, '\u{300}'..='\u{36f}' | '\u{590}'..='\u{eff}' | '\u{fb1d}'..='\u{fefe}');
    !needs_shaping && glyph(character).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cut_for_ascii_finds_the_right_glyphs() {
        for character in ' '..='~' {
            assert_eq!(GLYPHS[character as usize - 31][..2], (character as u16).to_be_bytes());
        }
    }

    #[test]
    fn european_scripts_are_covered_and_others_are_not() {
        assert!("aé→Ωж┼¶…".chars().all(covers));
        assert!(!"界ก😀א\x1b".chars().any(covers));
    }
}
