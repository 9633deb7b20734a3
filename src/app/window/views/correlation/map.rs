//! One pair's correlations as a picture: banks upward, lags across.

use eframe::egui::{
    Align2, Color32, ColorImage, Painter, Rect, Sense, Shape, Stroke, TextureId, Ui, pos2, remap, vec2,
};

use super::pair::{channels_of, mics_of};
use crate::Source;
use crate::app::window::paint::{BRIGHT, GRID, WELL, WHOLE, heat_colour, label, round_step, source_colour};
use crate::app::window::run::Setup;

/// The correlation at the dark end of the colour map. Lower ones say nothing more.
const DARKEST: f32 = -0.5;
const THUMBNAIL: usize = 32;
/// Every graphics driver takes a texture that is this wide.
const WIDEST_TEXTURE: usize = 2048;

fn colour(correlation: f32) -> Color32 {
    heat_colour(remap(correlation, DARKEST..=1.0, 0.0..=1.0))
}

/// The pixel at `[x, y]` of a picture of `size`, where `values` is `[bank][lag]`.
fn pixel(values: &[f32], banks: usize, size: [usize; 2], [x, y]: [usize; 2]) -> Color32 {
    let (lags, nearest) =
        (values.len() / banks, |at: usize, of: usize, len: usize| (2 * at + 1) * len / (2 * of));
    colour(values[(banks - 1 - nearest(y, size[1], banks)) * lags + nearest(x, size[0], lags)])
}

pub(super) fn image(values: &[f32], banks: usize) -> ColorImage {
    let size @ [width, _] = [(values.len() / banks).min(WIDEST_TEXTURE), banks];
    ColorImage::new(
        size,
        (0..width * banks).map(|at| pixel(values, banks, size, [at % width, at / width])).collect(),
    )
}

/// All pairs in rows of `columns`, each resampled to the same square.
pub(super) fn thumbnails<'a>(
    pairs: impl ExactSizeIterator<Item = Option<&'a [f32]>>,
    banks: usize,
    columns: usize,
) -> ColorImage {
    let mut sheet =
        ColorImage::filled([columns, pairs.len().div_ceil(columns)].map(|cells| cells * THUMBNAIL), WELL);
    for (pair, values) in pairs.enumerate().filter_map(|(pair, values)| Some((pair, values?))) {
        for [x, y] in (0..THUMBNAIL * THUMBNAIL).map(|at| [at % THUMBNAIL, at / THUMBNAIL]) {
            sheet[(pair % columns * THUMBNAIL + x, pair / columns * THUMBNAIL + y)] =
                pixel(values, banks, [THUMBNAIL; 2], [x, y]);
        }
    }
    sheet
}

pub(super) struct PairMap<'a> {
    pub setup: &'a Setup,
    pub pair: usize,
    pub values: &'a [f32],
    pub in_samples: bool,
}

