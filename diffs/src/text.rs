//! Numbers and names as reports write them.

pub use jit_platform::terminal::shell_word;

use std::borrow::Cow;

/// The text on one line: control characters, which a method's name may hold, become escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if is_unsafe(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// The text in at most `width` characters, without its middle if need be.
pub fn shortened(text: &str, width: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= width {
        return text.into();
    }
    let tail = width / 3;
    text.chars()
        .take(width - tail - 1)
        .chain(['…'])
        .chain(text.chars().skip(length - tail))
        .collect()
}

/// A method's name without its signature or any type arguments, which all its instantiations share.
pub fn generic_name(method: &str) -> String {
    let mut depth = 0usize;
    let outside_brackets = |&c: &char| {
        depth += usize::from(c == '[');
        let is_outside = depth == 0;
        depth = depth.saturating_sub(usize::from(c == ']'));
        is_outside
    };
    method
        .chars()
        .filter(outside_brackets)
        .take_while(|&c| c != '(')
        .collect()
}

/// A method's name in at most `width` characters. The signature, namespaces and type arguments go
/// first.
pub fn short_method(method: &str, width: usize) -> String {
    let method = printable(method);
    let unsigned = method.split('(').next().unwrap_or_default();
    let generic = generic_name(&method);
    let type_name = generic.split(':').next().unwrap_or_default();
    let local = &generic[type_name.rfind('.').map_or(0, |dot| dot + 1)..];
    let fitting = [&*method, unsigned, &generic]
        .into_iter()
        .find(|name| !name.is_empty() && name.chars().count() <= width);
    fitting.map_or_else(
        || shortened(if local.is_empty() { &method } else { local }, width).into_owned(),
        str::to_owned,
    )
}

/// A class's name as a programmer says it: `List.Enumerator<int>` for
/// ``System.Collections.Generic.List`1+Enumerator[int]``.
pub fn plain_type(name: &str) -> String {
    let mut plain = String::new();
    // Where the name that is being read starts in `plain`, and how each open bracket is closed.
    let mut start = 0;
    let mut closers = Vec::new();
    let mut characters = name.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '.' => plain.truncate(start),
            '+' => {
                plain.push('.');
                start = plain.len();
            }
            '`' => while characters.next_if(char::is_ascii_digit).is_some() {},
            '[' | ',' => {
                let is_array = matches!(characters.peek(), Some(']' | ','));
                if character == '[' {
                    closers.push(if is_array { ']' } else { '>' });
                }
                plain.push(if character == '[' && !is_array {
                    '<'
                } else {
                    character
                });
                start = plain.len();
            }
            ']' => plain.push(closers.pop().unwrap_or(']')),
            _ => plain.push(character),
        }
    }
    plain
}

