//! Appending, merging, extracting, sharding, moving, and whole assemblies.

use crate::*;

#[test]
fn ids_survive_recording_again_and_duplicates_are_dropped() {
    let desk = Desk::new();
    desk.record("-o a.spmi --no-r2r", "features");
    desk.record("-o b.spmi --no-r2r", "features");
    let ids = strings(&desk.list("-c a.spmi"), "id");
    let size = fs::metadata(desk.path("a.spmi")).unwrap().len();
    assert_eq!(ids, strings(&desk.list("-c b.spmi"), "id"));
    for _ in 0..3 {
        desk.record("-o a.spmi --no-r2r --append", "features");
    }
    desk.spmi("merge -o both.spmi a.spmi b.spmi").expect(0);
    for file in ["a.spmi", "both.spmi"] {
        assert!(
            desk.verify(file) as usize <= ids.len() * 105 / 100
                && fs::metadata(desk.path(file)).unwrap().len() <= size * 12 / 10
        );
        let kept = strings(&desk.list(&format!("-c {file}")), "id");
        assert!(ids.iter().all(|id| kept.contains(id)));
    }
}

#[test]
fn contexts_that_compile_differently_are_all_kept() {
    let source =
        "class P { static readonly int Limit = int.Parse(System.Environment.GetEnvironmentVariable(\"LIMIT\"));
        [System.Runtime.CompilerServices.MethodImpl(8)] static int Folded(int n) => n * Limit + 1;
        static void Main() { System.Console.WriteLine(Limit); System.Console.WriteLine(Folded(2)); } }";
    let desk = Desk::new();
    let program = kit::compile_text("Folded.cs", source, &[]);
    for (limit, option) in [("1001", "1"), ("1003", "1"), ("1001", "1"), ("1001", "0")] {
        let mut collect = desk.command(
            "collect -o a.spmi --only-live --append --",
            &[dotnet(10), text(program.clone())],
        );
        kit::stdout_of(
            collect
                .env("LIMIT", limit)
                .env("DOTNET_JitEnablePhysicalPromotion", option),
        );
    }
    let ids = strings(&desk.list("-c a.spmi --method P:Folded"), "id");
    assert!(
        ids.len() == 3
            && ids[1..]
                .iter()
                .all(|id| id.starts_with(&format!("{}-", ids[0]))),
        "{ids:?}"
    );
    desk.verify("a.spmi");
    desk.spmi("merge -o merged.spmi a.spmi").expect(0);
    assert_eq!(
        strings(&desk.list("-c merged.spmi --method P:Folded"), "id"),
        ids
    );
}

#[test]
fn selections_and_shards_partition_a_collection() {
    let desk = Desk::new();
    desk.record("-o a.spmi --tiering on", "features");
    let all = strings(&desk.list("-c a.spmi"), "id");
    let shards: Vec<_> = (1..=3)
        .map(|shard| desk.list(&format!("-c a.spmi --shard {shard}/3")))
        .collect();
    assert!(shards.iter().all(|shard| shard.len() > all.len() / 6));
    assert_eq!(strings(shards.iter().flatten(), "id"), all);
    let shared = strings(
        &desk.list("-c a.spmi --method Features:Shared --tier tier0 --assembly Scenarios"),
        "method",
    );
    assert_eq!(
        shared,
        [
            "Features:Shared[System.__Canon](int):int",
            "Features:Shared[byte](int):int"
        ]
    );

    desk.spmi("extract -c a.spmi --method Features:Shared --tier Tier0 -o two.spmi")
        .expect(0);
    assert_eq!(strings(&desk.list("-c two.spmi"), "method"), shared);
    desk.verify("two.spmi");
    assert!(
        desk.spmi("list")
            .expect(0)
            .stderr
            .contains("using a.spmi, two.spmi")
    );
}

