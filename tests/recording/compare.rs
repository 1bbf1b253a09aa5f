//! `spmi compare`: two recordings of a program.

use crate::*;

const PROGRAM: &str = r#"
using System; using System.Linq; using System.Runtime.CompilerServices;
/*TYPES*/
class Oops : Exception { }
static class App {
    /*MEMBERS*/
    static int calls; static readonly int[] Primes = { 2, 3, 5, 7, 11, 13, 17, 19, 23 };
    static int Rate(int n) => n * 1234;
    [MethodImpl(8)] static int Price(int n) => Rate(n) + calls++;
    [MethodImpl(8)] static int Tax(int n) => Rate(n) / 7;
    [MethodImpl(8)] static string Label() => "total";
    [MethodImpl(8)] static int Guarded(int n) { try { return Check(n); } catch (Oops) { return -1; } }
    [MethodImpl(8)] static int Check(int n) => n >= 0 ? Primes[n] + Primes[3] : throw new ArgumentException("negative");
    [MethodImpl(8)] static int Sum(int k) { int Local(int x) => x + k; return Primes.Where(p => p > 2).Select(p => p * k).Sum(Local); }
    [MethodImpl(8)] static int Swap(ref int a) => a; [MethodImpl(8)] static int Swap(ref long a) => (int)(a >> 3);
    static void Main() {
        int a = 1; long b = 2; /*CALLS*/
        Console.WriteLine(Label() + Price(2) + Tax(3) + Guarded(1) + Sum(4) + Swap(ref a) + Swap(ref b) + ("key".GetHashCode() & 0));
    }
}"#;

fn record(desk: &Desk, flags: &str, edits: &[(&str, &str)], compiler_flags: &[&str]) {
    let source = edits.iter().fold(PROGRAM.to_owned(), |source, (old, new)| {
        source.replace(old, new)
    });
    let program = text(kit::compile_text("App.cs", &source, compiler_flags));
    desk.with(
        &format!("collect --only-live {flags} --"),
        &[&dotnet(10), &program],
    )
    .expect(0);
}

fn changed(result: &Value) -> Vec<String> {
    let methods = strings(result["differences"].as_array().unwrap(), "method");
    methods
        .iter()
        .map(|method| method.split('(').next().unwrap().to_owned())
        .collect()
}

#[test]
fn only_edited_methods_and_their_inliners_differ() {
    let desk = Desk::new();
    record(&desk, "-o old.spmi --no-r2r", &[], &[]);
    record(&desk, "-o again.spmi --no-r2r", &[], &[]);
    let same = desk
        .spmi("compare old.spmi again.spmi --json -")
        .expect(0)
        .json();
    assert!(
        same["compared"].as_u64().unwrap() > 200 && same["added"] == serde_json::json!([]),
        "{same:#}"
    );

    // These renumber every token and every generated name, and change no code but for the added
    // call.
    let renumbering = [
        ("/*TYPES*/", "class First { public static string Text; }"),
        (
            "/*MEMBERS*/",
            "[MethodImpl(8)] static void Extra() { First.Text = \"extra\"; }",
        ),
        ("/*CALLS*/", "Extra();"),
    ];
    record(
        &desk,
        "-o new.spmi --no-r2r",
        &[&renumbering[..], &[("1234", "4321")]].concat(),
        &[],
    );
    let result = desk
        .spmi("compare old.spmi new.spmi --json -")
        .expect(1)
        .json();
    assert_eq!(changed(&result), ["App:Main", "App:Price", "App:Tax"]);
    assert_eq!(
        (&result["added"], &result["removed"]),
        (&serde_json::json!(["App:Extra()"]), &serde_json::json!([]))
    );

    // What the addresses and tokens stand for does count.
    let meanings = [
        ("\"total\"", "\"sum\""),
        ("\"negative\"", "\"below zero\""),
        ("catch (Oops)", "catch (FormatException)"),
    ];
    record(&desk, "-o meant.spmi --no-r2r", &meanings, &[]);
    assert_eq!(
        changed(
            &desk
                .spmi("compare old.spmi meant.spmi --json -")
                .expect(1)
                .json()
        ),
        ["App:Check", "App:Guarded", "App:Label"]
    );
}

#[test]
fn tiered_and_unoptimised_code_is_warned_of() {
    let desk = Desk::new();
    record(&desk, "-o tiered.spmi --tiering on", &[], &[]);
    record(
        &desk,
        "-o debug.spmi",
        &[],
        &["-optimize-", "-debug:portable"],
    );
    let ran = desk.spmi("compare tiered.spmi debug.spmi").expect(1);
    let said = ran.stdout + &ran.stderr;
    assert!(
        said.contains("tiered.spmi is from a tiered run") && said.contains("unoptimised code"),
        "{said}"
    );
}

#[test]
fn methods_match_across_versions_of_dotnet() {
    let desk = Desk::new();
    for major in [8, 9, 10] {
        desk.with(
            &format!("collect -o {major}.spmi --only-live --no-r2r --"),
            &[&dotnet(major), &scenarios(), "features"],
        )
        .expect(0);
    }
    for old in [8, 9] {
        let result = desk
            .spmi(&format!(
                "compare {old}.spmi 10.spmi --method Features: --json -"
            ))
            .expect(1)
            .json();
        // .NET 9 prints `byte` as `ubyte`, and an enum of bytes too.
        let unmatched = format!("{}{}", result["added"], result["removed"]);
        assert!(
            result["compared"].as_u64().unwrap() >= 10
                && !unmatched.contains("Shared")
                && !unmatched.contains("Structs"),
            "{result:#}"
        );
        // Every one of these methods really has other code on .NET 8.
        assert!(old == 8 || result["different"].as_u64() < result["compared"].as_u64());
    }
}
