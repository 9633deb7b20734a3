//! `--plot`: a recording's timeline, mean direction map and sky map as a PNG, drawn with no display.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use glam::{Vec2, Vec3};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::colours::{colour_of, heat};
use super::destination::create;
use super::png_file::write_png;
use super::sink::{Outbox, Sink};
use super::sky::MeanSky;
use super::timeline::Timeline;
use crate::error::{Error, Result};
use crate::locate::POINTS;
use crate::pipeline::Hop;
use crate::session::Session;
use crate::sky::{Projection, SkyMap, SkyPicture};

const SIZE: (u32, u32) = (1400, 1240);
/// Where the sky map begins.
const SKY_TOP: u32 = 640;
const FONT: &str = "sans-serif";
/// Sources that get their id written beside them.
const LABELLED: usize = 24;

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn std::error::Error>>;

/// The pipeline must be giving maps and the sky's points.
pub(crate) struct Plot {
    path: PathBuf,
    file: File,
    sky: MeanSky,
    charts: Charts,
}

struct Charts {
    title: String,
    projection: Projection,
    timeline: Timeline,
    /// The sums of SRP-PHAT's maps and of the network's, over so many hops.
    sums: [[f64; POINTS]; 2],
    hops: u64,
    /// The first sources' ids, each with the sum of its directions.
    sources: Vec<(u64, Vec3)>,
}

impl Plot {
    pub fn create(path: &Path, session: &Session) -> Result<Self> {
        let array = session.pipeline().array();
        let charts = Charts {
            title: session.supply().name().rsplit('/').next().unwrap_or_default().to_owned(),
            projection: Projection::new(array.axes()),
            timeline: Timeline::new(array.axes(), None),
            sums: [[0.0; POINTS]; 2],
            hops: 0,
            sources: Vec::new(),
        };
        Ok(Self { path: path.to_owned(), file: create(path, true)?.0, sky: MeanSky::new(array), charts })
    }
}

impl Sink for Plot {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        let Charts { sums, hops, sources, timeline, .. } = &mut self.charts;
        if let Some(map) = hop.map() {
            let values = map.srp().iter().chain(map.cnn());
            sums.as_flattened_mut().iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value));
            *hops += 1;
        }
        for source in hop.sources() {
            match sources.iter().position(|&(id, _)| id == source.id) {
                Some(place) => sources[place].1 += source.toward(),
                None if sources.len() < LABELLED => sources.push((source.id, source.toward())),
                None => {}
            }
        }
        self.sky.take(hop);
        timeline.take(hop, outbox)
    }

    fn finish(self: Box<Self>, hop: &Hop, _: &mut Outbox) -> Result<()> {
        let mut pixels = vec![0; 3 * (SIZE.0 * SIZE.1) as usize];
        self.charts
            .draw(hop.time_s(), &self.sky.finish(), &mut pixels)
            .map_err(|error| Error::System(format!("cannot draw the plot: {error}")))?;
        write_png(self.file, &self.path, SIZE, png::ColorType::Rgb, &pixels)
    }
}

impl Charts {
    fn draw(&self, duration_s: f64, sky: &SkyMap, pixels: &mut [u8]) -> Drawn {
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| "no font")?;
        let page = BitMapBackend::with_buffer(pixels, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        let (upper, lower) = page.split_vertically(SKY_TOP);
        let (left, right) = upper.split_horizontally(1020);
        self.draw_timeline(&left, duration_s)?;
        self.draw_mean_maps(&right)?;
        self.draw_sky(&lower, sky)?;
        Ok(page.present()?)
    }

    /// In tenths of a degree, since plotters takes chosen ticks only on an axis of integers.
    fn angles(&self) -> plotters::coord::combinators::WithKeyPoints<plotters::coord::types::RangedCoordi32> {
        let axis = self.timeline.axis;
        let (low_deg, high_deg) = axis.range_deg().into_inner();
        (10 * low_deg as i32..10 * high_deg as i32)
            .with_key_points(axis.ticks_deg(45).map(|deg| 10 * deg).collect())
    }

