//! The flags that say what form a file has.

use std::path::PathBuf;

use clap::Args;
use longshore_core::Result;
use longshore_formats::text::Pattern;
use longshore_formats::{CodePage, Format, Framing, Options, parse_delimiter};

#[derive(Args)]
#[command(next_help_heading = "Format")]
pub struct FormatArgs {
    /// csv, tsv, del, ixf, asc, zos or parquet [default: IXF and Parquet by content, else by the extension, else csv]
    #[arg(long)]
    format: Option<Format>,

    /// What separates fixed records: their length, lines, rdw, bdw (in blocks) or none [default: what the file shows]
    #[arg(long, value_name = "KIND", alias = "reclen")]
    framing: Option<Framing>,

    /// The first record names the columns [default: a load judges from that record; an export has one, except in DEL]
    #[arg(long, conflicts_with = "no_header")]
    header: bool,

    /// The first record is data
    #[arg(long)]
    no_header: bool,

    /// What separates cells, such as ';', tab or 0x1F [default: a comma, or what the first lines show]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<u8>,

    /// What stands around cells [default: "]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter, conflicts_with = "no_quote")]
    quote: Option<u8>,

    /// Quotes are data
    #[arg(long)]
    no_quote: bool,

    /// Unquoted text that stands for NULL, beside the empty cell
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Option<String>,

    /// The encoding, as a Db2 code page or a name, such as 1252, 37 or shift_jis [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    pub codepage: Option<CodePage>,

    /// The decimal point [default: .]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    decimal_point: Option<u8>,

    /// The form of dates, such as MM/DD/YYYY
    #[arg(long, value_name = "PATTERN")]
    date_format: Option<Pattern>,

    /// The form of times, such as 'H:MM TT'
    #[arg(long, value_name = "PATTERN")]
    time_format: Option<Pattern>,

    /// The form of timestamps, such as 'DD/MM/YYYY HH:MM:SS.UUU'
    #[arg(long, value_name = "PATTERN")]
    timestamp_format: Option<Pattern>,

    /// Db2's file type modifiers, such as 'coldel| keepblanks'
    #[arg(long, value_name = "MODIFIERS")]
    modified_by: Vec<String>,
}

impl FormatArgs {
    /// The format that a flag or a file's name gives, or else `usual`.
    pub fn format(&self, file: Option<&PathBuf>, usual: Format) -> Format {
        self.format.or(file.and_then(|file| Format::of_path(file))).unwrap_or(usual)
    }

    /// Lets the flags overrule some options.
    pub fn apply(self, mut options: Options) -> Result<Options> {
        self.codepage.inspect(|&codepage| options.set_codepage(codepage));
        self.modified_by.iter().try_for_each(|modifiers| options.modify(modifiers))?;
        self.codepage.inspect(|&codepage| options.set_codepage(codepage));
        options.framing = self.framing.or(options.framing);
        options.header = (self.header || self.no_header).then_some(self.header);
        options.null = self.null;
        options.delimiter = self.delimiter.or(options.delimiter);
        options.quote = self.quote.or(options.quote).filter(|_| !self.no_quote);
        let conventions = &mut options.conventions;
        conventions.point = self.decimal_point.unwrap_or(conventions.point);
        conventions.date = self.date_format.or(conventions.date.take());
        conventions.time = self.time_format.or(conventions.time.take());
        conventions.timestamp = self.timestamp_format.or(conventions.timestamp.take());
        Ok(options)
    }
}
