//! LOB and XML values on their way to side files.

use arrow_buffer::NullBuffer;
use longshore_core::{ColumnType, Strings, StringsBuilder};

use crate::binary::Unwritable;
use crate::{CodePage, Options};

/// The two side files of an export: that of LOBs, and that of XML.
#[derive(Default)]
pub struct SideOutput {
    pub names: [String; 2],
    xml_codepage: CodePage,
    /// The length of each so far, and the bytes of that which have not been handed on.
    lengths: [u64; 2],
    pub pending: [Vec<u8>; 2],
}

impl SideOutput {
    pub fn new(name: &str, options: &Options) -> Self {
        let named = |(kind, own): (&str, &Option<String>)| format!("{}.001.{kind}", own.as_deref().unwrap_or(name));
        let names = [("lob", &options.side_names[0]), ("xml", &options.side_names[1])].map(named);
        Self { names, xml_codepage: options.xml_codepage(), ..Self::default() }
    }

    /// Takes values, whose text is to be in `codepage` unless it is XML, and gives their locators.
    pub fn locators(
        &mut self,
        ty: ColumnType,
        values: &Strings,
        nulls: Option<&NullBuffer>,
        codepage: CodePage,
    ) -> Result<Strings, Unwritable> {
        let (file, mut locators) = (usize::from(ty == ColumnType::Xml), StringsBuilder::new(values.len(), 0));
        let (name, codepage) = (&self.names[file], if ty == ColumnType::Xml { self.xml_codepage } else { codepage });
        let escaped = name.replace('&', "&amp;").replace('\'', "&apos;").replace('<', "&lt;");
        for (row, value) in values.iter().enumerate() {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                locators.end_string();
                continue;
            }
            let encoded = if ty.is_binary() {
                Some(value.into())
            } else {
                str::from_utf8(value).ok().and_then(|text| codepage.encode(text))
            };
            let bytes =
                encoded.ok_or_else(|| Unwritable { row, reason: format!("{codepage} lacks one of its characters") })?;
            let (offset, length) = (self.lengths[file], bytes.len());
            let locator = match ty {
                ColumnType::Xml => format!("<XDS FIL='{escaped}' OFF='{offset}' LEN='{length}' />"),
                _ => format!("{name}.{offset}.{length}/"),
            };
            locators.push(locator.as_bytes());
            self.pending[file].extend_from_slice(&bytes);
            self.lengths[file] += length as u64;
        }
        Ok(locators.finish())
    }
}
