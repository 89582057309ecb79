#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| gitops_gen::fuzz::templates(input));
