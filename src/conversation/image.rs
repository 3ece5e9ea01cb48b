//! Images on their way into a conversation.

use std::io::Cursor;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use super::message::Image;

/// The longest side that every API accepts, however many images a request holds.
pub const MAX_SIDE: u32 = 2000;
/// Under 5 MB as base64, the smallest limit among the APIs.
pub const MAX_BYTES: usize = 3_700_000;
/// The largest image file that is opened at all.
pub const FILE_LIMIT: u64 = 64 << 20;

/// Judges by content, since file names lie. The first 16 bytes are enough.
pub fn is_image(bytes: &[u8]) -> bool {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    matches!(image::guess_format(bytes), Ok(Png | Jpeg | Gif | WebP))
}

/// An image that every provider takes: decodable, rightly labelled, and shrunk if need be. This may block.
pub fn admit(bytes: &[u8]) -> Result<Image> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let format = reader.format().context("It is not a PNG, JPEG, GIF or WebP image")?;
    let picture = decode_upright(reader).context("The image cannot be decoded")?;
    let fits = picture.width().max(picture.height()) <= MAX_SIDE;
    // Gemini takes no GIF.
    if fits && bytes.len() <= MAX_BYTES && format != ImageFormat::Gif {
        return Ok(labelled(bytes, format));
    }
    let picture = if fits { picture } else { picture.thumbnail(MAX_SIDE, MAX_SIDE) };
    if format != ImageFormat::Jpeg {
        let png = encode(&picture, ImageFormat::Png)?;
        if png.len() <= MAX_BYTES {
            return Ok(labelled(&png, ImageFormat::Png));
        }
    }
    Ok(labelled(&encode(&picture.into_rgb8().into(), ImageFormat::Jpeg)?, ImageFormat::Jpeg))
}

/// [`admit`] for those that another program has sent.
pub async fn admit_base64(images: Vec<String>) -> Result<Vec<Image>> {
    let one = |data: String| admit(&BASE64_STANDARD.decode(data.trim()).context("An image's data is not base64")?);
    tokio::task::spawn_blocking(move || images.into_iter().map(one).collect()).await?
}

fn decode_upright(reader: ImageReader<Cursor<&[u8]>>) -> image::ImageResult<DynamicImage> {
    let mut decoder = reader.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

fn encode(picture: &DynamicImage, format: ImageFormat) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, format)?;
    Ok(bytes.into_inner())
}

fn labelled(bytes: &[u8], format: ImageFormat) -> Image {
    Image { mime_type: format.to_mime_type().into(), data: BASE64_STANDARD.encode(bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blank(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
        encode(&DynamicImage::new_rgb8(width, height), format).unwrap()
    }

    #[test]
    fn a_tall_picture_is_shrunk_in_proportion() {
        let admitted = admit(&blank(100, 9000, ImageFormat::Png)).unwrap();
        let picture = image::load_from_memory(&BASE64_STANDARD.decode(admitted.data).unwrap()).unwrap();
        assert_eq!((picture.width(), picture.height()), (22, 2000));
    }

    #[test]
    fn a_small_picture_keeps_its_bytes_and_is_labelled_by_them() {
        let jpeg = blank(8, 8, ImageFormat::Jpeg);
        assert_eq!(admit(&jpeg).unwrap(), Image { mime_type: "image/jpeg".into(), data: BASE64_STANDARD.encode(jpeg) });
    }

    #[test]
    fn a_gif_becomes_a_png() {
        assert_eq!(admit(&blank(4, 4, ImageFormat::Gif)).unwrap().mime_type, "image/png");
    }

    #[test]
    fn half_a_picture_is_refused() {
        assert!(admit(&blank(64, 64, ImageFormat::Png)[..40]).is_err());
    }
}
