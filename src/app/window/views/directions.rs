//! The direction view: both estimators' maps around the array, and the sources.

use std::f32::consts::TAU;

use eframe::egui::{
    Align2, Color32, FontId, Mesh, Painter, Pos2, Rect, Sense, Shape, Stroke, Ui, UiBuilder, Vec2, pos2, vec2,
};

use super::card::Words;
use crate::app::args::SECTOR_WIDTH_DEG;
use crate::app::window::paint::{
    self, ALARM, BEAM, BRIGHT, FAINT, GRID, WELL, badge, hotspot, label, named, size_of, source_colour,
};
use crate::app::window::run::{Settings, Setup, Snapshot};
use crate::array::azimuth_gap_deg;
use crate::locate::POINTS;
use crate::text::whole_degrees;
use crate::{Sector, Source, Steer};

const CNN: Color32 = Color32::from_rgb(70, 130, 200);
const LIST_WIDTH: f32 = 112.0;
/// A narrower view has no room for the list, and puts the sources in its corners.
const NARROWEST_WITH_LIST: f32 = 330.0;
const LEGEND_HEIGHT: f32 = 15.0;
/// Room around the dial for its numbers.
const MARGIN: f32 = 24.0;
/// The part of the radius that the drawing of the array takes.
const HUB: f32 = 0.27;

/// A circle, or the half of one that a line or an upright array can report.
struct Dial {
    centre: Pos2,
    radius: f32,
    /// The map's points that it covers, in order around it.
    points: Vec<usize>,
}

impl Dial {
    fn fit(area: Rect, map: &[f32; POINTS]) -> Self {
        let first = (0..POINTS)
            .find(|&point| !map[point].is_nan() && map[(point + POINTS - 1) % POINTS].is_nan())
            .unwrap_or(0);
        let points: Vec<usize> =
            (first..=first + POINTS).take_while(|point| !map[point % POINTS].is_nan()).collect();
        let rim = points.iter().map(|&point| outward(angle_of(point)).to_pos2());
        let bounds = Rect::from_points(&rim.chain([pos2(-HUB, -HUB), pos2(HUB, HUB)]).collect::<Vec<_>>());
        let radius = ((area.size() - vec2(2.4, 1.5) * MARGIN) / bounds.size()).min_elem().max(10.0);
        Self { centre: area.center() - bounds.center().to_vec2() * radius, radius, points }
    }

    /// A score of 0 is on the hub, and 1 on the rim.
    fn at(&self, angle: f32, score: f32) -> Pos2 {
        self.centre + outward(angle) * self.radius * (HUB + (1.0 - HUB) * score)
    }

    fn curve(&self, score: impl Fn(usize) -> f32) -> Vec<Pos2> {
        self.points.iter().map(|&point| self.at(angle_of(point), score(point % POINTS))).collect()
    }

    /// Fills from the hub out to a curve.
    fn fill(&self, painter: &Painter, score: impl Fn(usize) -> f32, colour: Color32) {
        let mut mesh = Mesh::default();
        for (index, (inner, outer)) in (0u32..).zip(self.curve(|_| 0.0).into_iter().zip(self.curve(score))) {
            mesh.colored_vertex(inner, colour);
            mesh.colored_vertex(outer, colour);
            if index > 0 {
                mesh.add_triangle(2 * index - 2, 2 * index - 1, 2 * index);
                mesh.add_triangle(2 * index - 1, 2 * index, 2 * index + 1);
            }
        }
        painter.add(mesh);
    }
}

fn angle_of(point: usize) -> f32 {
    point as f32 * TAU / POINTS as f32
}

fn outward(angle: f32) -> Vec2 {
    Vec2::angled(-angle)
}

pub(super) fn words(setup: &Setup) -> Words {
    let side = if setup.array.axes().is_vertical_line() { "from the side" } else { "from above" };
    Words {
        captions: vec![side.into(), "click to steer".into()],
        help: "The array is in the middle. The blue lobes are the CNN's map and the white line is SRP-PHAT's; peaks \
               below the dashed line are passed over.\n\n\
               Click a source to follow it with the beam, or anywhere else to hold that direction. A right-click or \
               a long press ignores 30° around it, and another takes that back.",
    }
}

