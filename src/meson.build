# A folder includes only the folders before it. tests/e2e/test_layout.py reads this list.
layers = [
  'base',
  'io',
  'graph',
  'pool',
  'shape',
  'target',
  'form',
  'recognise',
  'prove',
  'opset',
  'reshape',
  'pass',
  'report',
  'api',
]

library_sources = []
foreach layer : layers
  subdir(layer)
endforeach

library_includes = [include_directories('.'), proto_include]

# The program and the tests link this, so that they run from the build folder on their own.
poolfix_archive = static_library(
  'poolfix',
  library_sources,
  onnx_proto,
  include_directories: library_includes,
  dependencies: libraries,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
poolfix_dependency = declare_dependency(
  link_with: poolfix_archive,
  sources: onnx_proto[1],
  include_directories: library_includes,
  dependencies: libraries,
)

subdir('cli')
