//! `--plot`: a recording's timeline and mean direction map as a PNG, drawn with no display.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use plotters::prelude::*;

use super::destination::create;
use super::sink::{Outbox, Sink};
use super::timeline::{Timeline, colour_of};
use crate::error::{Error, Result};
use crate::locate::POINTS;
use crate::pipeline::Hop;
use crate::session::Session;

const SIZE: (u32, u32) = (1400, 640);
const FONT: &str = "sans-serif";
/// Sources that get their id written beside them.
const LABELLED: usize = 24;

/// The pipeline must be giving maps.
pub(crate) struct Plot {
    path: PathBuf,
    file: File,
    title: String,
    /// The angle is elevation, not azimuth.
    vertical: bool,
    timeline: Timeline,
    /// The sums of SRP-PHAT's maps and of the network's, over so many hops.
    sums: [[f64; POINTS]; 2],
    hops: u64,
}

impl Sink for Plot {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        if let Some(map) = hop.map() {
            let values = map.srp().iter().chain(map.cnn());
            self.sums
                .as_flattened_mut()
                .iter_mut()
                .zip(values)
                .for_each(|(sum, &value)| *sum += f64::from(value));
            self.hops += 1;
        }
        self.timeline.take(hop, outbox)
    }

    fn finish(self: Box<Self>, hop: &Hop, _: &mut Outbox) -> Result<()> {
        let mut pixels = vec![0; 3 * (SIZE.0 * SIZE.1) as usize];
        self.draw(hop.time_s(), &mut pixels)
            .map_err(|error| Error::System(format!("cannot draw the plot: {error}")))?;
        write_png(self.file, &self.path, SIZE, png::ColorType::Rgb, &pixels)
    }
}

impl Plot {
    pub fn create(path: &Path, session: &Session) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            file: create(path, true)?.0,
            title: session.supply().name().rsplit('/').next().unwrap_or_default().to_owned(),
            vertical: session.pipeline().array().axes().is_vertical_line(),
            timeline: Timeline::default(),
            sums: [[0.0; POINTS]; 2],
            hops: 0,
        })
    }

    fn draw(&self, duration_s: f64, pixels: &mut [u8]) -> Result<(), Box<dyn std::error::Error>> {
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| "no font")?;
        let page = BitMapBackend::with_buffer(pixels, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        let (left, right) = page.split_horizontally(1020);
        let (name, low_deg, high_deg) =
            if self.vertical { ("elevation", -90, 90) } else { ("azimuth", 0, 360) };
        // In tenths of a degree, since plotters takes chosen ticks only on an axis of integers.
        let angles = || {
            (10 * low_deg..10 * high_deg)
                .with_key_points((10 * low_deg..=10 * high_deg).step_by(450).collect())
        };
        let grid = BLACK.mix(0.08);

        let mut timeline = ChartBuilder::on(&left)
            .caption(format!("Sources in {}", self.title), (FONT, 22))
            .margin(16)
            .x_label_area_size(48)
            .y_label_area_size(70)
            .build_cartesian_2d(0.0..duration_s.max(0.1), angles())?;
        let mut mesh = timeline.configure_mesh();
        mesh.x_desc("time (s)").y_desc(name).y_label_formatter(&|tenths| format!("{}°", tenths / 10));
        mesh.label_style((FONT, 17)).bold_line_style(grid).light_line_style(TRANSPARENT).draw()?;
        let mut seen = HashSet::new();
        for mark in &self.timeline.marks {
            let ([red, green, blue], at) =
                (colour_of(mark.id), (mark.time_s, (10.0 * mark.angle_deg) as i32));
            timeline.draw_series([Circle::new(at, 2, RGBColor(red, green, blue).filled())])?;
            if seen.len() < LABELLED && seen.insert(mark.id) {
                let above = if mark.angle_deg > high_deg as f32 - 20.0 { 8 } else { -22 };
                timeline.draw_series([
                    EmptyElement::at(at) + Text::new(format!("#{}", mark.id), (2, above), (FONT, 17))
                ])?;
            }
        }

        let mut map = ChartBuilder::on(&right)
            .caption("Mean direction map", (FONT, 22))
            .margin(16)
            .x_label_area_size(48)
            .y_label_area_size(8)
            .build_cartesian_2d(0.0..1.0, angles())?;
        let mut mesh = map.configure_mesh();
        mesh.x_desc("mean score").x_labels(6).y_label_formatter(&|_| String::new());
        mesh.label_style((FONT, 17)).bold_line_style(grid).light_line_style(TRANSPARENT).draw()?;
        for (label, sums, colour) in
            [("SRP-PHAT", self.sums[0], RGBColor(160, 160, 160)), ("CNN", self.sums[1], RGBColor(0, 90, 160))]
        {
            let at = |degrees: i32| {
                (
                    sums[degrees.rem_euclid(360) as usize * POINTS / 360] / self.hops.max(1) as f64,
                    10 * degrees,
                )
            };
            let points: Vec<_> = (low_deg..=high_deg).step_by(360 / POINTS).map(at).collect();
            let style = colour.stroke_width(2);
            let runs = points
                .split(|(value, _)| value.is_nan())
                .filter(|run| run.len() > 1)
                .map(|run| PathElement::new(run, style));
            map.draw_series(runs)?
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        map.configure_series_labels()
            .label_font((FONT, 17))
            .position(SeriesLabelPosition::UpperRight)
            .draw()?;
        Ok(page.present()?)
    }
}

pub(crate) fn write_png(
    file: File,
    path: &Path,
    (width, height): (u32, u32),
    colours: png::ColorType,
    pixels: &[u8],
) -> Result<()> {
    let mut encoder = png::Encoder::new(BufWriter::new(file), width, height);
    encoder.set_color(colours);
    let written = encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(pixels).and_then(|()| writer.finish()));
    written.map_err(|error| Error::System(format!("cannot write {}: {error}", path.display())))
}
