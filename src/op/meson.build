library_sources += files(
  'build.c',
  'empty.c',
  'fit.c',
  'nearest.c',
  'read.c',
  'schema.c',
)