#[test]
fn assemblies_are_compiled_without_being_run() {
    let source = "using System; public class Box<T> { public T Value; public virtual bool Has(T other) => Equals(Value, other); }
        public struct Pair { public int A; public override string ToString() => A.ToString(); }
        public interface IGreeter { string Greet() => \"hi\"; }
        public static class Tools { static Tools() { Console.WriteLine(\"it ran\"); }
            public static T Max<T>(T a, T b) where T : struct, IComparable<T> => a.CompareTo(b) > 0 ? a : b;
            public static Func<int> Later(int n) => () => n; private static int Hidden() => 1; }";
    let desk = Desk::new();
    let library = text(kit::compile_text(
        "Library.cs",
        source,
        &["-target:library"],
    ));
    assert_eq!(
        desk.with("collect -o a.spmi --only-live --assemblies", &[&library])
            .expect(0)
            .stdout,
        ""
    );
    let methods = strings(&desk.list("-c a.spmi"), "method");
    for expected in [
        "Box`1[System.__Canon]:Has(",
        "Box`1[int]:Has(",
        "Box`1[double]:.ctor(",
        "Pair:ToString(",
        "IGreeter:Greet(",
        "Tools:Max[int](",
        "Tools:Max[double](",
        "Tools:Hidden(",
        "Tools:.cctor(",
        "<Later>b__0(",
    ] {
        assert!(
            methods.iter().any(|method| method.contains(expected)),
            "no {expected} in {methods:#?}"
        );
    }
    assert!(
        methods.len() < 20,
        "the driver's own work was recorded: {methods:#?}"
    );
    desk.verify("a.spmi");
    fs::write(desk.path("text.dll"), "not an assembly").unwrap();
    assert!(
        desk.spmi("collect -o b.spmi --assemblies text.dll")
            .expect(2)
            .stderr
            .contains("text.dll is not an assembly")
    );
}

#[test]
fn what_an_assembly_leaves_out_is_named() {
    let source = "public class Fine { public int One() => 1; }
        public class Child : Lazy.Thing { public int Two() => 2; }
        public class Picky<T> where T : Fine { public int Three() => 3; }
        public static class Tools { public static object Make() => new Lazy.Thing();
            public static void Choosy<T>() where T : Fine { } }";
    let lazy = Path::new(&scenarios()).with_file_name("Lazy.dll");
    let flags = ["-target:library", &format!("-r:{}", lazy.display())];
    let library = text(kit::compile_text("Partial.cs", source, &flags));
    let desk = Desk::new();
    let ran = desk
        .with("collect -o a.spmi --only-live --assemblies", &[&library])
        .expect(0);
    for (name, reason) in [
        ("Child", "Lazy"),
        ("Picky`1", "constraints"),
        ("Tools:Make", "Lazy"),
        ("Tools:Choosy", "constraints"),
    ] {
        let start = format!("left out {name}: ");
        let is_named = |line: &str| line.starts_with(&start) && line.contains(reason);
        assert!(ran.stderr.lines().any(is_named), "{name}: {}", ran.stderr);
    }
    assert_eq!(desk.list("-c a.spmi --method Fine:One").len(), 1);
}

#[test]
fn live_is_found_by_its_identity_after_the_runtime_has_moved() {
    let desk = Desk::new();
    let installed = kit::tool("runtime-10.0.12");
    kit::stdout_of(
        kit::command("cp")
            .arg("-r")
            .args([&installed, &desk.path("before")]),
    );
    let muxer = text(desk.path("before/dotnet"));
    let mut collect = desk.command(
        "collect -o a.spmi --only-live --",
        &[&muxer, &scenarios(), "features"],
    );
    Ran::from(
        collect
            .env("DOTNET_ROOT", desk.path("before"))
            .output()
            .unwrap(),
    )
    .expect(0);
    fs::rename(desk.path("before"), desk.path("after")).unwrap();

    let replay = |root: &str| {
        let mut command = desk.command("replay live --verify --no-cache -c", &["a.spmi"]);
        Ran::from(
            command
                .env("DOTNET_ROOT", desk.path(root))
                .output()
                .unwrap(),
        )
    };
    replay("after").expect(0);
    replay("nowhere").refused(&["is gone", "install the .NET runtime 10.0.12"]);
}
