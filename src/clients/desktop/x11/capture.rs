//! Pixels from the X server.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use image::{RgbImage, imageops};
use x11rb::connection::Connection;
use x11rb::protocol::composite::{ConnectionExt as _, Redirect};
use x11rb::protocol::xproto::{self, ConnectionExt as _, ImageFormat, ImageOrder};

use super::X11;
use crate::clients::desktop::geometry::Rect;

/// For a program to draw the parts of its window that were covered.
const REPAINT: Duration = Duration::from_millis(250);

impl X11 {
    pub(super) fn capture_screen(&self, area: Rect) -> Result<RgbImage> {
        let shown = area.intersection(self.bounds(self.root)?).context("It is off the screen")?;
        let picture = self.pixels(self.root, shown)?;
        if shown == area {
            return Ok(picture);
        }
        let mut whole = RgbImage::new(area.width, area.height);
        imageops::replace(&mut whole, &picture, (shown.x - area.x).into(), (shown.y - area.y).into());
        Ok(whole)
    }

    /// Has the server keep the window off screen for a moment, which the user does not see.
    pub(super) fn capture_covered(&self, window: xproto::Window, bounds: Rect) -> Result<RgbImage> {
        self.connection.composite_query_version(0, 4)?.reply()?;
        self.connection.composite_redirect_window(window, Redirect::AUTOMATIC)?.check()?;
        std::thread::sleep(REPAINT);
        let picture = self.pixels(window, Rect { x: 0, y: 0, ..bounds });
        self.connection.composite_unredirect_window(window, Redirect::AUTOMATIC)?.check()?;
        picture
    }

    fn pixels(&self, window: xproto::Window, Rect { x, y, width, height }: Rect) -> Result<RgbImage> {
        let x = x.try_into()?;
        let y = y.try_into()?;
        let size = (width.try_into()?, height.try_into()?);
        let image =
            self.connection.get_image(ImageFormat::Z_PIXMAP, window, x, y, size.0, size.1, u32::MAX)?.reply()?;
        let setup = self.connection.setup();
        let visuals = setup.roots.iter().flat_map(|screen| &screen.allowed_depths).flat_map(|depth| &depth.visuals);
        let visual = visuals.into_iter().find(|visual| visual.visual_id == image.visual).context("Unknown colours")?;
        let masks = [visual.red_mask, visual.green_mask, visual.blue_mask];
        let format = setup.pixmap_formats.iter().find(|format| format.depth == image.depth).context("Unknown depth")?;
        let bytes = usize::from(format.bits_per_pixel / 8);
        let depth = image.depth;
        let is_true_colour = matches!(bytes, 2..=4) && !masks.contains(&0);
        ensure!(
            is_true_colour && setup.image_byte_order == ImageOrder::LSB_FIRST,
            "A depth of {depth} bits is not supported"
        );

        let mut picture = RgbImage::new(width, height);
        let rows = image.data.chunks_exact(image.data.len() / height as usize);
        for (row, out) in rows.zip(picture.chunks_exact_mut(width as usize * 3)) {
            let out = out.as_chunks_mut().0.iter_mut();
            if (bytes, masks) == (4, [0xff_0000, 0xff00, 0xff]) {
                for (out, &[blue, green, red, _]) in out.zip(row.as_chunks().0) {
                    *out = [red, green, blue];
                }
            } else {
                for (out, pixel) in out.zip(row.chunks_exact(bytes)) {
                    *out = masks.map(|mask| channel(pixel, mask));
                }
            }
        }
        Ok(picture)
    }
}

fn channel(pixel: &[u8], mask: u32) -> u8 {
    let word = pixel.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
    (u64::from(word & mask) * 255 / u64::from(mask)) as u8
}
