library_sources += files(
  'finding.c',
  'ran.c',
)
