# All that differs between operating systems. A file for another system compiles to nothing.
library_sources += files(
  'file_posix.c',
  'file_windows.c',
  'folder_posix.c',
  'folder_windows.c',
  'shortcut.c',
  'win32.c',
)

# These change the state of the whole process, which the library never does.
system_program_sources = files(
  'process_posix.c',
  'process_wasi.c',
  'process_windows.c',
  'unicode_posix.c',
  'unicode_windows.c',
)
