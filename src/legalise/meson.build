library_sources += files(
  'proposal.c',
)
