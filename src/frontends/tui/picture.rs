//! Images in the transcript, for terminals that draw them.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::ImageFormat;

const TALLEST: u32 = 20;
/// The pixels of a typical cell. The terminal keeps the proportions whatever its own are.
const CELL: (u32, u32) = (10, 20);
const KITTY_CHUNK: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Kitty,
    Iterm,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    pub base64: String,
    pub protocol: Protocol,
    pub columns: usize,
}

impl Picture {
    /// What draws it at the cursor. It is encoded afresh, so no byte of its own reaches the terminal. This blocks.
    pub fn escapes(&self) -> Option<String> {
        let mut image = image::load_from_memory(&BASE64_STANDARD.decode(&self.base64).ok()?).ok()?;
        let width = u64::from(image.width());
        let height = u64::from(image.height());
        let within_width = (self.columns as u64 * u64::from(CELL.0) * height).checked_div(width * u64::from(CELL.1))?;
        let rows = height.div_ceil(CELL.1.into()).min(within_width).clamp(1, TALLEST.into()) as u32;
        // Twice over, for dense displays.
        let useful = 2 * rows * CELL.1;
        if image.height() > useful {
            image = image.thumbnail(u32::MAX, useful);
        }
        let mut png = Cursor::new(Vec::new());
        image.write_to(&mut png, ImageFormat::Png).ok()?;
        let size = png.get_ref().len();
        let data = BASE64_STANDARD.encode(png.get_ref());
        Some(match self.protocol {
            Protocol::Iterm => format!("\x1b]1337;File=inline=1;size={size};height={rows}:{data}\x07"),
            Protocol::Kitty => {
                let chunk = |start| {
                    let end = data.len().min(start + KITTY_CHUNK);
                    // `q=2` asks for no reply, which would arrive as keys.
                    let keys = if start == 0 { format!("a=T,f=100,r={rows},") } else { String::new() };
                    format!("\x1b_G{keys}q=2,m={};{}\x1b\\", u8::from(end < data.len()), &data[start..end])
                };
                (0..data.len()).step_by(KITTY_CHUNK).map(chunk).collect()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_photograph_goes_to_kitty_as_chunks_of_png_and_rubbish_goes_nowhere() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut jpeg = Cursor::new(Vec::new());
        let noise = image::GrayImage::from_fn(200, 100, |_, _| [random.u8(..)].into());
        noise.write_to(&mut jpeg, ImageFormat::Jpeg).unwrap();
        let picture =
            Picture { base64: BASE64_STANDARD.encode(jpeg.get_ref()), protocol: Protocol::Kitty, columns: 12 };
        let escapes = picture.escapes().unwrap();
        let (keys, data): (Vec<_>, String) =
            escapes.split_terminator("\x1b\\").map(|chunk| chunk.split_once(';').unwrap()).unzip();
        assert_eq!((keys[0], keys[keys.len() - 1]), ("\x1b_Ga=T,f=100,r=3,q=2,m=1", "\x1b_Gq=2,m=0"));
        let png = image::load_from_memory_with_format(&BASE64_STANDARD.decode(data).unwrap(), ImageFormat::Png);
        assert_eq!(png.unwrap().width(), 200);
        assert_eq!(Picture { base64: "\x1b[2J".into(), ..picture }.escapes(), None);
    }
}
