library_sources += files(
  'equal.c',
  'model.c',
  'pairs.c',
  'pools.c',
)
