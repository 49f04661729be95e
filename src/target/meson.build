library_sources += files(
  'compare.c',
  'describe.c',
  'obstacle.c',
  'parse.c',
  'predict.c',
  'quirk.c',
  'runtimes.c',
  'target.c',
  'view.c',
  'wording.c',
)
