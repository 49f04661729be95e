library_sources += files(
  'by_operator.c',
  'clause.c',
  'compare.c',
  'idiom.c',
  'item.c',
  'lint.c',
  'load.c',
  'load_clause.c',
  'operand.c',
  'parse.c',
  'predict.c',
  'query.c',
  'sentence.c',
  'set.c',
  'traits.c',
  'tree.c',
  'trial.c',
  'version.c',
  'view.c',
  'wording.c',
  'work.c',
)

library_sources += custom_target(
  output: 'built_in.c',
  depfile: 'built_in.d',
  command: [find_program('../../targets/embed.py'), '@OUTPUT@', '@DEPFILE@'],
)
