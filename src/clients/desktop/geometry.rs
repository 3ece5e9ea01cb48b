//! Places on the desktop, and the way back to them from a screenshot's pixels.

use std::fmt;

use anyhow::{Result, ensure};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: u32,
    pub height: u32,
}

impl Rect {
    fn between(left: i32, top: i32, right: i32, bottom: i32) -> Self {
        Self { x: left, y: top, width: right.abs_diff(left), height: bottom.abs_diff(top) }
    }

    pub fn right(self) -> i32 {
        self.x.saturating_add_unsigned(self.width)
    }

    pub fn bottom(self) -> i32 {
        self.y.saturating_add_unsigned(self.height)
    }

    pub fn centre(self) -> Point {
        Point { x: self.x.midpoint(self.right()), y: self.y.midpoint(self.bottom()) }
    }

    pub fn contains(self, Point { x, y }: Point) -> bool {
        (self.x..self.right()).contains(&x) && (self.y..self.bottom()).contains(&y)
    }

    pub fn union(self, other: Self) -> Self {
        let right = self.right().max(other.right());
        let bottom = self.bottom().max(other.bottom());
        Self::between(self.x.min(other.x), self.y.min(other.y), right, bottom)
    }

    pub fn intersection(self, other: Self) -> Option<Self> {
        let left = self.x.max(other.x);
        let top = self.y.max(other.y);
        let right = self.right().min(other.right());
        let bottom = self.bottom().min(other.bottom());
        (left < right && top < bottom).then(|| Self::between(left, top, right, bottom))
    }
}

impl fmt::Display for Rect {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}x{} at {},{}", self.width, self.height, self.x, self.y)
    }
}

/// What a screenshot shows, and its size in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub area: Rect,
    pub width: u32,
    pub height: u32,
}

impl Frame {
    /// The place on the desktop that the middle of a pixel shows.
    pub fn locate(self, x: f64, y: f64) -> Result<Point> {
        let Self { area, width, height } = self;
        ensure!(
            (0.0..f64::from(width)).contains(&x) && (0.0..f64::from(height)).contains(&y),
            "{x},{y} is outside the screenshot, which is {width}x{height}. Nothing was sent."
        );
        let along = |pixel: f64, pixels: u32, units: u32| (pixel.floor() + 0.5) * f64::from(units) / f64::from(pixels);
        Ok(Point { x: area.x + along(x, width, area.width) as i32, y: area.y + along(y, height, area.height) as i32 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pixel_of_a_shrunken_picture_of_a_dense_monitor_on_the_left_maps_back() {
        // 2880x1620 pixels at a scale of 1.5, shrunk to a third.
        let frame = Frame { area: Rect { x: -1920, y: 100, width: 1920, height: 1080 }, width: 960, height: 540 };
        assert_eq!(frame.locate(0.0, 0.0).unwrap(), Point { x: -1919, y: 101 });
        assert_eq!(frame.locate(959.9, 539.0).unwrap(), Point { x: -1, y: 1179 });
        for (x, y) in [(960.0, 0.0), (0.0, 540.0), (-0.5, 0.0), (f64::NAN, 0.0)] {
            assert!(frame.locate(x, y).unwrap_err().to_string().contains("outside the screenshot, which is 960x540"));
        }
    }

    #[test]
    fn at_full_size_every_pixel_is_its_own_place() {
        let frame = Frame { area: Rect { x: 7, y: -3, width: 1921, height: 1 }, width: 1921, height: 1 };
        assert!((0..1921).all(|x| frame.locate(x.into(), 0.0).unwrap() == Point { x: x + 7, y: -3 }));
    }
}
