//! The rows of a yaw file: a table of `t` and `yaw_deg`, or a log that has both.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;

use crate::error::{Error, Result, refuse};
use crate::table_row::{Row, number};

/// A longer line is no text. This allows for a whole file with the line ends of an old Mac.
const LONGEST_LINE: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Yaw {
    pub line: usize,
    pub time_s: Option<f64>,
    pub yaw_deg: f64,
}

/// Gives each row to `take`, for as long as that returns true.
pub(super) fn read(source: impl Read, mut take: impl FnMut(Result<Yaw>) -> bool) {
    let (mut reader, mut table) = (BufReader::new(DecodeReaderBytes::new(source)), Table::default());
    while let Some(text) = next_text(&mut reader).unwrap_or_else(|error| {
        take(Err(error));
        None
    }) {
        let mut lines = text.trim_end_matches(['\r', '\n']).split('\r');
        if !lines.all(|line| table.next(line).transpose().is_none_or(&mut take)) {
            return;
        }
    }
}

/// All up to the next line feed, or `None` at the end.
fn next_text(reader: &mut impl BufRead) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    let len = reader
        .take(LONGEST_LINE)
        .read_until(b'\n', &mut bytes)
        .map_err(|error| Error::Input(error.to_string()))?;
    if bytes.contains(&0) || len as u64 == LONGEST_LINE {
        refuse!("this is not text; give rows of t,yaw_deg");
    }
    Ok((len > 0).then(|| String::from_utf8_lossy(&bytes).into_owned()))
}

#[derive(Default)]
struct Table {
    line: usize,
    /// The header, with the places of `t` and `yaw_deg` in it.
    header: Option<(Row, Option<usize>, usize)>,
    has_rows: bool,
}

impl Table {
    fn next(&mut self, text: &str) -> Result<Option<Yaw>> {
        self.line += 1;
        let text = text.trim_start_matches('\u{feff}');
        let parsed = if text.starts_with('{') { self.of_log(text) } else { self.of_table(text) };
        let parsed = parsed.map_err(|error| error.about(format_args!("line {}", self.line)))?;
        self.has_rows |= parsed.is_some();
        Ok(parsed.map(|(time_s, yaw_deg)| Yaw { line: self.line, time_s, yaw_deg }))
    }

    fn of_log(&self, text: &str) -> Result<Option<(Option<f64>, f64)>> {
        #[derive(serde::Deserialize)]
        struct Line {
            t: Option<f64>,
            yaw_deg: Option<f64>,
        }
        match serde_json::from_str(text) {
            Ok(Line { t, yaw_deg }) => Ok(yaw_deg.map(|yaw_deg| (t, yaw_deg))),
            // A run that is killed can leave half a line.
            Err(error) if error.is_eof() => Ok(None),
            Err(error) => refuse!("this is no line of a log ({error})"),
        }
    }

    fn of_table(&mut self, text: &str) -> Result<Option<(Option<f64>, f64)>> {
        let Some(row) = Row::parse(self.line, text) else { return Ok(None) };
        let place = |names: &[&str]| row.cells.iter().position(|cell| names.contains(&cell.as_str()));
        if let Some(yaw) = place(&["yaw_deg", "yaw(deg)", "yaw[deg]"]) {
            let time = place(&["t", "t_s", "t(s)", "time", "time_s", "time(s)"]);
            self.header = Some((row, time, yaw));
            return Ok(None);
        }
        let is_title = !self.has_rows && self.header.is_none() && row.numbers() == 0;
        if is_title && place(&["yaw", "yaw_rad", "heading", "heading_deg"]).is_some() {
            refuse!(
                "the unit or the sense is not clear; give counter-clockwise degrees, and call them yaw_deg"
            );
        }
        if row.is_comment || is_title {
            return Ok(None);
        }
        let (row, time, yaw, width) = match &self.header {
            Some((header, time, yaw)) => (row.parted_by(header.delimiter), *time, *yaw, header.cells.len()),
            None if row.cells.len() == 1 => (row, None, 0, 1),
            None => (row, Some(0), 1, 2),
        };
        if row.cells.len() > width {
            refuse!(
                "there are {} cells; give t,yaw_deg, or a header that names every column",
                row.cells.len()
            );
        }
        let value = |name, column| {
            let cell = row.cell(column);
            number(cell).ok_or_else(|| Error::Input(format!("{name} is `{cell}`; give a plain number")))
        };
        Ok(Some((time.map(|column| value("t", column)).transpose()?, value("yaw_deg", yaw)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(bytes: &[u8]) -> Result<Vec<(Option<f64>, f64)>> {
        let mut rows = Vec::new();
        read(bytes, |row| (rows.push(row.map(|yaw| (yaw.time_s, yaw.yaw_deg))), true).1);
        rows.into_iter().collect()
    }

    #[test]
    fn every_way_to_save_it_gives_the_same_rows() {
        for text in [
            "0,-1.5\n0.5,90",
            "t,yaw_deg\n0,-1.5\n0.5,90\n\n",
            "# t yaw_deg\n0.0e0  -1.5\n# halfway\n5e-1 9e1\n",
            "\u{feff}sep=;\r\nHead;\r\nT;Yaw_deg\r\n0;\u{2212}1,5\r\n0,5;90\r\n;\r\n",
            "\"yaw_deg\"\tpitch\t\"time\"\r-1.5\t3\t0\r90\t\t0.5\r",
            ",t,yaw_deg\n0,0,-1.5\n1,0.5,90\n",
            "{\"event\":\"start\",\"t\":0}\n{\"t\":0,\"yaw_deg\":-1.5}\n{\"t\":0.5,\"sources\":[],\"yaw_deg\":90}\n{\"t\":0.",
        ] {
            let wide: Vec<u8> =
                "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
            for bytes in [text.as_bytes(), &wide] {
                assert_eq!(rows(bytes).unwrap(), [(Some(0.0), -1.5), (Some(0.5), 90.0)], "{text}");
            }
        }
        assert_eq!(rows(b"12\n13.5\n").unwrap(), [(None, 12.0), (None, 13.5)]);
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_line() {
        for (text, words) in [
            ("t,yaw\n0,1.57", "line 1: the unit"),
            ("t,yaw_deg\n0,5,1,5", "line 2: there are 4 cells"),
            ("0,1,2", "line 1: there are 3 cells"),
            ("0,1\n1,nan", "line 2: yaw_deg is `nan`"),
            ("t,yaw_deg\n0,1\n1,", "line 3: yaw_deg is ``"),
            ("RIFF\0\0", "not text"),
        ] {
            let message = rows(text.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(words), "{text}: {message}");
        }
    }
}
