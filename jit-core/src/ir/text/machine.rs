//! The text of a machine instruction: `CODE FORM [imm(N)] [means MEANING]`.

use super::names::Named;
use super::tokens::{Parsed, Tokens};
use crate::ir::machine::{Form, Machine, Meaning};

pub fn machine_text(machine: Machine) -> String {
    let form = match machine.form {
        Form::Plain => "plain".to_owned(),
        Form::Accumulate => "accumulate".to_owned(),
        Form::Reinterpret => "reinterpret".to_owned(),
        Form::Outward => "outward".to_owned(),
        Form::Extended(field) => format!("extended({field})"),
        Form::Test(condition) => format!("test({condition})"),
        Form::Divide { signed: true } => "divide".to_owned(),
        Form::Divide { signed: false } => "udivide".to_owned(),
        Form::MaskToLanes(size) => format!("mask_to_lanes({size})"),
        Form::MaskToBits => "mask_to_bits".to_owned(),
        Form::Masked(masking, size) => format!("masked {}({size})", masking.name()),
        Form::Gather { shift } => format!("gather({shift})"),
    };
    let imm = machine
        .imm
        .map(|imm| format!(" imm({imm})"))
        .unwrap_or_default();
    let meaning = match machine.meaning {
        Meaning::Unknown => String::new(),
        Meaning::Insert { offset, size } => format!(" means insert({offset}, {size})"),
        Meaning::Extract { offset, size } => format!(" means extract({offset}, {size})"),
        Meaning::Splat(size) => format!(" means splat({size})"),
        Meaning::Lanewise(op, lane) => format!(" means lanewise {} {}", op.name(), lane.name()),
        Meaning::Equal(lane) => format!(" means equal {}", lane.name()),
        Meaning::TopBits(size) => format!(" means top_bits({size})"),
        Meaning::Disjoint => " means disjoint".to_owned(),
    };
    format!("{:#x} {form}{imm}{meaning}", machine.code)
}

pub fn parse_machine(line: &mut Tokens) -> Parsed<Machine> {
    let code = line.number()?;
    let form = match line.take() {
        "plain" => Form::Plain,
        "accumulate" => Form::Accumulate,
        "reinterpret" => Form::Reinterpret,
        "outward" => Form::Outward,
        "extended" => Form::Extended(one(line)?),
        "test" => Form::Test(one(line)?),
        "divide" => Form::Divide { signed: true },
        "udivide" => Form::Divide { signed: false },
        "mask_to_lanes" => Form::MaskToLanes(one(line)?),
        "mask_to_bits" => Form::MaskToBits,
        "masked" => Form::Masked(line.named("a kind of masking")?, one(line)?),
        "gather" => Form::Gather { shift: one(line)? },
        other => return Err(line.expected("the form of a machine instruction", other)),
    };
    let imm = line.eat("imm").then(|| one(line)).transpose()?;
    let meaning = if line.eat("means") {
        meaning(line)?
    } else {
        Meaning::Unknown
    };
    Ok(Machine {
        code,
        form,
        imm,
        meaning,
    })
}

fn meaning(line: &mut Tokens) -> Parsed<Meaning> {
    Ok(match line.take() {
        "insert" => two(line).map(|(offset, size)| Meaning::Insert { offset, size })?,
        "extract" => two(line).map(|(offset, size)| Meaning::Extract { offset, size })?,
        "splat" => Meaning::Splat(one(line)?),
        "lanewise" => Meaning::Lanewise(line.named("an operation")?, line.named("a type")?),
        "equal" => Meaning::Equal(line.named("a type")?),
        "top_bits" => Meaning::TopBits(one(line)?),
        "disjoint" => Meaning::Disjoint,
        other => return Err(line.expected("the meaning of a machine instruction", other)),
    })
}

fn one(line: &mut Tokens) -> Parsed<u8> {
    line.in_parentheses(Tokens::number)
}

fn two(line: &mut Tokens) -> Parsed<(u8, u8)> {
    line.in_parentheses(|line| Ok((line.number()?, line.next_number()?)))
}
