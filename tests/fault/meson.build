# The linker reroutes these calls through inject.c. Apple's linker cannot, and other C libraries
# spell the 64-bit calls differently.
if not cc.has_header_symbol('features.h', '__GLIBC__')
  subdir_done()
endif

wrapped = [
  'malloc', 'calloc', 'realloc', 'free', 'pf_alloc', 'pf_copy', 'pf_copy_string',
  'json_loadb', 'pf_runtime_of', 'pf_load_clause_list',
  'open64', 'mkstemp64', 'pread64', 'write', 'syscall', 'fchmod', 'fsync', 'close',
  'rename', 'link', 'linkat',
]
wrap_arguments = []
foreach symbol : wrapped
  wrap_arguments += '-Wl,--wrap=' + symbol
endforeach

test_faults = executable(
  'test_faults',
  'inject.c',
  'test_faults.c',
  dependencies: [poolfix_dependency, cmocka],
  link_args: wrap_arguments,
  build_by_default: false,
)
test('faults', test_faults, workdir: meson.project_source_root(), timeout: 300)
