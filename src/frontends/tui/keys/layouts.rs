//! Which Latin key a letter of another script sits on, so that Ctrl+C works whatever layout is switched on.

use crossterm::event::{KeyCode, KeyEvent};

/// Letters of the usual layout of each script, and the keys of a US keyboard in the same places.
const LAYOUTS: &[(&str, &str)] = &[
    // Russian
    ("йцукенгшщзхъфывапролджэячсмитьбюё", "qwertyuiop[]asdfghjkl;'zxcvbnm,.`"),
    // What Ukrainian and Belarusian add to it
    ("іїєў", "s]'o"),
    // Greek
    ("ςερτυθιοπασδφγηξκλζχψωβνμ", "wertyuiopasdfghjklzxcvbnm"),
    // Hebrew
    ("קראטוןםפשדגכעיחלךףזסבהנמצתץ", "ertyuiopasdfghjkl;zxcvbnm,."),
    // Arabic
    ("ضصثقفغعهخحجدشسيبلاتنمكطئءؤرﻻىةوزظ", "qwertyuiop[]asdfghjkl;'zxcvbnm,./"),
    // What Persian adds to it
    ("یکگچپ", "d;']m"),
    // Korean
    ("ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡ", "qwertyuiopasdfghjklzxcvbnm"),
];

/// The Latin key in the place of `character`, in the same case. Any other character stays as it is.
pub fn latin(character: char) -> char {
    if character.is_ascii() {
        return character;
    }
    let small = character.to_lowercase().next().unwrap_or(character);
    let mut pairs = LAYOUTS.iter().flat_map(|(letters, keys)| letters.chars().zip(keys.chars()));
    match pairs.find(|(letter, _)| *letter == small) {
        Some((_, key)) if character.is_uppercase() => key.to_ascii_uppercase(),
        Some((_, key)) => key,
        None => character,
    }
}

/// A chord with its Latin key. What types text stays as it is.
pub fn with_latin_key(mut key: KeyEvent) -> KeyEvent {
    if let KeyCode::Char(character) = key.code
        && super::typed(key).is_none()
    {
        key.code = KeyCode::Char(latin(character));
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_letter_has_one_key() {
        let mut seen = std::collections::HashSet::new();
        for (letters, keys) in LAYOUTS {
            assert_eq!(letters.chars().count(), keys.len(), "{keys}");
            assert!(letters.chars().all(|letter| seen.insert(letter)), "{letters}");
        }
    }

    #[test]
    fn letters_keep_their_case_and_latin_ones_their_place() {
        assert_eq!("сψבؤㅊСΨöé界c".chars().map(latin).collect::<String>(), "cccccCCöé界c");
    }
}