    fn draw_timeline(&self, area: &Area, duration_s: f64) -> Drawn {
        let Timeline { axis, marks, .. } = &self.timeline;
        let mut chart = ChartBuilder::on(area)
            .caption(format!("Sources in {}", self.title), (FONT, 22))
            .margin(16)
            .x_label_area_size(48)
            .y_label_area_size(70)
            .build_cartesian_2d(0.0..duration_s.max(0.1), self.angles())?;
        let (mut mesh, label) = (chart.configure_mesh(), |tenths: &i32| axis.label(tenths / 10));
        mesh.x_desc("time (s)").y_desc(axis.name()).y_label_formatter(&label);
        mesh.label_style((FONT, 17)).bold_line_style(BLACK.mix(0.08)).light_line_style(TRANSPARENT).draw()?;
        let mut seen = HashSet::new();
        for mark in marks {
            let at = (mark.time_s, (10.0 * mark.angle_deg) as i32);
            chart.draw_series([Circle::new(at, 2, rgb(colour_of(mark.id)).filled())])?;
            if seen.len() < LABELLED && seen.insert(mark.id) {
                let above = if mark.angle_deg > axis.range_deg().end() - 20.0 { 8 } else { -22 };
                chart.draw_series([
                    EmptyElement::at(at) + Text::new(format!("#{}", mark.id), (2, above), (FONT, 17))
                ])?;
            }
        }
        Ok(())
    }

    fn draw_mean_maps(&self, area: &Area) -> Drawn {
        let mut chart = ChartBuilder::on(area)
            .caption("Mean direction map", (FONT, 22))
            .margin(16)
            .x_label_area_size(48)
            .y_label_area_size(8)
            .build_cartesian_2d(0.0..1.0, self.angles())?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc("mean score").x_labels(6).y_label_formatter(&|_| String::new());
        mesh.label_style((FONT, 17)).bold_line_style(BLACK.mix(0.08)).light_line_style(TRANSPARENT).draw()?;
        for (label, sums, colour) in
            [("SRP-PHAT", self.sums[0], RGBColor(160, 160, 160)), ("CNN", self.sums[1], RGBColor(0, 90, 160))]
        {
            let at = |degrees: i32| {
                (
                    sums[degrees.rem_euclid(360) as usize * POINTS / 360] / self.hops.max(1) as f64,
                    10 * degrees,
                )
            };
            let points: Vec<_> = self.timeline.axis.ticks_deg(360 / POINTS).map(at).collect();
            let style = colour.stroke_width(2);
            let runs = points
                .split(|(value, _)| value.is_nan())
                .filter(|run| run.len() > 1)
                .map(|run| PathElement::new(run, style));
            chart
                .draw_series(runs)?
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        let mut legend = chart.configure_series_labels();
        Ok(legend.label_font((FONT, 17)).position(SeriesLabelPosition::UpperRight).draw()?)
    }

    fn draw_sky(&self, area: &Area, sky: &SkyMap) -> Drawn {
        let projection = &self.projection;
        let area = area.titled(&format!("Mean sky map, {}", projection.caption()), (FONT, 22))?;
        let room = Vec2::new(area.dim_in_pixel().0 as f32, area.dim_in_pixel().1 as f32);
        let size = (Vec2::new(projection.aspect(), 1.0) * (room.y - 50.0)).floor();
        let at = |place: Vec2| <(i32, i32)>::from(((room - size) / 2.0 + place * size).as_ivec2());

        let picture = SkyPicture::new(sky, projection, [size.x as usize, size.y as usize]);
        let (left, top) = at(Vec2::ZERO);
        for (pixel, brightness) in (0..).zip(picture.brightness(sky)) {
            let place = (left + pixel % size.x as i32, top + pixel / size.x as i32);
            brightness.map(|brightness| area.draw_pixel(place, &rgb(heat(brightness)))).transpose()?;
        }
        for line in projection.graticule() {
            area.draw(&PathElement::new(Vec::from_iter(line.into_iter().map(at)), WHITE.mix(0.25)))?;
        }
        let centred = TextStyle::from((FONT, 15)).pos(Pos::new(HPos::Center, VPos::Center));
        for (place, text) in projection.labels() {
            let ((x, y), half) = (at(place), 5 * text.chars().count() as i32);
            area.draw(&Rectangle::new([(x - half, y - 9), (x + half, y + 9)], BLACK.mix(0.75).filled()))?;
            area.draw_text(&text, &centred.color(&WHITE), (x, y))?;
        }
        for &(id, sum) in &self.sources {
            let ((x, y), colour) = (at(projection.place(sum.normalize_or_zero())), rgb(colour_of(id)));
            area.draw(&Circle::new((x, y), 18, colour.stroke_width(2)))?;
            area.draw(&Circle::new((x + 20, y - 20), 11, colour.filled()))?;
            area.draw_text(&id.to_string(), &centred, (x + 20, y - 20))?;
        }
        Ok(())
    }
}

fn rgb([red, green, blue]: [u8; 3]) -> RGBColor {
    RGBColor(red, green, blue)
}