pub(super) fn show(ui: &mut Ui, snapshot: &Snapshot, setup: &Setup, settings: &mut Settings) {
    let vertical = setup.array.axes().is_vertical_line();
    let (whole, painter) = ui.allocate_painter(ui.available_size(), Sense::hover());
    let (rest, footer) = whole.rect.split_top_bottom_at_y(whole.rect.bottom() - LEGEND_HEIGHT);
    let has_list = rest.width() >= NARROWEST_WITH_LIST;
    let (area, list) = rest.split_left_right_at_x(rest.right() - if has_list { LIST_WIDTH } else { 0.0 });
    let mut response = named(ui.interact(area, ui.scope_id().with("dial"), Sense::CLICK), "Direction dial");
    let dial = Dial::fit(area, &snapshot.map.cnn);

    dial.fill(&painter, |_| 1.0, WELL);
    for score in [0.0, 1.0] {
        painter.line(dial.curve(|_| score), GRID);
    }
    for &point in dial.points.iter().take(POINTS).filter(|&&point| point % (POINTS / 12) == 0) {
        let (angle, degrees) = (angle_of(point), (point % POINTS * 360 / POINTS) as i32);
        painter.line_segment([dial.at(angle, 0.0), dial.at(angle, 1.0)], GRID);
        let degrees = if vertical && degrees > 180 { degrees - 360 } else { degrees };
        let at = dial.at(angle, 1.0) + outward(angle) * vec2(16.0, 11.0);
        let number = label(&painter, at, Align2::CENTER_CENTER, format!("{degrees}°"));
        response |= hotspot(ui, number, &format!("{degrees}° on the dial"));
    }
    let is_ignored =
        |point: usize| settings.ignore.iter().any(|sector| sector.contains(angle_of(point).to_degrees()));
    dial.fill(&painter, |point| f32::from(is_ignored(point)), ALARM.gamma_multiply(0.2));
    painter.extend(threshold_line(&dial.curve(|_| snapshot.faintest_score)));
    dial.fill(&painter, |point| snapshot.map.cnn[point], CNN.gamma_multiply(0.55));
    painter.line(dial.curve(|point| snapshot.map.cnn[point]), (1.5, CNN));
    painter.line(dial.curve(|point| snapshot.map.srp[point]), (1.0, BRIGHT));
    for place in paint::mic_places(&setup.array, !vertical) {
        painter.circle_filled(dial.centre + place * dial.radius * HUB * 0.65, 2.5, FAINT);
    }

    for source in &snapshot.sources {
        let (angle, colour) = (source.main_angle_deg().to_radians(), source_colour(source.id));
        let tip = dial.at(angle, 1.0) - outward(angle) * 8.0;
        painter.line_segment([dial.at(angle, 0.0), tip], (2.0, colour));
        response |=
            hotspot(ui, badge(&painter, tip, source.id), &format!("Source {} on the dial", source.id));
    }
    if let Some(angle_deg) = beam_angle_deg(snapshot, settings.steer, vertical) {
        let arc = (-6..=6).map(|step| dial.at((angle_deg + 3.0 * step as f32).to_radians(), 1.0));
        painter.line(arc.collect(), BEAM);
    }
    if let Some(at) = response.interact_pointer_pos() {
        let angle_deg = -(at - dial.centre).angle().to_degrees();
        if response.clicked() {
            settings.steer = steer_at(angle_deg, snapshot, vertical);
        } else if response.secondary_clicked() && !vertical {
            toggle_sector(&mut settings.ignore, angle_deg);
        }
    }
    if snapshot.sources.is_empty() {
        let text =
            if setup.live && has_list { "No source. Talk or clap near the array." } else { "No source" };
        ui.new_child(UiBuilder::new().max_rect(if has_list { list } else { area })).label(text);
    } else if has_list {
        source_list(&painter, list, &snapshot.sources);
    } else {
        source_corners(&painter, area, &snapshot.sources);
    }
    legend(&painter, footer);
}

/// Where the beam points, or will once it runs.
fn beam_angle_deg(snapshot: &Snapshot, steer: Steer, vertical: bool) -> Option<f32> {
    snapshot.beam.and_then(|beam| beam.azimuth_deg.or(beam.elevation_deg)).or(match steer {
        Steer::Toward { azimuth_deg, elevation_deg } => {
            elevation_deg.filter(|_| vertical).or(Some(azimuth_deg - snapshot.yaw_deg))
        }
        Steer::Source(id) => {
            snapshot.sources.iter().find(|source| source.id == id).map(Source::main_angle_deg)
        }
        Steer::Track | Steer::Talkers => None,
    })
}

