//! Why a cell cannot be a value of its column, and what would mend that.

use longshore_core::ColumnType;

use super::Conventions;

/// Why a cell was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// It is NULL, and the column is NOT NULL.
    Missing,
    /// It is no spelling of the type.
    Malformed,
    /// It is too large or too small.
    OutOfRange,
    /// It has more digits than the type keeps.
    TooPrecise,
    /// It has this many characters or bytes, which is too many.
    TooLong(usize),
    /// Its bytes are not valid in the code page.
    NotInCodePage,
    /// No such day or time of day exists.
    NoSuchMoment,
    /// Day and month could be either way round.
    DayOrMonth,
    /// It has a time zone and the type has none, or the reverse.
    Zone,
}

impl Problem {
    /// The cause and the remedy, for the text of a cell of type `ty`.
    pub fn explain(self, ty: ColumnType, text: &str, conventions: &Conventions) -> String {
        use ColumnType::*;
        let (pattern, option, example) = match ty {
            Date => (&conventions.date, "--date-format", "2024-12-31"),
            Time => (&conventions.time, "--time-format", "23:59:59"),
            _ => (&conventions.timestamp, "--timestamp-format", "2024-12-31 23:59:59"),
        };
        let (padded, text) = (text, text.trim());
        let means_null = ["null", "\\n", "na", "n/a", "#n/a", "none", "nan", "-", "?"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word));
        match (self, ty) {
            (Self::Missing, _) => "the column is NOT NULL and the cell is empty; give it a value".into(),
            (Self::Malformed, _) if means_null => {
                format!("not a valid {ty}; if it stands for NULL, pass --null '{text}'")
            }
            (Self::Malformed, Boolean) => "not a BOOLEAN; write true or false, yes or no, 1 or 0".into(),
            (Self::Malformed, _) if ty.is_binary() => "not hexadecimal; write two digits per byte".into(),
            (Self::Malformed, _) if ty.is_number() => match conventions.point {
                b'.' if text.contains(',') => {
                    "not a number; if the comma is a decimal point, pass --decimal-point ',', and otherwise remove it"
                        .into()
                }
                point => {
                    format!("not a number; write only a sign, digits and the decimal point '{}'", char::from(point))
                }
            },
            (Self::Malformed, _) => match pattern {
                Some(pattern) => format!("not a {ty} of the form {pattern}; mend it or change {option}"),
                None => format!("not a {ty}; write it like {example}, or give its form with {option}"),
            },
            (Self::OutOfRange, _) if ty.is_number() => format!("out of range for {ty}; mend it or use a wider type"),
            (Self::OutOfRange, _) => "outside the years 1 to 9999; mend it".into(),
            (Self::TooPrecise, Date) => "has a time of day, which DATE would lose; remove it or use TIMESTAMP".into(),
            (Self::TooPrecise, _) => {
                format!("{ty} would have to round it; round it yourself or use a type with more digits")
            }
            (Self::TooLong(length), _) if conventions.any_point && padded.ends_with(' ') => {
                format!("{length} characters with the trailing blanks do not fit {ty}; add the modifier striptblanks")
            }
            (Self::TooLong(length), _) => {
                format!(
                    "{length} {} do not fit {ty}; shorten it or use a longer type",
                    if ty.is_text() { "characters" } else { "bytes" }
                )
            }
            (Self::NotInCodePage, _) => {
                format!("not valid {}; name the input's encoding with --codepage, such as 1252", conventions.codepage)
            }
            (Self::NoSuchMoment, _) => "no such date or time exists; mend it".into(),
            (Self::DayOrMonth, _) => {
                let time = if ty == Date { "" } else { " HH:MM:SS" };
                format!(
                    "day and month are never guessed; give the form, as in {option} 'MM/DD/YYYY{time}' or 'DD/MM/YYYY{time}'"
                )
            }
            (Self::Zone, Timestamp { zoned: true, .. }) => {
                "has no time zone, so its instant is unknown; add Z or an offset such as +01:00".into()
            }
            (Self::Zone, _) => {
                format!("has a time zone, which {ty} would lose; remove it or use TIMESTAMP WITH TIME ZONE")
            }
        }
    }
}
