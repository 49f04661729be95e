library_sources += files(
  'inputs.c',
  'meaning.c',
  'normalise.c',
  'raise.c',
  'resize.c',
  'scan.c',
  'step.c',
  'table.c',
)
