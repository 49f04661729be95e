# scripts/fuzz builds these, with clang. The loader's target mutates bytes, as damage would.
fuzzers = {
  'fuzz_load': files('fuzz_load.c'),
  'fuzz_fix': files('fuzz_fix.c', 'mutate.c'),
}
foreach name, sources : fuzzers
  executable(
    name,
    sources,
    dependencies: poolfix_dependency,
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
