//! Pictures from the Screenshot portal, which saves the whole desktop to a file.

use anyhow::{Context, Result, bail, ensure};
use ashpd::desktop::screenshot::{ScreenshotOptions, ScreenshotProxy};
use image::{RgbImage, imageops};

use super::{PROGRAM_LIMIT, USER_LIMIT, session_bus, within};
use crate::clients::desktop::geometry::Rect;

const WHO: &str = "The Screenshot portal";

pub fn probe() -> Result<String> {
    within(PROGRAM_LIMIT, WHO, portal())?;
    Ok("the Screenshot portal, which may ask for permission".into())
}

/// `desktop` is the rectangle around all displays.
pub fn capture(desktop: Rect, area: Rect) -> Result<RgbImage> {
    let portal = within(PROGRAM_LIMIT, WHO, portal())?;
    let answer = within(USER_LIMIT, WHO, async {
        let options = ScreenshotOptions::default().set_interactive(false);
        match portal.screenshot(None, options).await.and_then(|request| request.response()) {
            Err(ashpd::Error::Response(_)) => {
                bail!("The desktop refused the screenshot. Ask the user to allow it, or use tree and find.")
            }
            answer => answer.context("The Screenshot portal failed"),
        }
    })?;
    let uri = answer.uri().as_str();
    let path =
        reqwest::Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    let path = path.with_context(|| format!("{WHO} answered with {uri}, which is not a local file."))?;
    let bytes = std::fs::read(&path).with_context(|| format!("Cannot read the screenshot {}", path.display()))?;
    // It is private, and some desktops would collect them among the user's pictures. A sandbox may forbid this.
    std::fs::remove_file(&path).ok();
    let picture = image::load_from_memory(&bytes).context("Cannot decode the portal's screenshot")?;
    crop(picture.into_rgb8(), desktop, area)
}

async fn portal() -> Result<ScreenshotProxy> {
    const MISSING: &str =
        "There is no Screenshot portal; install xdg-desktop-portal and your desktop's back end for it";
    let portal = ScreenshotProxy::with_connection(session_bus().await?).await.context(MISSING)?;
    // The proxy is made even when nobody serves it.
    portal.get_property::<u32>("version").await.context(MISSING)?;
    Ok(portal)
}

/// Portals draw all displays at one scale, whatever their own.
fn crop(picture: RgbImage, desktop: Rect, area: Rect) -> Result<RgbImage> {
    let (width, height) = picture.dimensions();
    let across = f64::from(width) / f64::from(desktop.width);
    let down = f64::from(height) / f64::from(desktop.height);
    ensure!(
        (across / down - 1.0).abs() < 0.01,
        "{WHO} gave a picture of {width}x{height}, which is not the desktop ({desktop}). If it offers a choice, the \
         user must pick the whole screen."
    );
    if area == desktop {
        return Ok(picture);
    }
    let pixels = |units: f64, scale: f64| (units * scale).round() as i64;
    let size = |units: u32, scale| pixels(units.into(), scale).max(1) as u32;
    let mut part = RgbImage::new(size(area.width, across), size(area.height, down));
    let x = f64::from(desktop.x) - f64::from(area.x);
    let y = f64::from(desktop.y) - f64::from(area.y);
    imageops::replace(&mut part, &picture, pixels(x, across), pixels(y, down));
    Ok(part)
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

    const DESKTOP: Rect = Rect { x: -40, y: 10, width: 100, height: 60 };

    #[test]
    fn an_area_is_cut_at_the_pictures_scale_and_is_black_past_the_edge() {
        let picture = RgbImage::from_fn(150, 90, |x, y| Rgb([x as u8, y as u8, 255]));
        let part = crop(picture, DESKTOP, Rect { x: 40, y: 20, width: 40, height: 10 }).unwrap();
        assert_eq!(part.dimensions(), (60, 15));
        assert_eq!([part[(0, 0)].0, part[(29, 14)].0, part[(30, 0)].0], [[120, 15, 255], [149, 29, 255], [0; 3]]);
    }

    #[test]
    fn a_picture_of_something_else_is_refused() {
        let error = crop(RgbImage::new(50, 60), DESKTOP, DESKTOP).unwrap_err();
        assert!(error.to_string().contains("50x60, which is not the desktop"));
    }
}
