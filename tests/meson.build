cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# One name a line; each is unit/test_<name>.c.
unit_tests = [
  'base',
  'pool',
  'prove',
  'rule',
  'shape',
  'target',
]

foreach name : unit_tests
  program = executable(
    'test_' + name,
    'unit/test_' + name + '.c',
    dependencies: [poolfix_dependency, cmocka],
    build_by_default: false,
  )
  test(name, program, workdir: meson.project_source_root(), timeout: 300)
endforeach

# For e2e/test_inference.py.
executable('print_shapes', 'tools/print_shapes.c', dependencies: poolfix_dependency)
# For e2e/test_mend_examples.py.
executable('apply_mend', 'tools/apply_mend.c', dependencies: poolfix_dependency)
subdir('fault')
subdir('fuzz')
