# A file for each mend, or family of mends, that must compute. The others are in rules/mends.
mends = [
  'weights',
  'attention',
  'axes',
  'cast_like',
  'col2im',
  'conv_margins',
  'conv_pads',
  'crop',
  'defaults',
  'einsum',
  'expand',
  'flatten',
  'folded',
  'global_pool',
  'grid_sample',
  'group_normalization',
  'index',
  'last_axis',
  'last_index',
  'layer_normalization',
  'matrix',
  'merged_axes',
  'nearest',
  'one_batch',
  'own_constant',
  'pad_value',
  'power',
  'reshape',
  'rms_normalization',
  'rotary_embedding',
  'row',
  'select',
  'shape_part',
  'slices',
  'split',
  'stft',
  'tile',
  'trilu',
  'widen',
  'wrap',
]

library_sources += files('equation.c', 'mend.c', 'parts.c', 'write.c')
foreach name : mends
  library_sources += files(name + '.c')
endforeach
library_sources += custom_target(
  output: 'list.h',
  depfile: 'list.d',
  command: [catalogue, 'list', '@OUTPUT@', '@DEPFILE@'],
)
