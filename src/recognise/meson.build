library_sources += files(
  'baked_pads.c',
  'context.c',
  'divisor.c',
  'exporter_pad.c',
  'fx.c',
  'match.c',
  'plain.c',
  'quantized.c',
  'record.c',
  'site.c',
  'usage.c',
)
