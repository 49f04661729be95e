library_sources += files(
  'finding.c',
  'opset.c',
)