impl PairMap<'_> {
    pub fn show(&self, ui: &mut Ui, texture: TextureId, sources: &[Source]) {
        let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::hover());
        let plot =
            Rect::from_min_max(response.rect.min + vec2(31.0, 16.0), response.rect.max - vec2(40.0, 28.0));
        let (array, gcc) = (&self.setup.array, &self.setup.gcc);

        // Lags are in samples from here on.
        let (mics, (first, second)) = (array.turned_positions_m(), mics_of(self.setup, self.pair));
        let baseline = (mics[first] - mics[second]) * self.setup.rate_hz / array.speed_of_sound_m_s();
        let possible = baseline.length();
        let (banks, lags) = (gcc.banks.len(), gcc.pairs[self.pair].lags());
        let covered = lags as f32 * gcc.lag_step as f32 / 2.0;
        // A user's network sees all of its lags, whether or not a sound can have them.
        let seen = if self.setup.has_own_network { covered } else { possible };
        let widest = seen.max(1.1 * possible);
        let x = |lag: f32| remap(lag, -widest..=widest, plot.x_range());

        painter.rect_filled(plot, 0.0, WELL);
        let picture = Rect::from_x_y_ranges(x(-covered)..=x(covered), plot.y_range());
        let shown = Rect::from_x_y_ranges(x(-seen)..=x(seen), plot.y_range());
        painter.with_clip_rect(shown).image(texture, picture, WHOLE, Color32::WHITE);
        for edge in [x(-possible), x(possible)] {
            painter.extend(Shape::dashed_line(
                &[pos2(edge, plot.top()), pos2(edge, plot.bottom())],
                Stroke::new(1.0, BRIGHT),
                4.0,
                3.0,
            ));
        }
        label(
            &painter,
            plot.center_top() - vec2(0.0, 2.0),
            Align2::CENTER_BOTTOM,
            format!("possible lags: ±{}", self.lag_text(possible)),
        );
        // Where each source should have its stripe.
        for source in sources {
            let tip = pos2(x(baseline.dot(source.toward())), plot.bottom() - 9.0);
            let corners = vec![tip, tip + vec2(6.0, 9.0), tip + vec2(-6.0, 9.0)];
            painter.add(Shape::convex_polygon(corners, source_colour(source.id), Stroke::new(1.0, WELL)));
        }

        let centres_hz: Vec<f32> =
            gcc.banks.sums(|bin| bin as f32 * self.setup.rate_hz / gcc.fft as f32).collect();
        frequency_axis(&painter, plot, &centres_hz);
        self.lag_axis(&painter, plot, widest);
        colour_bar(&painter, Rect::from_x_y_ranges(plot.right() + 6.0..=plot.right() + 15.0, plot.y_range()));

        if let Some(at) = response.hover_pos().filter(|&at| shown.contains(at)) {
            let bank = (remap(at.y, plot.bottom()..=plot.top(), 0.0..=banks as f32) as usize).min(banks - 1);
            let index = (remap(at.x, picture.x_range(), 0.0..=lags as f32) as usize).min(lags - 1);
            let lag = self.lag_text((index as f32 - (lags / 2) as f32) * gcc.lag_step as f32);
            response.on_hover_text_at_pointer(format!(
                "{:.0} Hz, {lag}: {:.2}",
                centres_hz[bank],
                self.values[bank * lags + index]
            ));
        }
    }

    fn lag_text(&self, lag: f32) -> String {
        if self.in_samples {
            format!("{lag:.2} samples")
        } else {
            format!("{:.0} µs", lag * 1e6 / self.setup.rate_hz)
        }
    }

    fn lag_axis(&self, painter: &Painter, plot: Rect, widest: f32) {
        let (unit, widest) = if self.in_samples {
            (format!("{:.0} kHz samples", self.setup.rate_hz / 1e3), widest)
        } else {
            ("µs".to_owned(), widest * 1e6 / self.setup.rate_hz)
        };
        let step = round_step(2.0 * widest * 36.0 / plot.width());
        for tick in (-50..=50).map(|tick| tick as f32 * step).filter(|tick| tick.abs() <= widest) {
            let x = remap(tick, -widest..=widest, plot.x_range());
            painter.vline(x, plot.bottom()..=plot.bottom() + 3.0, GRID);
            label(painter, pos2(x, plot.bottom() + 3.0), Align2::CENTER_TOP, (tick * 1e3).round() / 1e3);
        }
        let (first, second) = channels_of(self.setup, self.pair);
        label(
            painter,
            plot.center_bottom() + vec2(0.0, 15.0),
            Align2::CENTER_TOP,
            format!("lag of channel {second} behind {first} ({unit})"),
        );
    }
}

fn frequency_axis(painter: &Painter, plot: Rect, centres_hz: &[f32]) {
    label(painter, plot.left_top() - vec2(4.0, 2.0), Align2::RIGHT_BOTTOM, "Hz");
    let mut last_y = f32::INFINITY;
    for tick_hz in [250.0, 500.0, 1000.0, 2000.0, 4000.0, 6000.0, 10e3, 20e3, 40e3, 80e3] {
        let Some(bank) = centres_hz.windows(2).position(|pair| (pair[0]..pair[1]).contains(&tick_hz)) else {
            continue;
        };
        let place =
            bank as f32 + 0.5 + (tick_hz - centres_hz[bank]) / (centres_hz[bank + 1] - centres_hz[bank]);
        let y = remap(place, 0.0..=centres_hz.len() as f32, plot.bottom()..=plot.top());
        if y > last_y - 12.0 || y < plot.top() + 4.0 {
            continue;
        }
        last_y = y;
        painter.hline(plot.left() - 3.0..=plot.left(), y, GRID);
        label(painter, pos2(plot.left() - 4.0, y), Align2::RIGHT_CENTER, tick_hz);
    }
}

fn colour_bar(painter: &Painter, bar: Rect) {
    let y = |correlation: f32| remap(correlation, DARKEST..=1.0, bar.bottom()..=bar.top());
    for step in 0..60 {
        let correlation = remap(step as f32, 0.0..=60.0, DARKEST..=1.0);
        painter.rect_filled(bar.with_max_y(y(correlation)), 0.0, colour(correlation));
    }
    for correlation in [DARKEST, 0.0, 0.5, 1.0] {
        label(painter, pos2(bar.right() + 3.0, y(correlation)), Align2::LEFT_CENTER, correlation);
    }
}
