project(
  'poolfix',
  'c',
  version: '0.2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release', 'default_library=both'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_XOPEN_SOURCE=700',
  '-D_DARWIN_C_SOURCE',
  # With these, every processor computes the same and so writes the same bytes.
  '-ffp-contract=off',
  '-fsigned-char',
  '-DPOOLFIX_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wvla', '-Wstrict-prototypes'),
  language: 'c',
)

# Debian's archive of jansson cannot go into a shared library. scripts/wheels builds one that can.
libraries = [
  dependency('libprotobuf-c', static: get_option('wheel')),
  dependency('zlib'),
  dependency('jansson'),
  host_machine.system() == 'wasi' ? [] : dependency('threads'),
  cc.find_library('m', required: false),
]

if host_machine.system() == 'windows'
  # The stack that Linux and macOS give a program.
  large_stack = declare_dependency(link_args: '-Wl,--stack,8388608')
  program_libraries = [cc.find_library('shlwapi'), large_stack]
elif host_machine.system() == 'wasi'
  program_libraries = [declare_dependency(link_args: '-Wl,-z,stack-size=8388608')]
else
  program_libraries = [dependency('iconv')]
endif

subdir('proto')
subdir('src')

# Defined here, so that it lands at the top of the build folder.
poolfix_program = executable(
  'poolfix',
  program_sources,
  dependencies: [poolfix_dependency, program_libraries],
  install: true,
)

if get_option('wheel')
  subdir('python')
else
  subdir('man')
  custom_target(
    output: 'rules.md',
    depfile: 'rules.d',
    command: [catalogue, 'reference', '@OUTPUT@', '@DEPFILE@'],
    build_by_default: true,
  )
  subdir('completions')
endif
subdir('tests')
