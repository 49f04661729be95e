library_sources += files(
  'case.c',
  'faults.c',
  'behaviours.c',
  'kit.c',
  'learn.c',
  'learnt.c',
  'mixed_recipes.c',
  'npy.c',
  'operator_recipes.c',
  'pool_recipes.c',
  'reference.c',
  'search.c',
  'slips.c',
  'spell.c',
  'target_file.c',
  'trait.c',
  'windows.c',
)

library_sources += custom_target(
  input: 'run_kit.py',
  output: 'runner.c',
  command: [find_program('embed_runner.py'), '@INPUT@', '@OUTPUT@'],
)
