//! Text becomes the typed form and comes back, and bad text gets its line.

use cuda_ptx::{Instruction, Module, Operand, Space, Statement};

const SAMPLE: &str = include_str!("sample.ptx");

fn instruction<'a>(module: &'a Module, opcode: &str) -> &'a Instruction {
    let mut body = module.functions().flat_map(|function| function.body.iter().flatten());
    body.find_map(|statement| match statement {
        Statement::Instruction(instruction) if instruction.opcode == opcode => Some(instruction),
        _ => None,
    })
    .unwrap()
}

#[test]
fn declarations_and_operands_are_typed() {
    let module: Module = SAMPLE.parse().unwrap();
    let sizes: Vec<_> = module.variables().map(|variable| (variable.space, variable.size())).collect();
    assert_eq!(sizes[3..], [(Space::Global, Some(4)), (Space::Shared, None)]);
    assert_eq!(module.functions().last().unwrap().attribute("maxntid"), Some(&[128, 1, 1][..]));
    assert_eq!(instruction(&module, "lop3").operands[2..], [8, 3, 0xc2].map(Operand::Integer));
    assert_eq!(instruction(&module, "add").operands[1..], [1.5e-3f64, -1.0].map(|x| Operand::F64(x.to_bits())));
    let store = instruction(&module, "st");
    assert_eq!((store.line, &*store.to_string()), (27, "@!%p1 st.shared::cta.v2.u32 [dynamic+8], {a, b};"));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    assert_eq!(format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")).parse::<Module>(), SAMPLE.parse());
}

#[test]
fn a_mistake_is_reported_at_its_line() {
    for (right, wrong, line, words) in [
        (".version 8.0", ".version eight", 2, "expected a version"),
        (".align 4 .b8", ".align 3 .b8", 6, "3 is not an alignment"),
        (".reg.b32 a", ".reg.b33 a", 15, "expected a type, but found `.b33`"),
        ("[out]", "[out", 19, "expected `]`"),
        ("comment */", "comment", 21, "no end"),
        ("010", "09", 22, "`09` is not a number"),
        ("2*4", "2/0", 27, "`/` cannot be applied"),
        ("ret;", "ret é;", 36, "no character 'é'"),
        ("ret;", &"{".repeat(100_000), 36, "nested"),
        ("-1;", &"-".repeat(100_000), 24, "nested"),
    ] {
        let error = SAMPLE.replacen(right, wrong, 1).parse::<Module>().unwrap_err();
        assert!(error.line == line && error.message.contains(words), "{right}: {error}");
    }
}

#[test]
fn damaged_text_gets_an_error_or_prints_back_as_it_parsed() {
    let (mut random, sample) = (fastrand::Rng::with_seed(1), Vec::from_iter(SAMPLE.chars()));
    let (mut accepted, mut refused) = (0, 0);
    for round in 0..5000 {
        let mut text = sample.clone();
        for _ in 0..round % 4 {
            let (at, from, length) = (random.usize(..text.len()), random.usize(..sample.len()), random.usize(..6));
            let end = text.len().min(at + random.usize(..4));
            let odd = random.choice(['é', '\\', '"', '\0', '%']).filter(|_| round % 16 == 1);
            text.splice(at..end, sample[from..].iter().take(length).copied().chain(odd));
        }
        let text = String::from_iter(text);
        match text.parse::<Module>() {
            Ok(module) => {
                let printed = module.to_string();
                let again = printed.parse::<Module>().unwrap_or_else(|error| panic!("{error}\n{printed}"));
                assert_eq!(again.to_string(), printed);
                assert!(again.variables().eq(module.variables()), "{printed}");
                accepted += 1;
            }
            Err(error) => {
                assert!((1..=text.lines().count()).contains(&(error.line as usize)), "{error}\n{text}");
                refused += 1;
            }
        }
    }
    assert!(accepted > 1500 && refused > 1500, "{accepted} accepted, {refused} refused");
}
