//! Screenshots, and whether a point of one still means what it showed.

use anyhow::{Context, Result, ensure};
use image::RgbImage;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::imageops::{self, FilterType::Triangle};

use super::connection::DesktopConnection;
use super::geometry::{Frame, Point, Rect};
use super::platform::{Display, Window};
use crate::conversation::image::{MAX_BYTES, MAX_SIDE};

/// A small region is enlarged towards this many pixels a side, since models misread small text.
const ZOOMED_SIDE: u32 = 1024;
const MOST_ZOOM: u32 = 4;
const LOOK_AGAIN: &str = "Nothing was sent. Take a new screenshot";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Target {
    #[default]
    Desktop,
    Display(String),
    Window(String),
}

#[derive(Clone)]
pub struct Limits {
    pub width: u32,
    pub height: u32,
    /// The only display that may be captured.
    pub display: Option<String>,
}

pub struct Screenshot {
    pub png: Vec<u8>,
    pub caption: String,
}

/// The latest screenshot of a target, and where things were when it was taken.
#[derive(Clone)]
pub(super) struct Seen {
    frame: Frame,
    displays: Vec<Display>,
    windows: Vec<Window>,
}

impl DesktopConnection {
    /// `region` is x, y, width and height in the target's latest screenshot.
    pub fn screenshot(&mut self, target: &Target, region: Option<[f64; 4]>, limits: &Limits) -> Result<Screenshot> {
        let displays = self.platform.displays()?;
        let windows = self.platform.windows()?.unwrap_or_default();
        let allowed = limits.display.as_ref().map(|id| display(&displays, id)).transpose();
        let allowed = allowed.context("The setting computer.display is wrong")?;
        let (key, name, whole, window) = match (target, allowed) {
            (Target::Window(wanted), _) => {
                let window = self.window(wanted)?;
                ensure!(!window.is_hidden, "The {} is hidden. Use `focus` to bring it up.", window.label());
                let bounds =
                    window.bounds.context("This desktop does not tell where a window is. Capture a display")?;
                (Target::Window(window.id.clone()), window.label(), bounds, Some(window))
            }
            (Target::Display(id), _) | (_, Some(Display { id, .. })) => {
                let Display { id, bounds, .. } = display(&displays, id)?;
                (Target::Display(id.clone()), format!("display {id}"), *bounds, None)
            }
            (Target::Desktop, None) => {
                let all = displays.iter().map(|display| display.bounds).reduce(Rect::union);
                (Target::Desktop, "the desktop".into(), all.context("No display is connected")?, None)
            }
        };
        if let Some(Display { id, bounds, .. }) = allowed {
            ensure!(bounds.contains(whole.centre()), "The user's setting computer.display allows only display {id}.");
        }
        let area = match region {
            Some(region) => self.zoomed(if window.is_some() { &key } else { target }, region, whole)?,
            None => whole,
        };
        let picture = match &window {
            Some(window) if area == whole => self.platform.capture_window(window)?,
            Some(window) => cropped(&self.platform.capture_window(window)?, whole, area),
            None => self.platform.capture(area)?,
        };
        let zoom = region.map_or(1, |_| (ZOOMED_SIDE / picture.width().max(picture.height())).clamp(1, MOST_ZOOM));
        let (png, width, height) = encode_within(&picture, zoom, limits)?;
        let seen = Seen { frame: Frame { area, width, height }, displays, windows };
        if window.is_none() {
            self.seen.insert(Target::Desktop, seen.clone());
        }
        self.seen.insert(key, seen);
        let part = if region.is_some() { "a region of " } else { "" };
        Ok(Screenshot { png, caption: format!("{width}x{height} screenshot of {part}{name}.") })
    }

    fn zoomed(&mut self, target: &Target, [x, y, width, height]: [f64; 4], whole: Rect) -> Result<Rect> {
        ensure!(width >= 1.0 && height >= 1.0, "A region is [x, y, width, height], at least one pixel in size.");
        let frame = match self.seen.contains_key(target) {
            true => self.current(target)?.frame,
            false => Frame { area: whole, width: whole.width, height: whole.height },
        };
        let pixel = |Point { x, y }| Rect { x, y, width: 1, height: 1 };
        let right = (x + width).min(frame.width.into());
        let bottom = (y + height).min(frame.height.into());
        let region = pixel(frame.locate(x, y)?).union(pixel(frame.locate(right - 1.0, bottom - 1.0)?));
        region.intersection(whole).context("That region is outside what may be captured")
    }

