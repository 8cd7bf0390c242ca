//! Programs that would be unsound do not compile, each for the reason in its `.stderr` file.

#[test]
fn unsound_programs_are_refused() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}
