library_sources += files('error.c', 'model.c', 'options.c', 'report.c', 'targets.c')
