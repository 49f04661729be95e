library_sources += files(
  'build.c',
  'fit.c',
  'read.c',
  'schema.c',
)
