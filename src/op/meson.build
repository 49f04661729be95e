library_sources += files(
  'build.c',
  'read.c',
  'schema.c',
)
