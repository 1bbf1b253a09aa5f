//! Reading the text form.

use jit_core::ir::parse;

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (text, error) in [
        (
            "b0:\n v1 = add.i32 v7, 1:i32\n return",
            "line 2: expected a value that is defined, but found `v7`",
        ),
        (
            "b0:\n jump b4",
            "line 2: expected a block that is defined, but found `b4`",
        ),
        (
            "b0:\n v1 = frob.i32 1:i32\n return",
            "line 2: expected an instruction or a terminator, but found `frob`",
        ),
        (
            "b0:\n v1 = load [@0x10]\n return",
            "line 2: expected a type after the dot, but found `load`",
        ),
        ("b0:\n return\nb0:\n return", "line 3: b0 is defined twice"),
        (
            "b0:\n fence full",
            "line 2: expected a block with a terminator",
        ),
        ("r0: try in r0\nb0:\n return", "line 1: r0 is inside itself"),
        (
            "b99999999999:\n return",
            "line 1: expected a declaration or a block, but found `b99999999999`",
        ),
    ] {
        assert_eq!(parse(text).unwrap_err().to_string(), error);
    }
}

#[test]
fn a_file_from_windows_is_read_alike() {
    let function = parse("\u{feff}b0: ; the entry\r\n\treturn\r\n").unwrap();
    assert_eq!(function.to_string(), "b0:\n    return\n");
}

#[test]
fn a_vector_type_is_not_taken_for_a_value() {
    let text =
        "b0:\n    jump b1(0:v128, 0:v128)\nb1(v0: v128, v128: v128):\n    jump b1(v128, v0)\n";
    assert_eq!(parse(text).unwrap().to_string(), text);
}