    /// The place that a pixel of the target's latest screenshot shows. A window is named by its id.
    pub(super) fn locate(&mut self, target: &Target, x: f64, y: f64) -> Result<Point> {
        let seen = self.current(target)?;
        let point = seen.frame.locate(x, y)?;
        let is_shown = seen.displays.iter().any(|display| display.bounds.contains(point));
        ensure!(is_shown, "{x},{y} is outside every display. Nothing was sent.");
        if !matches!(target, Target::Window(_)) {
            let place = |windows: &[Window]| topmost(windows, point).map(|window| (window.id.clone(), window.bounds));
            let now = self.platform.windows()?.unwrap_or_default();
            ensure!(
                place(&seen.windows) == place(&now),
                "The screenshot is stale: the window at {x},{y} has changed. {LOOK_AGAIN}."
            );
        }
        Ok(point)
    }

    fn current(&mut self, target: &Target) -> Result<Seen> {
        let name = match target {
            Target::Desktop => "the desktop".into(),
            Target::Display(id) => format!("display {id}"),
            Target::Window(id) => format!("window {id}"),
        };
        let seen = self.seen.get(target).cloned();
        let seen = seen
            .with_context(|| format!("Coordinates are a screenshot's pixels, and there is none of {name}. Take one"))?;
        ensure!(
            seen.displays == self.platform.displays()?,
            "The screenshot is stale: the displays have changed. {LOOK_AGAIN}."
        );
        if let Target::Window(id) = target {
            let before = seen.windows.iter().find(|window| window.id == *id).and_then(|window| window.bounds);
            ensure!(
                before == self.window(id)?.bounds,
                "The screenshot is stale: {name} has moved or changed size. {LOOK_AGAIN} of it."
            );
        }
        Ok(seen)
    }
}

pub(super) fn topmost(windows: &[Window], point: Point) -> Option<&Window> {
    windows.iter().find(|window| !window.is_hidden && window.bounds.is_some_and(|bounds| bounds.contains(point)))
}

fn display<'a>(displays: &'a [Display], id: &str) -> Result<&'a Display> {
    let by_name = || displays.iter().find(|display| display.name.eq_ignore_ascii_case(id));
    displays.iter().find(|display| display.id == id).or_else(by_name).with_context(|| {
        let ids: Vec<_> = displays.iter().map(|display| &*display.id).collect();
        format!("There is no display `{id}`. There are: {}", ids.join(", "))
    })
}

/// The `part` of a picture that shows `whole`.
fn cropped(picture: &RgbImage, whole: Rect, part: Rect) -> RgbImage {
    let pixels = |units: u32| (f64::from(units) * f64::from(picture.width()) / f64::from(whole.width)).round() as u32;
    let x = pixels(part.x.abs_diff(whole.x));
    let y = pixels(part.y.abs_diff(whole.y));
    imageops::crop_imm(picture, x, y, pixels(part.width).max(1), pixels(part.height).max(1)).to_image()
}

/// Nothing may resize it afterwards, or the model's coordinates would be off.
fn encode_within(picture: &RgbImage, zoom: u32, limits: &Limits) -> Result<(Vec<u8>, u32, u32)> {
    let room = |limit: u32, side: u32| f64::from(limit.min(MAX_SIDE)) / f64::from(side);
    let mut scale = room(limits.width, picture.width()).min(room(limits.height, picture.height())).min(zoom.into());
    loop {
        let side = |pixels: u32| ((f64::from(pixels) * scale).round() as u32).max(1);
        let width = side(picture.width());
        let height = side(picture.height());
        let resized =
            ((width, height) != picture.dimensions()).then(|| imageops::resize(picture, width, height, Triangle));
        let mut png = Vec::new();
        let encoder = PngEncoder::new_with_quality(&mut png, CompressionType::Level(2), FilterType::Up);
        resized.as_ref().unwrap_or(picture).write_with_encoder(encoder)?;
        if png.len() <= MAX_BYTES {
            return Ok((png, width, height));
        }
        scale *= 0.75;
    }
}
