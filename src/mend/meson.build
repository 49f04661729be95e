# A file for each mend. Those for one operator are tried in this order.
mends = [
  'weights',
  'attention',
  'axes',
  'cast_like',
  'celu',
  'col2im',
  'conv_margins',
  'conv_pads',
  'crop',
  'defaults',
  'einsum',
  'expand',
  'flatten',
  'folded',
  'gelu',
  'global_pool',
  'grid_sample',
  'group_normalization',
  'hard_sigmoid',
  'hard_swish',
  'index',
  'is_nan',
  'last_index',
  'layer_normalization',
  'matrix',
  'merged_axes',
  'mish',
  'nan_guard',
  'nearest',
  'or_equal',
  'own_constant',
  'pad_value',
  'power',
  'reshape',
  'rms_normalization',
  'rotary_embedding',
  'row',
  'select',
  'shape_part',
  'split',
  'stft',
  'sum',
  'difference',
  'swish',
  'tile',
  'trilu',
  'widen',
  'wrap',
]

library_sources += files('mend.c', 'parts.c', 'write.c')
calls = []
foreach name : mends
  library_sources += files(name + '.c')
  calls += 'X(@0@)'.format(name)
endforeach
configure_file(output: 'list.h', configuration: {'PF_MENDS(X)': ' '.join(calls)})
