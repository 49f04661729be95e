scdoc = find_program('scdoc', required: false, native: true)
if scdoc.found()
  custom_target(
    'man-page',
    input: 'poolfix.1.scd',
    output: 'poolfix.1',
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
    install_tag: 'man',
  )
else
  warning('scdoc was not found, so the man page is left out')
endif
