library_sources += files(
  'choose.c',
  'cure.c',
  'diagnose.c',
  'examine.c',
  'faults.c',
  'forecast.c',
  'mends.c',
  'operators.c',
  'policy.c',
  'pools.c',
  'proposal.c',
  'trials.c',
)
