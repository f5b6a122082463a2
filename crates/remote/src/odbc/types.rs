//! ODBC's types, and Db2's additions to them, as Longshore's.

use longshore_core::{ColumnType, MAX_LOB_LENGTH, MAX_VARCHAR_LENGTH};

use super::ffi::{C_BIGINT, C_BINARY, C_CHAR, C_DOUBLE, C_FLOAT, C_WCHAR, Description};
use crate::connection::Row;
use crate::{Dialect, Field, postgres};

pub const CHAR: i16 = 1;
pub const NUMERIC: i16 = 2;
pub const DECIMAL: i16 = 3;
pub const INTEGER: i16 = 4;
pub const SMALLINT: i16 = 5;
pub const FLOAT: i16 = 6;
pub const REAL: i16 = 7;
pub const DOUBLE: i16 = 8;
pub const VARCHAR: i16 = 12;
pub const BOOLEAN: i16 = 16;
pub const DATE: i16 = 91;
pub const TIME: i16 = 92;
pub const TIMESTAMP: i16 = 93;
pub const LONGVARCHAR: i16 = -1;
pub const BINARY: i16 = -2;
pub const VARBINARY: i16 = -3;
pub const LONGVARBINARY: i16 = -4;
pub const BIGINT: i16 = -5;
pub const TINYINT: i16 = -6;
pub const BIT: i16 = -7;
pub const WCHAR: i16 = -8;
pub const WVARCHAR: i16 = -9;
pub const WLONGVARCHAR: i16 = -10;
pub const GRAPHIC: i16 = -95;
pub const VARGRAPHIC: i16 = -96;
pub const LONGVARGRAPHIC: i16 = -97;
pub const BLOB: i16 = -98;
pub const CLOB: i16 = -99;
pub const DBCLOB: i16 = -350;
pub const DECFLOAT: i16 = -360;
pub const XML: i16 = -370;

/// The type as PostgreSQL spells it. Its driver gives ODBC's nearest type, which may be less exact.
fn of_postgres(type_name: &str, (_, size, digits): (i16, usize, i16)) -> String {
    let has_limit = (1..=10 << 20).contains(&size);
    match type_name {
        "bool" => "boolean".into(),
        "int2" | "smallserial" => "smallint".into(),
        "int4" | "serial" => "integer".into(),
        "int8" | "bigserial" => "bigint".into(),
        "float4" => "real".into(),
        "float8" => "double precision".into(),
        // The driver gives these digits to a numeric that has no limits.
        "numeric" if size > 0 && (size, digits) != (28, 6) && digits >= 0 => format!("numeric({size},{digits})"),
        "char" | "bpchar" if has_limit => format!("character({size})"),
        "varchar" if has_limit => format!("character varying({size})"),
        "varchar" => "text".into(),
        "time" => "time without time zone".into(),
        "timestamp" => format!("timestamp({digits}) without time zone"),
        "timestamptz" => format!("timestamp({digits}) with time zone"),
        _ => type_name.into(),
    }
}

pub fn field(Description { label, type_name, ty: odbc, nullable }: Description, dialect: Dialect) -> Field {
    use ColumnType::*;
    if dialect == Dialect::Postgres {
        return Field { odbc, ..postgres::types::field(label, of_postgres(&type_name, odbc)) };
    }
    let ((sql_type, size, digits), is_db2) = (odbc, dialect.is_db2());
    let (length, is_short) =
        (size as u32, (1..=MAX_VARCHAR_LENGTH as usize).contains(&size) && dialect != Dialect::Sqlite);
    let lob = if is_db2 && size > 0 { length } else { MAX_LOB_LENGTH };
    let own = match sql_type {
        BIT | BOOLEAN => Some(Boolean),
        TINYINT | SMALLINT | INTEGER | BIGINT if type_name.to_lowercase().contains("unsigned") => {
            Some(Decimal { precision: 20, scale: 0 })
        }
        TINYINT | SMALLINT if dialect != Dialect::Sqlite => Some(SmallInt),
        INTEGER if dialect != Dialect::Sqlite => Some(Integer),
        TINYINT | SMALLINT | INTEGER | BIGINT => Some(BigInt),
        // Such a column has integers too, which a DOUBLE would round.
        DOUBLE if dialect == Dialect::Sqlite && type_name.to_uppercase().starts_with("NUMERIC") => None,
        REAL => Some(Real),
        FLOAT | DOUBLE => Some(Double),
        DECIMAL | NUMERIC if (1..=38).contains(&size) && (0..=size as i16).contains(&digits) => {
            Some(Decimal { precision: size as u8, scale: digits as u8 })
        }
        DECFLOAT => Some(DecFloat { digits: if matches!(size, 8 | 16) { 16 } else { 34 } }),
        CHAR | WCHAR if is_short && size <= 255 => Some(Char(length)),
        CHAR | WCHAR | VARCHAR | WVARCHAR if is_short => Some(Varchar(length)),
        GRAPHIC => Some(Graphic(length)),
        VARGRAPHIC | LONGVARGRAPHIC => Some(Vargraphic(length)),
        CHAR | WCHAR | VARCHAR | WVARCHAR | LONGVARCHAR | WLONGVARCHAR | CLOB => Some(Clob(lob)),
        DBCLOB => Some(DbClob(lob)),
        XML => Some(Xml),
        BINARY if is_short => Some(if type_name.contains("BIT DATA") { BitChar(length) } else { Binary(length) }),
        VARBINARY if is_short => Some(Varbinary(length)),
        BINARY | VARBINARY | LONGVARBINARY | BLOB => Some(Blob(lob)),
        DATE => Some(Date),
        TIME if digits <= 0 => Some(Time),
        TIMESTAMP => {
            Some(ColumnType::timestamp(if dialect == Dialect::Sqlite { 6 } else { digits.clamp(0, 12) as u8 }))
        }
        _ => None,
    };
    let places = (own.is_none() && [DECIMAL, NUMERIC, TIME].contains(&sql_type)).then_some(digits.into());
    // SQLite's rule for a column that turns text into numbers.
    let keeps_text = ["CHAR", "CLOB", "TEXT", "BLOB"].iter().any(|part| type_name.to_uppercase().contains(part));
    let mut field = Field {
        reads_numbers: dialect == Dialect::Sqlite && !keeps_text && !type_name.is_empty(),
        is_foreign: own.is_none(),
        places,
        odbc,
        ..Field::new(label, own.unwrap_or(Clob(MAX_LOB_LENGTH)), type_name, dialect)
    };
    field.column.nullable = nullable || !is_db2;
    field
}

