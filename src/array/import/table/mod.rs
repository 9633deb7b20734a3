//! A table with a row of coordinates for each microphone, as people type it or a spreadsheet saves it.
//!
//! A wrong guess would give confident wrong angles, so whatever could be read in two ways is refused.

mod columns;
mod header;
mod notes;
#[cfg(test)]
mod tests;
mod unit;

use crate::array::{Array, MAX_MICS, Mic};
use crate::error::{Result, refuse};
use crate::table_row::{Row, number, words};
use header::{Header, Role};
use notes::{find_header, noted_unit};
use unit::Unit;

pub(super) fn parse(text: &str) -> Result<Array> {
    let lines = text.split_terminator('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    let mut notes: Vec<Row> = (1..).zip(lines).filter_map(|(line, text)| Row::parse(line, text)).collect();
    let Some(first) = notes.iter().position(|row| !row.is_comment && row.numbers() >= 2) else {
        refuse!(
            "there is no microphone in it; `pinna arrays respeaker-usb-v2` prints an array file to start from"
        );
    };
    let mut rows: Vec<Row> = notes.extract_if(first.., |row| !row.is_comment).collect();
    if let Some(row) = rows.get(MAX_MICS) {
        refuse!(
            "line {}: the table has {} rows; an array has 2 to {MAX_MICS} microphones",
            row.line,
            rows.len()
        );
    }
    if let Some(row) = rows.iter().find(|row| row.delimiter == ',')
        && let Some(other) = rows.iter().find(|row| row.delimiter != ',' && row.has_decimal_comma())
    {
        refuse!(
            "line {} lacks a number, or parts its cells by the decimal comma of line {}; write the rows alike",
            row.line,
            other.line
        );
    }
    let header = find_header(&notes[..first], &mut rows)?;
    header.check()?;
    columns::check_the_rest(&header, &rows)?;

    let units = match header.units()? {
        Some(units) => units,
        None => [noted_unit(&notes, &header, &rows)?; 3],
    };
    refuse_what_spreadsheets_add(&header, units, &rows)?;
    let mics = rows.iter().enumerate().map(|(place, row)| read_mic(&header, units, row, place));
    Array::new(mics.collect::<Result<Vec<_>>>()?)
}

/// A row of totals would pass for a microphone, and 1,032 mm for about one.
fn refuse_what_spreadsheets_add(header: &Header, units: [Unit; 3], rows: &[Row]) -> Result<()> {
    let is_total =
        |row: &&Row| words(row.cell(0)).any(|word| ["total", "sum", "mean", "average"].contains(&word));
    if let Some(row) = rows.iter().find(is_total) {
        refuse!("line {}: `{}` is no microphone; leave that row out", row.line, row.cell(0));
    }
    let in_millimetres = (0..3).filter(|&axis| units[axis] == Unit::MILLIMETRE);
    let columns = in_millimetres.filter_map(|axis| header.place(Role::Axis(axis)));
    let mut cells = columns.flat_map(|column| rows.iter().map(move |row| (row.line, row.cell(column))));
    let has_commas = cells.clone().any(|(_, cell)| cell.contains(','));
    let is_thousands =
        |cell: &str| matches!(cell.trim_start_matches('-').as_bytes(), [b'1', b',' | b'.', _, _, _]);
    match cells.find(|(_, cell)| has_commas && is_thousands(cell)) {
        Some((line, cell)) => refuse!(
            "line {line}: `{cell}` could be thousands; write them with no separator, and decimals with points"
        ),
        None => Ok(()),
    }
}

fn read_mic(header: &Header, mut units: [Unit; 3], row: &Row, place: usize) -> Result<Mic> {
    let (line, cell) = (row.line, |role| header.place(role).map(|column| row.cell(column)));
    if let Some(name) = cell(Role::Unit).filter(|name| !name.is_empty()) {
        let Some(unit) = Unit::named(name) else {
            refuse!("line {line}: the unit `{name}` is not known; give m, cm, mm or in")
        };
        units = [unit; 3];
    }
    let mut position_m = [0.0; 3];
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let Some(cell) = cell(Role::Axis(axis)) else { continue };
        position_m[axis] = match number(cell) {
            Some(value) => (value / units[axis].0) as f32,
            None if cell.is_empty() => refuse!("line {line}: {name} is empty; give a number"),
            None => {
                refuse!("line {line}: {name} is `{cell}`; give a plain number, with any unit in the header")
            }
        };
    }
    let channel = match cell(Role::Channel).map(|cell| (cell, number(cell))) {
        None => place,
        Some((_, Some(channel))) if channel >= 0.0 && channel.fract() == 0.0 => channel as usize,
        Some((cell, _)) => {
            refuse!("line {line}: the channel is `{cell}`; give a whole number, counted from 0")
        }
    };
    Ok(Mic::new(channel, position_m))
}