/// A click near a source follows it, and one elsewhere holds that direction.
fn steer_at(angle_deg: f32, snapshot: &Snapshot, vertical: bool) -> Steer {
    let is_near = |source: &&Source| azimuth_gap_deg(source.main_angle_deg(), angle_deg) < 10.0;
    match snapshot.sources.iter().find(is_near) {
        Some(source) => Steer::Source(source.id),
        None if vertical => {
            Steer::Toward { azimuth_deg: 0.0, elevation_deg: Some(angle_deg.clamp(-90.0, 90.0)) }
        }
        None => Steer::Toward {
            azimuth_deg: (angle_deg + snapshot.yaw_deg).rem_euclid(360.0),
            elevation_deg: None,
        },
    }
}

fn toggle_sector(sectors: &mut Vec<Sector>, azimuth_deg: f32) {
    match sectors.iter().position(|sector| sector.contains(azimuth_deg)) {
        Some(place) => drop(sectors.remove(place)),
        None => sectors.extend(Sector::new(azimuth_deg.round(), SECTOR_WIDTH_DEG)),
    }
}

fn threshold_line(points: &[Pos2]) -> Vec<Shape> {
    Shape::dashed_line(points, Stroke::new(1.0, FAINT.gamma_multiply(0.7)), 3.0, 4.0)
}

fn source_corners(painter: &Painter, area: Rect, sources: &[Source]) {
    for (source, corner) in
        sources.iter().zip([Align2::LEFT_TOP, Align2::RIGHT_TOP, Align2::LEFT_BOTTOM, Align2::RIGHT_BOTTOM])
    {
        let rect = corner.align_size_within_rect(vec2(46.0, 18.0), area);
        badge(painter, rect.left_center() + vec2(9.0, 0.0), source.id);
        painter.text(
            rect.left_center() + vec2(20.0, 0.0),
            Align2::LEFT_CENTER,
            whole_degrees(source.main_angle_deg()),
            FontId::proportional(12.5),
            BRIGHT,
        );
    }
}

fn source_list(painter: &Painter, list: Rect, sources: &[Source]) {
    let row_height = (list.height() / 4.0).min(52.0);
    for (row, source) in sources.iter().enumerate() {
        let corner = list.left_top() + vec2(0.0, row as f32 * row_height);
        badge(painter, corner + vec2(9.0, 9.0), source.id);
        painter.text(
            corner + vec2(23.0, 0.0),
            Align2::LEFT_TOP,
            whole_degrees(source.main_angle_deg()),
            FontId::proportional(16.0),
            BRIGHT,
        );
        let kind = if source.speech > 0.5 { "talker" } else { "other" };
        label(painter, corner + vec2(LIST_WIDTH - 1.0, 4.0), Align2::RIGHT_TOP, kind);
        let height = source.azimuth_deg.and(source.elevation_deg).map_or(String::new(), |degrees| {
            format!("{:.0}° {}, ", degrees.abs(), if degrees < -0.5 { "down" } else { "up" })
        });
        label(
            painter,
            corner + vec2(0.0, 20.0),
            Align2::LEFT_TOP,
            format!("{height}{:.0}% sure", 100.0 * source.confidence),
        );
    }
}

fn legend(painter: &Painter, footer: Rect) {
    const SAMPLE: f32 = 10.0;
    let names = ["CNN", "SRP-PHAT", "threshold", "beam"];
    let width: f32 = names.iter().map(|name| SAMPLE + 3.0 + size_of(painter, name).x).sum();
    let gap = ((footer.width() - width) / 3.0).clamp(1.0, 14.0);
    let mut left = footer.center() - vec2((width + 3.0 * gap) / 2.0, 0.0);
    for (index, name) in names.into_iter().enumerate() {
        let sample = [left, left + vec2(SAMPLE, 0.0)];
        painter.extend(match index {
            0 => vec![Shape::line_segment(sample, (7.0, CNN))],
            1 => vec![Shape::line_segment(sample, (1.0, BRIGHT))],
            2 => threshold_line(&sample),
            _ => vec![Shape::line_segment(sample, BEAM)],
        });
        left.x = label(painter, sample[1] + vec2(3.0, 0.0), Align2::LEFT_CENTER, name).right() + gap;
    }
}
