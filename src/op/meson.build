library_sources += files(
  'build.c',
  'fit.c',
  'nearest.c',
  'read.c',
  'schema.c',
)
