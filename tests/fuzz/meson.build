# The loader's target mutates bytes, as damage would.
fuzzers = {'load': [], 'fix': ['mutate.c'], 'rule': []}

foreach name, mutator : fuzzers
  target = 'fuzz_' + name + '.c'
  replay = executable(
    'replay_' + name,
    target,
    'replay.c',
    dependencies: poolfix_dependency,
    build_by_default: false,
  )
  test('replay_' + name, replay, workdir: meson.project_source_root(), timeout: 300)

  # scripts/fuzz builds and runs these.
  if cc.get_id() == 'clang'
    executable(
      'fuzz_' + name,
      target,
      mutator,
      dependencies: poolfix_dependency,
      link_args: '-fsanitize=fuzzer',
      build_by_default: false,
    )
  endif
endforeach