/// A method's or a field's name without namespaces and signature: `List<int>:Add`.
pub fn plain_method(name: &str) -> String {
    let unsigned = name
        .split('(')
        .next()
        .filter(|it| !it.is_empty())
        .unwrap_or(name);
    match unsigned.split_once(':') {
        Some((class, constructor @ (".ctor" | ".cctor"))) => {
            format!("{}:{constructor}", plain_type(class))
        }
        Some((class, member)) => format!("{}:{}", plain_type(class), plain_type(member)),
        None => plain_type(unsigned),
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .map(|byte| format!("{byte:02X}"))
        .collect::<Vec<_>>()
        .join(" ")
}

/// `1,234,567`
pub fn thousands(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    groups.join(",")
}

/// `+1,234`, `-5` or `0`
pub fn signed(number: i64) -> String {
    let sign = ["-", "", "+"][(number.signum() + 1) as usize];
    format!("{sign}{}", thousands(number.unsigned_abs()))
}

/// `+0.43%`. A small change gets more digits, so that only no change reads as zero.
pub fn signed_percent(percent: f64) -> String {
    match percent.abs() {
        0.0 => "0%".to_owned(),
        ..0.0001 => format!("{percent:+.0e}%"),
        ..0.01 => format!("{percent:+.4}%"),
        _ => format!("{percent:+.2}%"),
    }
}

/// `4.25%`. A small share gets more digits, so that only none reads as zero.
pub fn share(percent: f64) -> String {
    signed_percent(percent).replace('+', "")
}

/// `12.5%`: samples are too few for more digits.
pub fn time_share(millis: u64, of_millis: u64) -> String {
    match percent(millis as f64, of_millis as f64) {
        ..0.05 if millis > 0 => "<0.1%".to_owned(),
        percent => format!("{percent:.1}%"),
    }
}

/// A number that is over a limit, with as many decimals as it takes to read so: `0.104` for a
/// limit of 0.1.
pub fn beyond(value: f64, limit: f64) -> String {
    let mut spellings = (2..f64::DIGITS as usize).map(|decimals| format!("{value:.decimals$}"));
    let reads_over = |text: &String| text.parse().is_ok_and(|read: f64| read > limit);
    spellings.find(reads_over).unwrap_or(value.to_string())
}

/// `part` as a percentage of `whole`; 0 of nothing.
pub fn percent(part: f64, whole: f64) -> f64 {
    if whole == 0.0 {
        0.0
    } else {
        part / whole * 100.0
    }
}

/// `1 method`, `1,200 methods`
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 {
        ""
    } else if noun.ends_with("ch") {
        "es"
    } else {
        "s"
    };
    format!("{} {noun}{ending}", thousands(count as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers() {
        assert_eq!(
            [
                thousands(0),
                thousands(999),
                thousands(1_000),
                thousands(12_345_678)
            ],
            ["0", "999", "1,000", "12,345,678"]
        );
        assert_eq!(
            [signed(-1_234), signed(0), signed(7)],
            ["-1,234", "0", "+7"]
        );
        assert_eq!(
            [0.0, 0.431, -0.003, 0.00002].map(signed_percent),
            ["0%", "+0.43%", "-0.0030%", "+2e-5%"]
        );
    }

    #[test]
    fn a_number_over_its_limit_reads_so() {
        let cases = [
            (0.104, 0.1),
            (0.100_002, 0.1),
            (5.004, 5.0),
            (1e-7, 0.0),
            (50.0, 1.0),
        ];
        assert_eq!(
            cases.map(|(value, limit)| beyond(value, limit)),
            ["0.104", "0.100002", "5.004", "0.0000001", "50.00"]
        );
    }

    #[test]
    fn names_as_programmers_say_them() {
        for (name, plain) in [
            (
                "System.Collections.Generic.List`1+Enumerator[int]",
                "List.Enumerator<int>",
            ),
            (
                "A.Map`2[System.String,A.B[,]]:Get[A.C[]](int):this",
                "Map<String,B[,]>:Get<C[]>",
            ),
            ("A.Cart:.ctor(int):this", "Cart:.ctor"),
            ("A.Cart:System.IDisposable.Dispose", "Cart:Dispose"),
            ("App+<>c:<Main>b__0_0", "App.<>c:<Main>b__0_0"),
        ] {
            assert_eq!(plain_method(name), plain);
        }
    }

    #[test]
    fn instantiations_share_a_name() {
        for method in [
            "A.Heap`1[long]:Map[int[]](long):int:this",
            "A.Heap`1[B.Pair`2[int,System.__Canon]]:Map[byte](B.Pair`2)",
        ] {
            assert_eq!(generic_name(method), "A.Heap`1:Map");
        }
    }

    #[test]
    fn long_names_keep_their_most_telling_part() {
        let method = "System.Collections.Generic.List`1[System.__Canon]:Add(System.__Canon):this";
        assert_eq!(short_method(method, 80), method);
        assert_eq!(
            short_method(method, 40),
            "System.Collections.Generic.List`1:Add"
        );
        assert_eq!(short_method(method, 20), "List`1:Add");
        assert_eq!(short_method(&"名".repeat(5000), 9), "名名名名名…名名名");
    }
}
