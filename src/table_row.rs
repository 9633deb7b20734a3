//! The cells of one line of a table.

/// A word processor turns a minus into any of these.
const DASHES: [char; 6] = ['\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{2014}', '\u{2212}'];

#[derive(Clone)]
pub(crate) struct Row {
    /// Counted from 1.
    pub line: usize,
    pub is_comment: bool,
    /// What parts the cells. A space stands for any run of white space.
    pub delimiter: char,
    /// In lower case, and without the empty ones at the end.
    pub cells: Vec<String>,
    text: String,
}

impl Row {
    /// `None` for a line that is blank, or only a rule.
    pub fn parse(line: usize, text: &str) -> Option<Self> {
        let is_comment = is_comment(text.trim_start());
        let text = if is_comment {
            let text = text.trim_start().trim_start_matches(['#', '%']);
            // As in "# columns: x y z".
            text.split_once(':')
                .filter(|(_, after)| after.contains(['y', 'Y']))
                .map_or(text, |(_, after)| after)
        } else {
            text.split_once(" # ").map_or(text, |(before, _)| before)
        };
        let text = text.to_lowercase().replace(DASHES, "-").replace("(\")", "(in)").replace("[\"]", "[in]");
        let text = text.replace(" (", "(").replace(" [", "[");
        let delimiter = delimiter(&text);
        let cells = split(&text, delimiter);
        text.contains(char::is_alphanumeric).then_some(Self { line, is_comment, delimiter, cells, text })
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn numbers(&self) -> usize {
        count_numbers(&self.cells)
    }

    /// The same line, with its cells parted by another delimiter.
    pub fn parted_by(&self, delimiter: char) -> Self {
        Self { delimiter, cells: split(&self.text, delimiter), ..self.clone() }
    }

    pub fn has_decimal_comma(&self) -> bool {
        self.cells.iter().any(|cell| cell.contains(',') && number(cell).is_some())
    }

    /// Makes one cell of the first two.
    pub fn join_name(&mut self) {
        let second = self.cells.remove(1);
        self.cells[0] = format!("{} {second}", self.cells[0]);
    }
}

/// Within a cell a comma is a decimal one.
pub(crate) fn number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite() && !cell.ends_with(','))
}

pub(crate) fn words(cell: &str) -> impl DoubleEndedIterator<Item = &str> {
    cell.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty())
}

/// A spreadsheet's `#N/A`, `#DIV/0!` or `###` begins no comment: its row must be refused, not lost.
fn is_comment(text: &str) -> bool {
    let (first, rest) = text.split_at(text.find([',', ';', '\t', ' ']).unwrap_or(text.len()));
    let is_error = !first.contains(char::is_lowercase)
        && (first.len() > 2 && first.ends_with(['!', '?']) || first.starts_with("#N/") || first == "#NV");
    let is_too_narrow = first.starts_with("###") && rest.starts_with([',', ';', '\t']);
    text.starts_with(['#', '%']) && !is_error && !is_too_narrow
}

/// A comma may be a decimal one, and a semicolon or a tab may be in a name, so the numbers decide.
fn delimiter(text: &str) -> char {
    let merit = |delimiter| {
        let cells = split(text, delimiter);
        (count_numbers(&cells), std::cmp::Reverse(cells.len()))
    };
    let (by_comma, by_space) = (merit(','), merit(' '));
    let rare = [';', '\t'].into_iter().find(|&mark| text.contains(mark) && merit(mark).0 >= by_comma.0);
    rare.unwrap_or(if !text.contains(',') || by_space.0 >= 2 && by_space > by_comma { ' ' } else { ',' })
}

fn split(text: &str, delimiter: char) -> Vec<String> {
    let (has_quotes, mut is_quoted) = (text.matches('"').count().is_multiple_of(2), false);
    let parts = text.split(|letter: char| {
        is_quoted ^= has_quotes && letter == '"';
        !is_quoted && (letter == delimiter || delimiter == ' ' && letter.is_whitespace())
    });
    let parts = parts.filter(|part| delimiter != ' ' || !part.is_empty());
    let mut cells: Vec<String> =
        parts.map(|part| part.trim().trim_matches(['"', '\'']).trim().to_owned()).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

fn count_numbers(cells: &[String]) -> usize {
    cells.iter().filter_map(|cell| number(cell)).count()
}
