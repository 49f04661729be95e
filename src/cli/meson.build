program_sources = system_program_sources + files(
  'batch.c',
  'console.c',
  'job.c',
  'list.c',
  'main.c',
  'overlap.c',
  'paths.c',
  'plan.c',
  'python.c',
  'request.c',
  'signals.c',
  'syntax.c',
)
