library_sources += files(
  'choose.c',
  'declared.c',
  'diagnose.c',
  'finding.c',
  'opset.c',
  'pending.c',
  'pipeline.c',
  'pools.c',
  'specialise.c',
  'targets.c',
)
