library_sources += files(
  'declared.c',
  'imports.c',
  'leaks.c',
  'opset.c',
  'pipeline.c',
  'repairs.c',
  'reshape.c',
  'review.c',
  'sizes.c',
  'specialise.c',
  'targets.c',
  'verify.c',
)
