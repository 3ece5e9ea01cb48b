//! The marks of the interface in each preset. Every stand-in is one cell wide, so no layout depends on the preset.

use crate::config::keys::SymbolPreset;

pub fn translate(symbol: char, preset: SymbolPreset) -> char {
    match preset {
        SymbolPreset::Unicode => symbol,
        SymbolPreset::Nerd => match symbol {
            '❯' => '\u{f054}',
            '●' | '✓' => '\u{f00c}',
            '○' => '\u{f10c}',
            '✗' => '\u{f00d}',
            '☐' => '\u{f096}',
            '☑' => '\u{f046}',
            '☒' => '\u{f05e}',
            '▸' => '\u{f0da}',
            _ => symbol,
        },
        SymbolPreset::Ascii => match symbol {
            '❯' | '›' | '▸' | '→' => '>',
            '←' => '<',
            '↑' => '^',
            '↓' | '✓' | '☑' => 'v',
            '●' | '•' => '*',
            '○' | '☐' => 'o',
            '✗' | '☒' => 'x',
            '·' | '─' | '⠙' | '⣄' => '-',
            '…' => '~',
            '│' | '⢰' | '⠇' => '|',
            '⠋' | '⣠' => '/',
            '⠸' | '⡆' => '\\',
            '\u{2500}'..='\u{257f}' => '+',
            '█' | '▓' => '#',
            '░' => ':',
            _ => symbol,
        },
    }
}
