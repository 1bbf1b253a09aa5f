//! A bug in the recorder ends the recording, and not the program.

use crate::*;

#[test]
fn the_program_outlives_a_panic_wherever_it_happens() {
    let program = [dotnet(10), scenarios(), "features".into()];
    let plain = kit::stdout_of(kit::command(&program[0]).args(&program[1..]));
    // In a question, in an output that the runtime has had, and after the live compile.
    for point in ["getCallInfo", "allocMem", "allocUnwindInfo", "complete"] {
        let desk = Desk::new();
        let mut command = desk.command("collect -o a.spmi --only-live --no-r2r --", &program);
        let ran = Ran::from(command.env("SPMI_PANIC_AT", point).output().unwrap()).expect(2);
        assert_eq!(ran.stdout, plain, "{point}");
        assert!(
            ran.stderr.contains("a bug in spmi") && ran.stderr.contains("SPMI_PANIC_AT"),
            "{}",
            ran.stderr
        );
        assert!((1..=50).contains(&desk.verify("a.spmi")), "{point}");
    }
}
