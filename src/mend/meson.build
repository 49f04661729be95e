# A file for each mend. Those for one operator are tried in this order.
mends = [
  'attention',
  'cast_like',
  'celu',
  'col2im',
  'conv_pads',
  'crop',
  'einsum',
  'flatten',
  'folded',
  'gelu',
  'global_pool',
  'grid_sample',
  'group_normalization',
  'hard_sigmoid',
  'hard_swish',
  'is_nan',
  'last_index',
  'layer_normalization',
  'mish',
  'or_equal',
  'own_constant',
  'pad_value',
  'power',
  'reshape',
  'rms_normalization',
  'rotary_embedding',
  'select',
  'shape_part',
  'split',
  'stft',
  'swish',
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
