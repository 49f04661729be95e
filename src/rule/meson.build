library_sources += files(
  'example.c',
  'file.c',
  'guard.c',
  'index.c',
  'match.c',
  'optimised.c',
  'parse.c',
  'read.c',
  'scanner.c',
  'syntax.c',
)

catalogue = find_program('../../rules/catalogue.py')
library_sources += custom_target(
  output: 'built_in_rules.c',
  depfile: 'built_in_rules.d',
  command: [catalogue, 'embed', '@OUTPUT@', '@DEPFILE@'],
)