/// The C type in which a field's values travel. All else is text, so that no driver rounds it.
pub fn c_type(field: &Field, dialect: Dialect) -> i16 {
    use ColumnType::*;
    match field.column.ty {
        ty if ty.is_binary() || field.odbc.0 == XML => C_BINARY,
        _ if dialect == Dialect::Postgres => C_CHAR,
        SmallInt | Integer | BigInt if dialect != Dialect::Sqlite => C_BIGINT,
        Real => C_FLOAT,
        Double => C_DOUBLE,
        ty if ty.is_text()
            && (dialect.is_db2()
                || [WCHAR, WVARCHAR, WLONGVARCHAR].contains(&field.odbc.0) && dialect != Dialect::Sqlite) =>
        {
            C_WCHAR
        }
        _ => C_CHAR,
    }
}

/// The first of a server's own types that holds every value of `ty`, or else their text.
pub fn declared(ty: ColumnType, offered: &[Row]) -> Option<String> {
    use ColumnType::*;
    let text = [WVARCHAR, VARCHAR, WLONGVARCHAR, LONGVARCHAR];
    let (wanted, size, digits): (&[i16], u32, u8) = match ty {
        Boolean => (&[BIT, SMALLINT], 0, 0),
        SmallInt => (&[SMALLINT], 0, 0),
        Integer => (&[INTEGER], 0, 0),
        BigInt => (&[BIGINT], 0, 0),
        Real => (&[REAL, DOUBLE, FLOAT], 0, 0),
        Double => (&[DOUBLE, FLOAT], 0, 0),
        Decimal { precision, scale } => (&[DECIMAL, NUMERIC], precision.into(), scale),
        Date => (&[DATE], 0, 0),
        Time => (&[TIME], 0, 0),
        Timestamp { precision, zoned: false } => (&[TIMESTAMP], 0, precision),
        _ if ty.is_binary() => (&[VARBINARY, LONGVARBINARY], ty.length()?, 0),
        _ if ty.is_text() => (&text, ty.length()?, 0),
        _ => (&[], 0, 0),
    };
    let number = |row: &Row, column: usize| row.get(column)?.as_ref()?.parse::<i64>().ok();
    let spell = |&sql_type: &i16| {
        let is_long = [WLONGVARCHAR, LONGVARCHAR, LONGVARBINARY].contains(&sql_type);
        let suits = |row: &&Row| {
            number(row, 1) == Some(sql_type.into())
                && (is_long || number(row, 2).unwrap_or(0) >= size.into())
                && number(row, 14).unwrap_or(0) >= digits.into()
        };
        let row = offered.iter().find(suits)?;
        let name = row.first()?.clone()?;
        Some(match (row.get(5)?, ty) {
            (None, _) => name,
            (_, Decimal { .. }) => format!("{name}({size},{digits})"),
            (_, Timestamp { .. }) => format!("{name}({digits})"),
            _ if size > 0 && !is_long => format!("{name}({size})"),
            _ => name,
        })
    };
    wanted.iter().find_map(spell).or_else(|| ty.length().is_none().then(|| declared(Varchar(48), offered))?)
}
