//! How one run of a command differs from another.

use spmi_collector::Behaviour;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Hangs,
    Status {
        expected: i32,
        actual: i32,
        /// The first line of the standard error that is new, which often says why.
        message: Option<String>,
    },
    Output {
        stream: Stream,
        /// Counted from 1.
        line: usize,
        /// `None` if the output ends before that line.
        expected: Option<String>,
        actual: Option<String>,
    },
}

/// The weightiest difference in the status, or in these streams.
pub fn between(expected: &Behaviour, actual: &Behaviour, streams: &[Stream]) -> Option<Change> {
    let Some(status) = actual.status else {
        return Some(Change::Hangs);
    };
    let in_stream = |&stream: &Stream| match stream {
        Stream::Stdout => in_output(stream, &expected.stdout, &actual.stdout),
        Stream::Stderr => in_output(stream, &expected.stderr, &actual.stderr),
    };
    match expected.status {
        Some(expected_status) if expected_status != status => Some(Change::Status {
            expected: expected_status,
            actual: status,
            message: match in_stream(&Stream::Stderr) {
                Some(Change::Output { actual, .. }) => actual,
                _ => None,
            },
        }),
        _ => streams.iter().find_map(in_stream),
    }
}

fn in_output(stream: Stream, expected: &[u8], actual: &[u8]) -> Option<Change> {
    let is_end = |&byte: &u8| byte == b'\n';
    let mut expected_lines = expected.split_inclusive(is_end);
    let mut actual_lines = actual.split_inclusive(is_end);
    let text = |line: &[u8]| String::from_utf8_lossy(line.trim_ascii_end()).into_owned();
    let mut line = 1;
    loop {
        match (expected_lines.next(), actual_lines.next()) {
            (None, None) => return None,
            (expected, actual) if expected == actual => line += 1,
            (expected, actual) => {
                return Some(Change::Output {
                    stream,
                    line,
                    expected: expected.map(text),
                    actual: actual.map(text),
                });
            }
        }
    }
}
