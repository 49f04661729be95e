# A folder includes only the folders before it. tests/e2e/test_layout.py reads this list.
layers = [
  'system',
  'base',
  'io',
  'graph',
  'pool',
  'shape',
  'op',
  'rule',
  'target',
  'form',
  'prove',
  'recognise',
  'table',
  'mend',
  'finding',
  'legalise',
  'opset',
  'reshape',
  'verify',
  'cut',
  'pass',
  'report',
  'probe',
  'api',
]

library_sources = []
foreach layer : layers
  subdir(layer)
endforeach

library_includes = [include_directories('.'), proto_include]

# The program and the tests link this, so that they run from the build folder on their own.
poolfix_archive = static_library(
  'poolfix-internal',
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

library_objects = poolfix_archive.extract_all_objects(recursive: false)
shared_library_arguments = {
  'objects': library_objects,
  'dependencies': libraries,
  # Keeps what comes from static archives out of the interface. Debian's archives also need it.
  'link_args': cc.get_supported_link_arguments('-Wl,--exclude-libs,ALL'),
  # Clang leaves a sanitizer's symbols for the program to bring.
  'override_options': ['b_lundef=false'],
  'install': true,
}
if get_option('wheel')
  subdir_done()
endif

installed_libraries = []
if get_option('default_library') != 'static'
  installed_libraries += shared_library(
    'poolfix',
    kwargs: shared_library_arguments,
    version: meson.project_version(),
  )
endif
if get_option('default_library') != 'shared'
  # Hidden symbols of an archive still clash with a program's own, such as another copy of ONNX's
  # messages. Joined into one object, they can be made local. Apple's linker does so by itself.
  joined = custom_target(
    input: library_objects,
    output: 'joined.o',
    command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@', '@INPUT@'],
  )
  if host_machine.system() != 'darwin'
    joined = custom_target(
      input: joined,
      output: 'poolfix.o',
      command: [find_program('objcopy', 'llvm-objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
    )
  endif
  installed_libraries += static_library('poolfix', joined, dependencies: libraries, install: true)
endif

install_headers('poolfix.h')
import('pkgconfig').generate(
  installed_libraries[0],
  libraries_private: libraries,
  name: 'poolfix',
  description: 'Rewrites ONNX models so that every runtime computes what PyTorch computed',
)
