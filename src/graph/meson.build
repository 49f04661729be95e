library_sources += files(
  'apply.c',
  'attribute.c',
  'call.c',
  'clone.c',
  'commit.c',
  'constant.c',
  'fingerprint.c',
  'index.c',
  'patch.c',
  'query.c',
  'sort.c',
  'stage.c',
)
