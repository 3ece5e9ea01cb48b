//! The shape of a page for each family of models, what it costs, and drawing it.

use anyhow::Result;

use super::font;
use crate::provider::{Api, Model, version};

const MARGIN: usize = 4;

/// The spacings are those that omp 18's manual reports as the best read by each family. We have not measured them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    /// The width, and the greatest height: the most that the provider takes without shrinking the image.
    side: usize,
    advance: usize,
    pitch: usize,
    billing: Billing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Billing {
    /// Tokens for each square patch of this many pixels a side.
    Patches(usize, f64),
    Flat(u64),
}

impl Shape {
    pub const CLAUDE: Self = Self { side: 1092, advance: 11, pitch: 16, billing: Billing::Patches(28, 1.0) };
    pub const CLAUDE_LARGE: Self = Self { side: 1932, ..Self::CLAUDE };
    pub const GPT: Self = Self { side: 1568, advance: 8, pitch: 22, billing: Billing::Patches(32, 1.2) };
    pub const GEMINI: Self = Self { side: 2000, billing: Billing::Flat(1120), ..Self::GPT };

    /// The model's name decides before its API, since routers serve every family through one.
    pub fn of(model: &Model) -> Self {
        let id = model.id.to_lowercase();
        match model.api {
            _ if version(&id, "claude") >= Some((4, 7)) && !id.contains("haiku") => Self::CLAUDE_LARGE,
            _ if id.contains("claude") => Self::CLAUDE,
            _ if id.contains("gemini") => Self::GEMINI,
            Api::Messages => Self::CLAUDE,
            Api::Gemini => Self::GEMINI,
            Api::Chat | Api::Responses => Self::GPT,
        }
    }

    pub fn rows(&self) -> usize {
        (self.side - 2 * MARGIN) / self.pitch
    }

    pub fn columns(&self) -> usize {
        (self.side - 2 * MARGIN) / self.advance
    }

    fn height(&self, rows: usize) -> usize {
        rows * self.pitch + 2 * MARGIN
    }

    /// What this many rows cost, over as many pages as they need.
    pub fn tokens(&self, rows: usize) -> u64 {
        let page = |rows| match self.billing {
            _ if rows == 0 => 0,
            Billing::Patches(side, each) => {
                ((self.side.div_ceil(side) * self.height(rows).div_ceil(side)) as f64 * each) as u64
            }
            Billing::Flat(tokens) => tokens,
        };
        (rows / self.rows()) as u64 * page(self.rows()) + page(rows % self.rows())
    }

    /// Breaks `text` into rows, at a space where one is near the end.
    pub fn wrap<'a>(&self, mut text: &'a str) -> Vec<&'a str> {
        const LONGEST_MOVED_WORD: usize = 16;
        let mut rows = Vec::new();
        while !text.is_empty() {
            let end = text.char_indices().nth(self.columns()).map_or(text.len(), |(full, _)| {
                text[..full]
                    .rfind(' ')
                    .filter(|space| full - space <= LONGEST_MOVED_WORD)
                    .map_or(full, |space| space + 1)
            });
            let (row, rest) = text.split_at(end);
            rows.push(row);
            text = rest;
        }
        rows
    }

    /// A black-on-white PNG, only as tall as its rows.
    pub fn draw(&self, rows: &[&str]) -> Result<Vec<u8>> {
        let stride = self.side.div_ceil(8);
        let height = self.height(rows.len());
        let mut pixels = vec![0xff_u8; stride * height];
        for (row, text) in rows.iter().enumerate() {
            let top = MARGIN + row * self.pitch + (self.pitch - font::HEIGHT) / 2;
            for (column, character) in text.chars().enumerate().filter(|(_, character)| *character != ' ') {
                let left = MARGIN + column * self.advance;
                for (line, &ink) in font::glyph(character).unwrap_or_default().iter().enumerate() {
                    let [first, second] = (u16::from(ink) << (8 - left % 8)).to_be_bytes();
                    let at = (top + line) * stride + left / 8;
                    pixels[at] &= !first;
                    pixels[at + 1] &= !second;
                }
            }
        }
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, self.side as u32, height as u32);
        encoder.set_depth(png::BitDepth::One);
        // The fastest setting finds no repeats, and glyphs are nothing but repeats.
        encoder.set_deflate_compression(png::DeflateCompression::Level(1));
        // Filters compare neighbouring bytes, which says little when each holds eight pixels.
        encoder.set_filter(png::Filter::NoFilter);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels)?;
        writer.finish()?;
        Ok(png)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPES: [Shape; 4] = [Shape::CLAUDE, Shape::CLAUDE_LARGE, Shape::GPT, Shape::GEMINI];

    #[test]
    fn a_full_page_stays_within_what_its_provider_takes_unshrunk() {
        assert_eq!(SHAPES.map(|shape| shape.tokens(shape.rows())), [1521, 4761, 2881, 1120]);
        for shape in SHAPES {
            let row = "█".repeat(shape.columns());
            let page =
                image::load_from_memory(&shape.draw(&vec![row.as_str(); shape.rows()]).unwrap()).unwrap().into_luma8();
            assert!(page.width().max(page.height()) <= 2000);
            let ink = page.pixels().filter(|pixel| pixel.0 == [0]).count();
            assert_eq!(ink, shape.rows() * shape.columns() * 8 * font::HEIGHT);
        }
    }

    #[test]
    fn wrapping_loses_nothing() {
        let text = format!("{} {}", "жук word ".repeat(100), "x".repeat(500));
        let rows = Shape::CLAUDE.wrap(&text);
        assert_eq!(rows.concat(), text);
        assert!(rows.iter().all(|row| row.chars().count() <= Shape::CLAUDE.columns()) && rows[0].ends_with(' '));
    }
}
