//! What a header says that each column holds.

use super::unit::Unit;
use crate::error::{Result, refuse};
use crate::table_row::{Row, words};

const CHANNEL: [&str; 4] = ["channel", "chan", "ch", "chn"];
/// Words that can stand beside an axis, and change nothing.
const FILLERS: [&str; 8] = ["mic", "p", "pos", "position", "coord", "coordinate", "axis", "loc"];
const DIRECTIONS: [&str; 12] =
    ["forward", "front", "back", "left", "right", "up", "down", "east", "north", "width", "depth", "height"];
/// Columns of numbers that are known to be neither a coordinate nor an order.
const ASIDES: [&str; 16] = [
    "gain",
    "sensitivity",
    "weight",
    "delay",
    "serial",
    "sn",
    "r",
    "radius",
    "angle",
    "azimuth",
    "theta",
    "phi",
    "err",
    "error",
    "tolerance",
    "sigma",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// x, y or z, as 0, 1 or 2.
    Axis(usize),
    Channel,
    /// Each row names its own unit.
    Unit,
    Aside,
    /// Its cells must show that it can be passed over.
    Unknown,
}

#[derive(Clone)]
pub(super) struct Column {
    pub title: String,
    pub role: Role,
    pub unit: Option<Unit>,
}

pub(super) struct Header {
    pub line: usize,
    pub columns: Vec<Column>,
}

impl Column {
    pub fn titled(title: &str) -> Self {
        let has = |names: &[&str]| words(title).any(|word| names.contains(&word));
        let name = title.split(['(', '[']).find(|part| !part.is_empty()).unwrap_or(title);
        // As in `posX` and `xPos`.
        let has_joined = |axis| {
            let mut rests =
                words(name).filter_map(|word| word.strip_suffix(axis).or(word.strip_prefix(axis)));
            rests.any(|rest| FILLERS.contains(&rest))
        };
        let role = match ["x", "y", "z"].into_iter().position(|axis| has(&[axis]) || has_joined(axis)) {
            _ if has(&ASIDES) => Role::Aside,
            Some(axis) => Role::Axis(axis),
            None if has(&CHANNEL) => Role::Channel,
            None if has(&["unit", "units"]) => Role::Unit,
            None => Role::Unknown,
        };
        Self { title: title.to_owned(), role, unit: Unit::in_cell(title) }
    }

    fn is_axis(&self) -> bool {
        matches!(self.role, Role::Axis(_))
    }
}

impl Header {
    /// `None` unless `row` names x and y.
    pub fn of(row: &Row) -> Option<Self> {
        let mut columns: Vec<Column> = Vec::new();
        for column in row.cells.iter().map(|cell| Column::titled(cell)) {
            let is_only_a_unit =
                column.unit.is_some() && words(&column.title).all(|word| Unit::named(word).is_some());
            match columns.last_mut() {
                Some(last) if is_only_a_unit && last.role != Role::Unknown => last.unit = column.unit,
                _ => columns.push(column),
            }
        }
        let mut header = Self { line: row.line, columns };
        if header.place(Role::Axis(2)).is_none() {
            let is_height = |column: &&mut Column| {
                column.role == Role::Unknown && words(&column.title).any(|word| word == "height")
            };
            header.columns.iter_mut().filter(is_height).for_each(|column| column.role = Role::Axis(2));
        }
        header.place(Role::Axis(0)).and(header.place(Role::Axis(1))).map(|_| header)
    }

    pub fn place(&self, role: Role) -> Option<usize> {
        self.columns.iter().position(|column| column.role == role)
    }

    /// Whether the axes are side by side and have no other words, as they would in a sentence.
    pub fn is_bare(&self) -> bool {
        let is_bare = |column: &Column| {
            words(&column.title).filter(|word| !FILLERS.contains(word) && Unit::named(word).is_none()).count()
                == 1
        };
        let from_first = self.columns.iter().skip_while(|column| !column.is_axis());
        let bare = from_first.take_while(|column| column.is_axis() && is_bare(column));
        bare.count() == self.columns.iter().filter(|column| column.is_axis()).count()
    }

    /// Whether a table without it would be read in the same way.
    pub fn says_nothing(&self) -> bool {
        let mut known = self.columns.iter().filter(|column| column.role != Role::Unknown).enumerate();
        known.all(|(axis, column)| column.role == Role::Axis(axis) && column.unit.is_none())
    }

    /// Takes a row of units under the titles, and says whether `row` is one.
    pub fn take_units(&mut self, row: &Row) -> bool {
        let unit =
            |place: usize| Unit::in_cell(row.cell(place)).filter(|_| words(row.cell(place)).count() == 1);
        let is_units = !row.cells.concat().contains(char::is_numeric)
            && (0..2).all(|axis| self.place(Role::Axis(axis)).and_then(unit).is_some());
        for (place, column) in self.columns.iter_mut().enumerate().filter(|_| is_units) {
            column.unit = unit(place).or(column.unit);
        }
        is_units
    }

    /// Refuses a title that comes twice, and a unit that is not known.
    pub fn check(&self) -> Result<()> {
        let line = self.line;
        for (place, Column { title, role, unit }) in self.columns.iter().enumerate() {
            let first = &self.columns[self.place(*role).unwrap_or(place)];
            let is_converted = unit.is_some() && first.unit.is_some() && *unit != first.unit;
            if self.place(*role) != Some(place)
                && !matches!(role, Role::Aside | Role::Unknown)
                && !is_converted
            {
                refuse!("line {line}: `{}` and `{title}` are the same column; leave one out", first.title);
            }
            let bracketed = title.split_once(['(', '[']).map_or("", |(_, inside)| inside);
            let is_described =
                words(bracketed).any(|word| DIRECTIONS.contains(&word) || FILLERS.contains(&word));
            if matches!(role, Role::Axis(_)) && unit.is_none() && !bracketed.is_empty() && !is_described {
                refuse!("line {line}: the unit of `{title}` is not known; give m, cm, mm or in");
            }
        }
        Ok(())
    }

    /// That of x, y and z, if the header gives any. One that is stated once holds for all.
    pub fn units(&self) -> Result<Option<[Unit; 3]>> {
        let axes = [0, 1, 2].map(|axis| self.place(Role::Axis(axis)).map(|place| &self.columns[place]));
        let stated = || axes.iter().flatten().filter_map(|column| column.unit);
        let Some(common) = stated().next() else {
            return Ok(self
                .place(Role::Unit)
                .and_then(|place| self.columns[place].unit)
                .map(|unit| [unit; 3]));
        };
        if let Some(bare) = axes.iter().flatten().find(|column| column.unit.is_none())
            && stated().any(|unit| unit != common)
        {
            refuse!(
                "line {}: the other axes have different units, so give `{}` its own",
                self.line,
                bare.title
            );
        }
        Ok(Some(axes.map(|column| column.and_then(|column| column.unit).unwrap_or(common))))
    }
}
