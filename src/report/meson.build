library_sources += files(
  'document.c',
  'escape.c',
  'explain.c',
  'guide.c',
  'guide_table.c',
  'json.c',
  'picture.c',
  'render.c',
  'sarif.c',
  'targets.c',
  'text.c',
)
