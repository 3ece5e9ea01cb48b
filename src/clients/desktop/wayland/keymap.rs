//! Which key makes which symbol, from the compiled XKB keymap that a compositor hands out. Compositors drop a symbol
//! that the layout lacks without a word, so it has to be refused before it is sent.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;
use xkeysym::Keysym;

const MOST_BYTES: u32 = 4 << 20;
/// XKB counts keys from 8, the kernel from 0.
const CODE_OFFSET: u32 = 8;

pub struct Keymap {
    /// By the kernel's code: the key's layouts, and the levels of each.
    keys: Vec<(u32, Vec<Vec<Keysym>>)>,
    layouts: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Key {
    /// As the keymap has it: some characters have two symbols.
    pub symbol: Keysym,
    pub code: u32,
    pub needs_shift: bool,
    pub needs_alt_gr: bool,
}

impl Keymap {
    pub fn read(file: BorrowedFd, size: u32) -> Result<Self> {
        ensure!(size <= MOST_BYTES, "The compositor's keymap is larger than {MOST_BYTES} bytes.");
        let mut bytes = vec![0; size as usize];
        // Other clients share the file's position.
        File::from(file.try_clone_to_owned()?).read_exact_at(&mut bytes, 0).context("Cannot read the keymap")?;
        Ok(Self::parse(&String::from_utf8_lossy(&bytes)))
    }

    fn parse(text: &str) -> Self {
        static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<([^<>\s]+)>\s*=\s*([0-9]+);").unwrap());
        static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)key\s+<([^<>\s]+)>\s*\{(.*?)\};").unwrap());
        static LEVELS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:^|symbols\[\w+\]\s*=)\s*\[([^\]]*)\]").unwrap());
        let codes: HashMap<_, _> = CODE.captures_iter(text).map(|found| found.extract().1.into()).collect();
        let key = |[name, body]: [&str; 2]| {
            let code = codes.get(name).and_then(|code: &&str| code.parse::<u32>().ok())?.checked_sub(CODE_OFFSET)?;
            let levels = |list: regex::Captures| list[1].split(',').map(|name| symbol(name.trim())).collect();
            Some((code, LEVELS.captures_iter(body).map(levels).collect::<Vec<_>>()))
        };
        let mut keys: Vec<_> = KEY.captures_iter(text).filter_map(|found| key(found.extract().1)).collect();
        keys.retain(|(_, layouts)| !layouts.is_empty());
        keys.sort_by_key(|&(code, _)| code);
        Self { layouts: keys.iter().map(|(_, layouts)| layouts.len()).max().unwrap_or(1), keys }
    }

    /// The first key with the symbol, which is also the one that a compositor picks.
    pub fn find(&self, wanted: Keysym, layout: usize) -> Result<Key> {
        let character = printable(wanted);
        let is_wanted = |&symbol: &Keysym| symbol == wanted || character.is_some() && printable(symbol) == character;
        let found = self.keys.iter().find_map(|(code, layouts)| {
            let levels = &layouts[layout % layouts.len()];
            let level = levels.iter().take(4).position(is_wanted)?;
            Some(Key { symbol: levels[level], code: *code, needs_shift: level % 2 == 1, needs_alt_gr: level >= 2 })
        });
        found.ok_or_else(|| missing(wanted, "is not on the keyboard layout"))
    }

    /// A symbol that arrives whichever layout is active: only the focused window is told which one is.
    pub fn find_on_all(&self, wanted: Keysym) -> Result<Keysym> {
        // GNOME holds either modifier for a symbol, but not both.
        let find = |layout| self.find(wanted, layout).ok().filter(|key| !(key.needs_shift && key.needs_alt_gr));
        let symbols: Vec<_> = (0..self.layouts).map(|layout| Some(find(layout)?.symbol)).collect();
        match symbols[0] {
            Some(symbol) if symbols.iter().all(|&other| other == Some(symbol)) => Ok(symbol),
            _ if symbols.iter().all(Option::is_none) => Err(missing(wanted, "is not on the keyboard layout")),
            _ => Err(missing(wanted, "is on only some of the keyboard layouts")),
        }
    }
}

