library_sources += files(
  'array.c',
  'compute.c',
  'evaluate.c',
  'grid.c',
  'learned.c',
  'maker.c',
  'mask.c',
  'moves.c',
  'proposals.c',
  'ruler.c',
  'sinusoids.c',
  'table.c',
)
