//! Decides what each column of the rows holds, and refuses one that could mean something else.

use std::collections::HashSet;

use super::header::{Column, Header, Role};
use super::unit::Unit;
use crate::array::MAX_CHANNELS;
use crate::error::{Result, refuse};
use crate::table_row::{Row, number, words};

const NAME_THEM: &str = "name every column in a header, such as `channel x y z`";

/// Where spaces part the cells, they have also parted names such as "front left" and "Mic 1".
pub(super) fn join_names(rows: &mut [Row], header: Option<&Header>) {
    let has_two_labels =
        |header: &Header| header.columns.iter().take(2).all(|column| column.role == Role::Unknown);
    if header.is_some_and(|header| has_two_labels(header) || header.columns[0].role != Role::Unknown) {
        return;
    }
    let is_word = |cell: &str| !cell.is_empty() && cell.chars().all(char::is_alphabetic);
    let is_named = |row: &Row| row.delimiter == ' ' && row.cell(0).starts_with(char::is_alphabetic);
    for row in rows.iter_mut().filter(|row| is_named(row)) {
        while is_word(row.cell(1)) && !["nan", "na", "inf", "null", "none"].contains(&row.cell(1)) {
            row.join_name();
        }
    }
    let is_spare = header.is_some_and(|header| rows.iter().all(|row| row.cells.len() > header.columns.len()));
    let is_numbered = |row: &Row| {
        is_named(row)
            && row.cell(0) == rows[0].cell(0)
            && row.cell(1).parse::<u8>().is_ok()
            && row.cells.len() > 3
    };
    if rows.iter().all(is_numbered) && (is_spare || are_distinct(rows, 1)) {
        rows.iter_mut().for_each(Row::join_name);
    }
}

/// R and pandas give their first column no title.
pub(super) fn add_row_names(header: &mut Header, rows: &[Row]) {
    let has_one_more = |row: &Row| row.cells.len() == header.columns.len() + 1;
    if rows.iter().all(has_one_more) && (is_text(rows, 0) || counts_rows(rows, 0)) {
        header.columns.insert(0, Column::titled(""));
    }
}

/// For a table with no header: x and y, then perhaps z; before them perhaps a name or the row's number.
pub(super) fn assume(rows: &[Row]) -> Result<Header> {
    let (line, width) = (rows[0].line, rows[0].cells.len());
    if let Some(other) = rows.iter().find(|row| row.cells.len() != width) {
        refuse!(
            "line {} has {} cells and line {line} has {width}; give every row the same, and put # before a title",
            other.line,
            other.cells.len()
        );
    }
    if rows.iter().take(2).map(|row| words(row.cell(0)).next()).eq([Some("x"), Some("y")]) {
        refuse!("line {line}: the axes are in rows; turn the table, so that each microphone has a row");
    }
    let others_differ = rows.iter().any(|row| row.cells[1..] != rows[0].cells[1..]);
    let has_coordinate_in_name = |row: &Row| {
        row.cell(0)
            .rsplit_once([' ', ':'])
            .is_some_and(|(_, last)| last.contains('.') && number(last).is_some())
    };
    let titles: &[&str] = match width {
        3 if counts_rows(rows, 0) && others_differ => {
            refuse!("line {line}: the first column could be x or the row's number; {NAME_THEM}")
        }
        3 if rows.iter().any(has_coordinate_in_name) => {
            refuse!("line {line}: a name and x share a cell; part them as the other cells are parted")
        }
        3 if is_text(rows, 0) => &["", "x", "y"],
        2 => &["x", "y"],
        3 => &["x", "y", "z"],
        4 => &["", "x", "y", "z"],
        _ => refuse!("line {line} has {width} cells, where x, y and z are due; {NAME_THEM}"),
    };
    if width == 4
        && let Some(row) = first_out_of_count(rows, 0)
    {
        refuse!(
            "line {}: the first column does not count the rows, so it must mean something; {NAME_THEM}",
            row.line
        );
    }
    Ok(Header { line, columns: titles.iter().map(|title| Column::titled(title)).collect() })
}