fn missing(symbol: Keysym, problem: &str) -> anyhow::Error {
    let name = symbol.name().unwrap_or("The key").trim_start_matches("XK_");
    let name = printable(symbol).map_or(name.to_owned(), |character| format!("{character:?}"));
    anyhow!("{name} {problem}, so Wayland cannot be trusted to type it. Use set_value, or paste from the clipboard.")
}

/// The keypad is left out, since what it types depends on Num Lock.
fn printable(symbol: Keysym) -> Option<char> {
    symbol.key_char().filter(|character| !character.is_control() && !symbol.is_keypad_key())
}

/// From `0x61`, `U20AC` or `EuroSign`.
fn symbol(name: &str) -> Keysym {
    static NAMED: LazyLock<HashMap<String, Keysym>> = LazyLock::new(|| {
        let symbols = (0..=0xffff).chain(0x100_0100..=0x100_28ff).chain(0x1008_ff00..=0x1008_ffff).map(Keysym::new);
        symbols.filter_map(|symbol| Some((symbol.name()?.replacen("XK_", "", 1), symbol))).collect()
    });
    let number = |prefix| u32::from_str_radix(name.strip_prefix(prefix)?, 16).ok();
    let unicode = || number("U").map(|point| if point < 0x100 { point } else { point | 0x100_0000 });
    NAMED.get(name).copied().or_else(|| number("0x").or_else(unicode).map(Keysym::new)).unwrap_or(Keysym::NoSymbol)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_LAYOUTS: &str = r#"
        xkb_keycodes { <AD03> = 26; <AD06> = 29; <RTRN> = 36; <KP1> = 87; alias <LatE> = <AD03>; };
        xkb_symbols {
            key <RTRN> { [ 0xff0d ] };
            key <KP1> { [ KP_End, KP_1 ] };
            key <AD03> {
                type[Group1]= "FOUR_LEVEL",
                symbols[Group1]= [ e, E, U20AC, cent ],
                symbols[Group2]= [ e, E ]
            };
            key <AD06> { symbols[1]= [ z, Z ], symbols[2]= [ Cyrillic_en, Cyrillic_EN ] };
        };"#;

    #[test]
    fn a_character_is_found_with_its_key_and_modifiers() {
        let keymap = Keymap::parse(TWO_LAYOUTS);
        let find = |character, layout| {
            let key = keymap.find(Keysym::from_char(character), layout).ok()?;
            Some((key.code, key.needs_shift, key.needs_alt_gr))
        };
        assert_eq!(find('Z', 0), Some((21, true, false)));
        assert_eq!(find('€', 0), Some((18, false, true)));
        assert_eq!(find('¢', 0), Some((18, true, true)));
        assert_eq!(find('н', 1), Some((21, false, false)));
        assert_eq!([find('z', 1), find('1', 0), find('界', 0)], [None; 3]);
        assert_eq!(keymap.find(Keysym::Return, 1).unwrap().code, 28);
    }

    #[test]
    fn with_the_layout_unknown_only_what_all_share_is_typed() {
        let keymap = Keymap::parse(TWO_LAYOUTS);
        let refusal = |symbol| keymap.find_on_all(symbol).unwrap_err().to_string();
        assert_eq!(keymap.find_on_all(Keysym::E).unwrap(), Keysym::E);
        assert!(refusal(Keysym::z).starts_with("'z' is on only some"));
        assert!(refusal(Keysym::cent).starts_with("'¢' is not on"));
        assert!(refusal(Keysym::F5).starts_with("F5 is not on"));
        assert!(Keymap::parse("nonsense").find_on_all(Keysym::e).is_err());
    }
}
