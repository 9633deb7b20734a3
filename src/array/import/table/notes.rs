//! The lines around the rows: the header, titles and comments.

use super::columns;
use super::header::{Column, Header, Role};
use super::unit::Unit;
use crate::error::{Result, refuse};
use crate::table_row::{Row, number, words};

/// No array is this small, so a note whose unit would make it so is about something else.
const SMALLEST_M: f64 = 0.01;

/// Takes the header from the lines `above` the rows, and makes sure that no other of them is a row.
pub(super) fn find_header(above: &[Row], rows: &mut [Row]) -> Result<Header> {
    let last_header = |is_comment| {
        above.iter().rev().filter(move |row| row.is_comment == is_comment).filter_map(Header::of)
    };
    let fits = |header: &Header| header.columns.len() == rows[0].cells.len();
    // NumPy writes its header as a comment.
    let commented =
        || last_header(true).find(|header| header.is_bare() && (fits(header) || !header.says_nothing()));
    let mut header = last_header(false).next().or_else(commented);

    columns::join_names(rows, header.as_ref());
    let header_line = header.as_ref().map(|header| header.line);
    for row in above.iter().filter(|row| header_line.is_none_or(|line| row.line > line)) {
        let is_units = header.as_mut().is_some_and(|header| header.take_units(row));
        if !is_units && !row.is_comment && !is_title(row, &rows[0], header_line.is_some()) {
            refuse!(
                "line {} lacks a number for x or y; complete it, or put # before it if it is no microphone",
                row.line
            );
        }
    }
    match header {
        Some(mut header) => {
            columns::add_row_names(&mut header, rows);
            Ok(header)
        }
        None => {
            let is_title_of_column =
                |cell: &String| words(cell).count() <= 2 && Column::titled(cell).role != Role::Unknown;
            let is_as_wide =
                |row: &&Row| (row.delimiter, row.cells.len()) == (rows[0].delimiter, rows[0].cells.len());
            let mut titles = above.iter().filter(|row| !row.is_comment).filter(is_as_wide);
            match titles.find(|row| row.cells.iter().any(is_title_of_column)) {
                Some(row) => refuse!("line {} names columns, but not both `x` and `y`; name those", row.line),
                None => columns::assume(rows),
            }
        }
    }
}

/// Whether `row`, which has too few numbers, is unlike the `first` whole row in more than that.
fn is_title(row: &Row, first: &Row, is_under_header: bool) -> bool {
    let parted_alike = row.parted_by(first.delimiter);
    let row = if parted_alike.numbers() > 0 { &parted_alike } else { row };
    let begins_as_number =
        |cell: &&String| cell.trim_start_matches(['-', '+', '.']).starts_with(char::is_numeric);
    let numeric: Vec<&String> = row.cells.iter().filter(begins_as_number).collect();
    let has_word = |cell: &String| !begins_as_number(&cell) && words(cell).any(|word| word.len() > 1);
    let is_unlike = row.delimiter != first.delimiter
        || number(first.cell(0)).is_some() && row.cells.len() != first.cells.len();
    let is_count =
        |cell: &String| row.delimiter == ' ' && cell.starts_with(|digit| ('1'..='9').contains(&digit));
    let is_error = |cell: &String| cell.starts_with('#') || cell == "nan";
    let is_date =
        |cell: &String| cell.len() == 10 && cell.split(['-', '.', '/']).filter_map(number).count() == 3;
    let is_named_alike =
        first.cell(0).contains(char::is_alphabetic) && words(row.cell(0)).eq(words(first.cell(0)));
    match numeric[..] {
        _ if is_named_alike && row.cell(0).contains(char::is_numeric) => false,
        _ if row.numbers() == 0 && row.cells.iter().any(is_date) => true,
        _ if row.cells.iter().any(is_error) || !row.cells.iter().any(has_word) => false,
        [] => is_unlike || !is_under_header,
        [only] => is_unlike || !is_under_header && is_count(only) && !only.contains(['.', ',']),
        _ => row.delimiter != first.delimiter,
    }
}

/// The unit that the titles and comments give, or else the metre.
pub(super) fn noted_unit(notes: &[Row], header: &Header, rows: &[Row]) -> Result<Unit> {
    let extent = |axis: usize| {
        let values = || rows.iter().filter_map(|row| number(row.cell(header.place(Role::Axis(axis))?)));
        values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min)
    };
    let size = (0..3).map(extent).fold(0.0, f64::max);
    let noted = notes.iter().filter_map(|note| Some((note.line, Unit::in_note(note)?)));
    let mut noted = noted.filter(|(_, unit)| size / unit.0 >= SMALLEST_M);
    let Some((line, unit)) = noted.next() else { return Ok(Unit::METRE) };
    match noted.find(|(_, other)| *other != unit) {
        Some((other, _)) => {
            refuse!("line {line} and line {other} give different units; state it in the header, as `x (mm)`")
        }
        None => Ok(unit),
    }
}
