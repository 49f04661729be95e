program_sources = files(
  'batch.c',
  'console.c',
  'job.c',
  'list.c',
  'main.c',
  'overlap.c',
  'plan.c',
  'request.c',
  'signals.c',
  'syntax.c',
)
