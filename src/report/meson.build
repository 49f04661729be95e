library_sources += files(
  'digest.c',
  'document.c',
  'escape.c',
  'explain.c',
  'guide.c',
  'guide_table.c',
  'json.c',
  'nodes.c',
  'operators.c',
  'picture.c',
  'render.c',
  'sarif.c',
  'showcase.c',
  'support.c',
  'table.c',
  'targets.c',
  'text.c',
)

library_sources += custom_target(
  output: 'target_examples.c',
  depfile: 'target_examples.d',
  command: [find_program('embed_examples.py'), '@OUTPUT@', '@DEPFILE@'],
)
