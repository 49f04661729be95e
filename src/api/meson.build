library_sources += files(
  'commands.c',
  'error.c',
  'explain.c',
  'model.c',
  'options.c',
  'probe.c',
  'report.c',
  'rules.c',
  'run.c',
  'targets.c',
  'verify.c',
)
