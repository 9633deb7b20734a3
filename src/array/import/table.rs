//! A table with a row of coordinates for each microphone, as people type it or a spreadsheet saves it.

use crate::array::{Array, Mic};
use crate::error::{Result, refuse};

/// Which cell of a row holds what.
struct Columns {
    channel: Option<usize>,
    /// z may be left out. Each comes with its units in a metre.
    axes: [Option<(usize, f64)>; 3],
    width: Option<usize>,
}

pub(super) fn parse(text: &str) -> Result<Array> {
    let (mut columns, mut mics): (Option<Columns>, Vec<Mic>) = (None, Vec::new());
    for (line, row) in
        (1..).zip(text.split_terminator('\n').flat_map(|row| row.trim_end_matches('\r').split('\r')))
    {
        let cells = cells(row);
        if cells.is_empty() {
            continue;
        }
        if mics.is_empty() && cells.iter().filter_map(|cell| number(cell)).count() < 2 {
            // A title, or the header.
            columns = Columns::from_header(&cells).or(columns);
            continue;
        }
        let columns = columns.get_or_insert_with(|| Columns::from_row(&cells));
        let Some(mic) = columns.read(&cells, mics.len()) else {
            refuse!(
                "line {line} is not a row of x, y and z like the others; if the first column is a channel \
                 counted from 0, begin the table with the header `channel x y z`"
            );
        };
        mics.push(mic);
    }
    if mics.is_empty() {
        refuse!(
            "there is no microphone in it; `pinna arrays respeaker-usb-v2` prints an array file to start from"
        );
    }
    Array::new(mics)
}

/// Where semicolons or tabs part the cells, a comma is a decimal one.
fn cells(row: &str) -> Vec<String> {
    let row = without_comment(row).replace('\u{2212}', "-").replace(" (", "(").replace(" [", "[");
    let spaced_decimals = row.split_whitespace().count() > 1
        && !row.contains('.')
        && !row.contains(", ")
        && row.contains(|letter: char| letter.is_ascii_digit());
    let parts: Vec<&str> = match [';', '\t', ',']
        .into_iter()
        .find(|&mark| row.contains(mark) && !(mark == ',' && spaced_decimals))
    {
        Some(mark) => row.split(mark).collect(),
        None => row.split_whitespace().collect(),
    };
    let cells = parts.into_iter().map(|cell| cell.trim().trim_matches(['"', '\'']).to_lowercase());
    let mut cells: Vec<String> = cells.collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

/// A spreadsheet's `#N/A` is no comment: its row must be refused, not lost.
fn without_comment(row: &str) -> &str {
    if row.trim_start().starts_with('#') { "" } else { row.split_once(" # ").map_or(row, |(row, _)| row) }
}

fn number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").parse().ok()
}

impl Columns {
    fn from_header(cells: &[String]) -> Option<Self> {
        let named = |names: &[&str]| {
            let words = |cell: &String| {
                cell.split(|letter: char| !letter.is_alphabetic()).map(str::to_owned).collect::<Vec<_>>()
            };
            cells
                .iter()
                .map(words)
                .enumerate()
                .find(|(_, words)| words.iter().any(|word| names.contains(&word.as_str())))
        };
        let axes = ["x", "y", "z"].map(|axis| {
            let (column, words) = named(&[axis])?;
            let unit = [("mm", 1000.0), ("cm", 100.0)]
                .into_iter()
                .find(|(unit, _)| words.iter().any(|word| word == unit));
            Some((column, unit.map_or(1.0, |(_, per_metre)| per_metre)))
        });
        let channel = named(&["channel", "ch"]).map(|(column, _)| column);
        axes[0].zip(axes[1]).filter(|(x, y)| x.0 != y.0).map(|_| Self { channel, axes, width: None })
    }

    /// x and y, then perhaps z; before them perhaps a name or the row's number.
    fn from_row(cells: &[String]) -> Self {
        let first = usize::from(cells.len() > 3 || number(&cells[0]).is_none());
        let axes = [0, 1, 2].map(|axis| (first + axis < cells.len()).then_some((first + axis, 1.0)));
        Self { channel: None, axes, width: Some(cells.len().min(4)) }
    }

    fn read(&self, cells: &[String], place: usize) -> Option<Mic> {
        if let Some(width) = self.width {
            // A first column of numbers that do not just count the rows must mean something.
            let counts_rows = |number: f64| number == place as f64 || number == place as f64 + 1.0;
            (cells.len() == width && (width < 4 || number(&cells[0]).is_none_or(counts_rows)))
                .then_some(())?;
        }
        let [x, y, z] = self.axes.map(|axis| {
            axis.map_or(Some(0.0), |(column, per_metre)| {
                Some((number(cells.get(column)?)? / per_metre) as f32)
            })
        });
        let channel = self.channel.map_or(Some(place), |column| cells.get(column)?.parse().ok())?;
        Some(Mic::new(channel, [x?, y?, z?]))
    }
}
