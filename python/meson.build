# The wheel: the modules, with the library beside them for ctypes. It is built through pyproject.toml.
python = import('python').find_installation(pure: false)

foreach package : ['poolfix', 'poolfix_runtimes']
  install_subdir(
    package,
    install_dir: python.get_install_dir(),
    install_tag: 'python-runtime',
    exclude_directories: [
      '__pycache__',
      '_compare/__pycache__',
      '_export/__pycache__',
      '_kit/__pycache__',
      '_repair/__pycache__',
    ],
  )
endforeach

# The kit of operators runs their examples.
install_subdir(
  '../rules/quirks',
  install_dir: python.get_install_dir() / 'poolfix' / '_kit',
  install_tag: 'python-runtime',
)

shared_library(
  'poolfix',
  kwargs: shared_library_arguments,
  install_dir: python.get_install_dir() / 'poolfix',
  install_tag: 'python-runtime',
)
