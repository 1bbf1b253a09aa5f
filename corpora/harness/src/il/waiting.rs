//! The shapes of loop that only IL has. Each ends only when another thread has collected.

use super::state::lines;

/// Pushes whether the collection has happened.
const IS_DONE: &str = "ldc.i4 1; volatile.; stsfld bool+volatile Stress::Looping; \
                       volatile.; ldsfld bool+volatile Stress::Collected";

/// Bodies of `object Wait(object kept)`, which may go through `Other`.
const SHAPES: [&str; 7] = [
    "ldarg kept; top:; DONE; brfalse top; ret",
    "ldarg kept; ldarg kept; brtrue middle; top:; dup; pop; middle:; DONE; brfalse top; ret",
    "top:; DONE; switch (top); ldarg kept; ret",
    "top:; nop; start:; DONE; brtrue done; leave top; done:; leave end; handler:; endfinally; \
     end:; ldarg kept; ret; .try start handler fault handler end",
    "DONE; brtrue done; ldarg kept; tail.; call Wait; ret; done:; ldarg kept; ret",
    "DONE; brtrue done; ldarg kept; ldftn Other; tail.; calli Other; ret; done:; ldarg kept; ret",
    "DONE; brtrue done; jmp Wait; done:; ldarg kept; ret",
];

/// For each shape, the members of a program's class.
pub fn waiting_loops() -> impl Iterator<Item = String> {
    SHAPES.iter().map(|shape| {
        let program = [
            ".method noinlining object Wait(object kept)",
            &shape.replace("DONE", IS_DONE),
            ".method noinlining object Other(object kept); ldarg kept; tail.; call Wait; ret",
            ".method default void Run(); call void Stress::RequestCollection()",
            "ldc.i4 1; call string Effects::Text(int32); call Wait",
            "call void Effects::Show(object); ret",
        ];
        program.map(lines).concat()
    })
}
