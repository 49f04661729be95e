completions = {
  'poolfix.bash': 'bash-completion/completions/poolfix',
  'poolfix.fish': 'fish/vendor_completions.d/poolfix.fish',
  'poolfix.zsh': 'zsh/site-functions/_poolfix',
}
foreach source, installed : completions
  install_data(
    source,
    rename: installed,
    install_dir: get_option('datadir'),
    install_tag: 'completions',
  )
endforeach
