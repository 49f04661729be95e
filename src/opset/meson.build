library_sources += files(
  'bind.c',
  'inputs.c',
  'meaning.c',
  'normalise.c',
  'operators.c',
  'raise.c',
  'resize.c',
  'scan.c',
  'step.c',
  'table.c',
)
