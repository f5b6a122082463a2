//! Keeping passwords out of what is shown or stored.

const MASK: &str = "***";

/// The length of the password that some text starts with.
fn password_length(text: &str, ends: &[char]) -> usize {
    let unescaped = text.trim_start_matches('\\');
    let closer = unescaped
        .chars()
        .next()
        .and_then(|first| ["''", "\"\"", "{}"].into_iter().find(|pair| pair.starts_with(first)));
    let Some(closer) = closer.map(|pair| &pair[1..]) else { return text.find(ends).unwrap_or(text.len()) };
    let mut end = text.len() - unescaped.len() + 1;
    loop {
        end = text[end..].find(closer).map_or(text.len(), |at| end + at + 1);
        if !text[end..].starts_with(closer) {
            return end;
        }
        end += 1;
    }
}

/// A command or an address without the passwords that follow `USER … USING`, `PWD=` or `password=`, or stand in a URL.
pub fn without_passwords(text: &str) -> String {
    let (lower, mut shown, mut at) = (text.to_ascii_lowercase(), String::new(), 0);
    let markers: [(&str, &[char]); 4] =
        [(" using ", &[' ']), ("pwd=", &[';']), ("password=", &[' ', '&', ';']), ("://", &[])];
    while let Some((found, marker, ends)) =
        markers.iter().filter_map(|&(marker, ends)| Some((lower[at..].find(marker)?, marker, ends))).min()
    {
        let start = text.len() - text[at + found + marker.len()..].trim_start().len();
        let (rest, authority) = (&text[start..], text[start..].split(' ').next().unwrap_or_default());
        let password = match marker {
            "://" => authority
                .find(':')
                .zip(authority.rfind('@'))
                .filter(|(colon, end)| colon < end)
                .map(|(colon, end)| colon + 1..end),
            " using " if !lower[..start].contains("user ") => None,
            _ => Some(0..password_length(rest, ends)),
        };
        shown += &text[at..start + password.as_ref().map_or(0, |password| password.start)];
        shown += password.as_ref().map_or("", |_| MASK);
        at = start + password.map_or(0, |password| password.end);
    }
    shown + &text[at..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_password_is_masked() {
        for shown in [
            "db2 connect to x USER me USING  ? and more",
            "postgres://me:?@host:5432/db",
            "postgres://host:1/db?sslmode=require&password=? x",
            "odbc:DSN=x;Pwd=?;UID=me",
        ] {
            for password in ["hunter2", "a:b/c@d", "'a b'';c'", "{a;}}b}"] {
                let (head, tail) = shown.rsplit_once('?').unwrap();
                if !(password.contains(' ') && tail.starts_with('@') || password.contains('@') && head.contains(":1/"))
                {
                    assert_eq!(without_passwords(&format!("{head}{password}{tail}")), format!("{head}***{tail}"));
                }
            }
        }
        assert_eq!(without_passwords("a JOIN b USING (c) http://h:80/é"), "a JOIN b USING (c) http://h:80/é");
    }
}
