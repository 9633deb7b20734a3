//! The sky view: where the sound of the last moment came from, with the sources on it.

use eframe::egui::{Color32, ColorImage, Painter, Pos2, Rect, Sense, Ui, Vec2, vec2};
use glam::Vec3;

use super::card::Words;
use crate::Steer;
use crate::app::window::paint::{
    BEAM, Texture, WHOLE, badge, heat_colour, hotspot, named, size_of, source_colour, tag,
};
use crate::app::window::run::{Settings, Setup, Snapshot};
use crate::array::unit_vector;
use crate::sky::{Projection, SkyMap, SkyPicture};

/// The time in which a vote fades to a third.
const MEMORY_S: f64 = 0.5;
/// The picture has about so many pixels, which is a few for each value of the map.
const PIXELS: f32 = 24_000.0;

#[derive(Default)]
pub(super) struct SkyView {
    /// They are made when the view is first shown.
    sky: Option<(SkyMap, SkyPicture)>,
    time_s: f64,
    texture: Texture,
}

pub(super) fn words(setup: &Setup) -> Words {
    Words {
        captions: vec![Projection::new(setup.array.axes()).caption().into(), "click to steer".into()],
        help: "The brighter a direction, the more of the last moment's sound in the band fits it. Rings mark the \
               sources that are tracked, and a cross the beam. The lines are 30° of azimuth and elevation apart.\n\n\
               Click a source's number to follow it with the beam, or anywhere else to hold that direction.",
    }
}

impl SkyView {
    pub fn take(&mut self, snapshot: &Snapshot, setup: &Setup) {
        if self.sky.is_none() && snapshot.sky_points.is_empty() {
            return;
        }
        let elapsed_s = snapshot.time_s - std::mem::replace(&mut self.time_s, snapshot.time_s);
        let (map, _) = self.sky(setup);
        map.fade(if elapsed_s < 0.0 { 0.0 } else { (-elapsed_s / MEMORY_S).exp() });
        map.add(&snapshot.sky_points);
    }

    fn sky(&mut self, setup: &Setup) -> &mut (SkyMap, SkyPicture) {
        self.sky.get_or_insert_with(|| {
            let (map, projection) = (SkyMap::new(&setup.array), Projection::new(setup.array.axes()));
            let size = [projection.aspect(), projection.aspect().recip()]
                .map(|ratio| (PIXELS * ratio).sqrt() as usize);
            let picture = SkyPicture::new(&map, &projection, size);
            (map, picture)
        })
    }

    pub fn show(&mut self, ui: &mut Ui, snapshot: &Snapshot, setup: &Setup, settings: &mut Settings) {
        let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::CLICK);
        let (response, projection) = (named(response, "Sky map"), Projection::new(setup.array.axes()));
        let shape = vec2(projection.aspect(), 1.0);
        let scale = ((response.rect.size() - Vec2::splat(8.0)) / shape).min_elem().max(1.0);
        let rect = Rect::from_center_size(response.rect.center(), shape * scale);
        let at = |place: glam::Vec2| rect.lerp_inside(place.to_array());

        let (map, picture) = self.sky(setup);
        let pixels =
            picture.brightness(map).map(|brightness| brightness.map_or(Color32::TRANSPARENT, heat_colour));
        let image = ColorImage::new(picture.size, pixels.collect());
        painter.image(self.texture.show(ui, image), rect, WHOLE, Color32::WHITE);
        for line in projection.graticule() {
            painter.line(line.into_iter().map(at).collect(), (1.0, Color32::from_white_alpha(28)));
        }
        label_graticule(&painter, projection.labels().into_iter().map(|(place, text)| (at(place), text)));

        if let Some(toward) = beam_toward(snapshot, settings.steer) {
            let centre = at(projection.place(toward));
            for arm in [Vec2::X, Vec2::Y, -Vec2::X, -Vec2::Y] {
                painter.line_segment([centre + 5.0 * arm, centre + 11.0 * arm], (2.0, BEAM.color));
            }
        }
        for source in &snapshot.sources {
            let centre = at(projection.place(source.toward()));
            painter.circle_stroke(centre, 13.0, (2.0, source_colour(source.id)));
            let beside = response.rect.shrink(9.0).clamp(centre + vec2(15.0, -15.0));
            if hotspot(ui, badge(&painter, beside, source.id), &format!("Source {} in the sky", source.id))
                .clicked()
            {
                settings.steer = Steer::Source(source.id);
            }
        }

        let pointed = |at: Pos2| projection.toward(<[f32; 2]>::from((at - rect.min) / rect.size()).into());
        if let Some(toward) = response.hover_pos().or(response.interact_pointer_pos()).and_then(pointed) {
            let axes = setup.array.axes();
            let bearing = axes.bearing(axes.to_model(toward));
            if response.clicked() {
                let azimuth_deg = (bearing.azimuth_deg.unwrap_or(0.0) + snapshot.yaw_deg).rem_euclid(360.0);
                settings.steer = Steer::Toward { azimuth_deg, elevation_deg: bearing.elevation_deg };
            }
            let angles = [("azimuth", bearing.azimuth_deg), ("elevation", bearing.elevation_deg)];
            let angles =
                angles.into_iter().filter_map(|(name, angle_deg)| Some(format!("{name} {:.0}°", angle_deg?)));
            response.on_hover_text_at_pointer(Vec::from_iter(angles).join(", "));
        }
    }
}

/// Leaves out the labels that would cover earlier ones.
fn label_graticule(painter: &Painter, labels: impl Iterator<Item = (Pos2, String)>) {
    let mut taken: Vec<Rect> = Vec::new();
    for (at, text) in labels {
        let size = size_of(painter, &text);
        let centre = painter.clip_rect().shrink2(size / 2.0 + vec2(2.0, 0.0)).clamp(at);
        let rect = Rect::from_center_size(centre, size);
        if taken.iter().all(|other| !other.expand2(vec2(14.0, 20.0)).intersects(rect)) {
            tag(painter, rect, &text);
            taken.push(rect);
        }
    }
}

/// Where the beam points, or the direction that it will hold once it runs.
fn beam_toward(snapshot: &Snapshot, steer: Steer) -> Option<Vec3> {
    let (azimuth_deg, elevation_deg) = match (snapshot.beam, steer) {
        (Some(beam), _) => (beam.azimuth_deg.unwrap_or(0.0), beam.elevation_deg),
        (None, Steer::Toward { azimuth_deg, elevation_deg }) => {
            (azimuth_deg - snapshot.yaw_deg, elevation_deg)
        }
        (None, _) => return None,
    };
    Some(unit_vector(azimuth_deg.to_radians(), elevation_deg.unwrap_or(0.0).to_radians()))
}
