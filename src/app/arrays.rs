//! `pinna arrays`.

use super::terminal::print;
use crate::Array;
use crate::array::presets;
use crate::error::Result;

pub(super) fn run(name: Option<&str>) -> Result<()> {
    if let Some(name) = name {
        return print(presets::find(name)?.file);
    }
    let mut table = format!("{:<23}{:<6}{:<10}{:<7}device\n", "preset", "mics", "channels", "shape");
    for preset in presets::ALL {
        let array = Array::from_toml(preset.file)?;
        let (mics, channels, shape) =
            (array.mics().len(), array.channels.unwrap_or(0), array.axes().shape.name());
        table += &format!("{:<23}{mics:<6}{channels:<10}{shape:<7}{}", preset.id, array.name());
        table += &preset.doubt().map_or("\n".into(), |doubt| format!(" (unverified: {doubt})\n"));
    }
    print(&table)
}
