library_sources += files(
  'document.c',
  'escape.c',
  'json.c',
  'render.c',
  'sarif.c',
  'text.c',
)
