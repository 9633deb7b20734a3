//! Wording that messages share.

/// "1 channel", "2 channels".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// To the nearest degree, so that 359.6° is "0°".
pub(crate) fn whole_degrees(angle_deg: f32) -> String {
    format!("{}°", angle_deg.round() as i32 % 360)
}
