//! `spmi bench`. Its rates of error are tested on simulated times, beside its code.

use crate::bisect::program;
use crate::*;

fn bench(jits: [&str; 2], scenario: &str) -> Ran {
    let rest = [jits[0], jits[1], "--", &dotnet(10), &program(), scenario];
    Desk::new().with("bench --max-runs 7 --warm-up 0 --json -", &rest)
}

#[test]
fn a_jit_whose_code_sleeps_is_slower_as_the_diff_and_faster_as_the_base() {
    let right = kit::ryujit("10.0.12");
    let slow = miscompiling(&right);
    let right = text(right);
    let slower = bench([&right, &slow], "sleep").expect(1).json();
    let [low, ratio, high] = ["low", "ratio", "high"].map(|it| slower[it].as_f64().unwrap());
    assert!(1.0 < low && low <= ratio && ratio <= high, "{slower:#}");
    assert_eq!(slower["runs"], 7);
    assert_eq!(
        bench([&slow, &right], "sleep").expect(0).json()["verdict"],
        "faster"
    );
}

#[test]
fn runs_that_do_not_do_the_same_work_are_not_compared_in_silence() {
    let wrong = miscompiling(&kit::ryujit("10.0.12"));
    bench(["live", &wrong], "status").refused(&["Tamper=constant", "status 7"]);
    bench(["live", &faulty("error")], "nothing").refused(&["compiled no method"]);
    let warned = bench(["live", &wrong], "output").stderr;
    assert!(warned.contains("prints something else"), "{warned}");
    Desk::new()
        .spmi("bench live live -- true")
        .refused(&["ran no .NET code"]);
}
