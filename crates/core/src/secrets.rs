//! Keeping passwords out of what is shown or stored.
//!
//! Each notation is searched for by itself, and whatever any of them takes for a password is masked.
//! Where one may end at two places, the later counts.

use std::ops::Range;

const MASK: &str = "***";
const BLANKS: &[char] = &[' ', '\t', '\r', '\n'];

/// A command or an address without the passwords that follow `USER … USING`, `PWD=` or `password=`, or stand in a URL.
pub fn without_passwords(text: &str) -> String {
    let lower = &text.to_ascii_lowercase();
    let mut places = Vec::from_iter(in_statements(lower).chain(in_settings(lower)).chain(in_urls(lower)));
    places.sort_by_key(|place| place.start);
    let (mut shown, mut at) = (String::new(), 0);
    for place in places {
        if place.start > at {
            shown += &text[at..place.start];
            shown += MASK;
        }
        at = at.max(place.end);
    }
    shown + &text[at..]
}

/// The password after any blanks at `after`. It runs to one of `ends` that is outside its quotes.
fn password_at(text: &str, after: usize, ends: &[char]) -> Range<usize> {
    let start = text.len() - text[after..].trim_start().len();
    let unescaped = text[start..].trim_start_matches('\\');
    let (mut end, has_escaped_quotes) = (text.len() - unescaped.len(), text[start..].starts_with('\\'));
    if let Some((_, closer)) =
        [('\'', '\''), ('"', '"'), ('{', '}')].into_iter().find(|pair| unescaped.starts_with(pair.0))
    {
        end += 1;
        loop {
            end = text[end..].find(closer).map_or(text.len(), |at| end + at + 1);
            if text[end..].starts_with(closer) {
                end += 1;
            } else if end == text.len() || has_escaped_quotes || !text[..end - 1].ends_with('\\') {
                break;
            }
        }
    }
    start..text[end..].find(ends).map_or(text.len(), |at| end + at)
}

/// Where each use of a keyword ends.
fn after_keyword<'a>(text: &'a str, keyword: &'a str) -> impl Iterator<Item = usize> + 'a {
    let ends = text.match_indices(keyword).filter(|(at, _)| !text[..*at].ends_with(is_in_word));
    ends.map(|(at, _)| at + keyword.len())
        .filter(|&end| text[end..].starts_with(|c: char| c.is_whitespace() || c == '\'' || c == '"'))
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Db2's `USER … USING … NEW … CONFIRM …`.
fn in_statements(text: &str) -> impl Iterator<Item = Range<usize>> {
    let user = after_keyword(text, "user").next().unwrap_or(usize::MAX);
    let using = after_keyword(text, "using").find(|&end| end > user).unwrap_or(usize::MAX);
    let keywords = ["using", "new", "confirm"].into_iter().flat_map(|keyword| after_keyword(text, keyword));
    keywords.filter(move |&end| end >= using).map(|end| password_at(text, end, BLANKS))
}

/// A keyword of ODBC or libpq, a parameter of a URL, or a variable.
fn in_settings(text: &str) -> impl Iterator<Item = Range<usize>> {
    ["pwd", "password"].into_iter().flat_map(|key| text.match_indices(key)).filter_map(|(at, key)| {
        let value = text[at + key.len()..].trim_start().strip_prefix('=')?;
        let before = &text[..at];
        let ends: &[char] = if before.trim_end_matches(is_in_word).ends_with(['?', '&']) {
            &['&', ' ', '\t', '\r', '\n']
        } else if key == "pwd" || before.trim_end().ends_with([';', ':']) {
            &[';', '\n']
        } else {
            BLANKS
        };
        Some(password_at(text, text.len() - value.len(), ends))
    })
}

/// `scheme://user:password@host`.
fn in_urls(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, marker)| {
        let start = at + marker.len();
        let url = text[start..].split(BLANKS).next()?;
        let (colon, end) = (url.find(':')?, url.rfind('@')?);
        (colon < end).then_some(start + colon + 1..start + end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_password_is_masked() {
        let (plain, quoted) = (["hunter2", "a:b/c;d", "{a;}}b}", "'a'é"], ["'a b'';c'", r"'a\' b'", r#"\"a b\""#]);
        let cases: [(&str, &[&str]); 9] = [
            ("db2 connect to x USER me USING  § and more", &quoted),
            ("connect to x user\tme\nusing\t§\nselect 1", &plain),
            ("connect to x user me using § new § confirm §", &plain),
            ("postgres://me:§@host:5432/db", &["hunter2", "a:b/c@d", "a?password=b@c&d"]),
            ("postgres://host:1/db?sslmode=require&password=§&a=b x", &plain),
            ("odbc:DSN=x;Pwd=§;UID=me", &["hunter2", "{a;}}b}", "a b&c"]),
            ("odbc:DSN=x; Password = §;UID=me", &["hunter2", "{a;}}b}", "a b&c"]),
            ("cd a; PGPASSWORD=§ psql", &plain),
            ("psql \"host=h password = § user=me\"", &quoted),
        ];
        for (shown, passwords) in cases {
            for password in passwords {
                assert_eq!(without_passwords(&shown.replace('§', password)), shown.replace('§', MASK));
            }
        }
        assert_eq!(without_passwords("postgres://me@h:1/db?password=a@b"), "postgres://me@h:***");
        assert_eq!(without_passwords("a JOIN b USING (c) http://h:80/é"), "a JOIN b USING (c) http://h:80/é");
    }
}
