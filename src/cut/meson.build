library_sources += files(
  'find.c',
  'parts.c',
)
