# The wheel: the module, with the library beside it for ctypes. It is built through pyproject.toml.
python = import('python').find_installation(pure: false)

python.install_sources(
  'poolfix/__init__.py',
  'poolfix/_commands.py',
  'poolfix/_errors.py',
  'poolfix/_native.py',
  'poolfix/_report.py',
  'poolfix/py.typed',
  subdir: 'poolfix',
)

shared_library(
  'poolfix',
  kwargs: shared_library_arguments,
  install_dir: python.get_install_dir() / 'poolfix',
  install_tag: 'python-runtime',
)