/// Refuses what would be passed over, but could be a coordinate, a unit or another order of the channels.
pub(super) fn check_the_rest(header: &Header, rows: &[Row]) -> Result<()> {
    // Spaces also part the words of a last column of text.
    let ends_in_text = |row: &&Row| {
        row.delimiter == ' ' && row.cell(header.columns.len() - 1).starts_with(char::is_alphabetic)
    };
    for row in rows.iter().filter(|row| !ends_in_text(row)) {
        let mut untitled = row.cells.iter().skip(header.columns.len());
        if let Some(cell) = untitled.find(|cell| number(cell).is_some() || Unit::named(cell).is_some()) {
            refuse!(
                "line {}: `{cell}` is in a column that line {} does not name; name it, and put no decimal comma \
                 between commas",
                row.line,
                header.line
            );
        }
    }
    let has = |role| header.place(role).is_some();
    for (place, column) in
        header.columns.iter().enumerate().filter(|(_, column)| column.role == Role::Unknown)
    {
        if counts_rows(rows, place) {
            continue;
        }
        if !has(Role::Channel)
            && let Some(row) = first_out_of_order(rows, place)
        {
            refuse!(
                "line {}: `{}` is out of turn, so the order of the channels is in doubt; sort and number the rows \
                 by channel, or add a column `channel` that counts from 0",
                row.line,
                row.cell(place)
            );
        }
        let varies = rows.iter().any(|row| row.cell(place) != rows[0].cell(place));
        let is_numbering =
            rows.iter().all(|row| row.cell(place).parse::<u32>().is_ok()) && column.unit.is_none();
        let is_numbering = is_numbering && has(Role::Channel) && header.place(Role::Axis(0)) > Some(place);
        if !has(Role::Axis(2))
            && varies
            && !is_numbering
            && rows.iter().all(|row| number(row.cell(place)).is_some())
        {
            refuse!(
                "line {}: the column `{}` could be z; call it `z`, or leave it out",
                header.line,
                column.title
            );
        }
    }
    Ok(())
}

fn is_text(rows: &[Row], column: usize) -> bool {
    rows.iter().all(|row| number(row.cell(column)).is_none())
}

fn are_distinct(rows: &[Row], column: usize) -> bool {
    rows.iter().map(|row| row.cell(column)).collect::<HashSet<_>>().len() == rows.len()
}

/// Whether the column counts from 0 or from 1.
fn counts_rows(rows: &[Row], column: usize) -> bool {
    rows.iter().all(|row| number(row.cell(column)).is_some()) && first_out_of_count(rows, column).is_none()
}

/// Cells that are no numbers do not break the count.
fn first_out_of_count(rows: &[Row], column: usize) -> Option<&Row> {
    let numbered = rows.iter().enumerate();
    let mut offsets =
        numbered.filter_map(|(place, row)| Some((number(row.cell(column))? - place as f64, row))).peekable();
    let first = offsets.peek()?.0;
    offsets.find(|&(offset, _)| offset != first || ![0.0, 1.0].contains(&offset)).map(|(_, row)| row)
}

/// For bare numbers that could be channels, and for names such as `M1` that differ only in a number.
fn first_out_of_order(rows: &[Row], column: usize) -> Option<&Row> {
    let stem = |row: &Row| {
        row.cell(column).replace(|letter: char| letter.is_ascii_digit() || ".,".contains(letter), "")
    };
    let could_be_channel = |row: &Row| {
        let digits = row.cell(column).trim_matches(|letter: char| !letter.is_ascii_digit());
        number(digits).filter(|number| {
            number.fract() == 0.0 && *number <= MAX_CHANNELS as f64 && stem(row) == stem(&rows[0])
        })
    };
    let numbers: Vec<f64> = rows.iter().map(could_be_channel).collect::<Option<_>>()?;
    if !are_distinct(rows, column) {
        return None;
    }
    let falling = numbers.windows(2).position(|pair| pair[1] < pair[0]).map(|place| &rows[place + 1]);
    falling.or_else(|| first_out_of_count(rows, column))
}
