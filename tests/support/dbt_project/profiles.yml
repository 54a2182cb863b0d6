bank:
  target: test
  outputs:
    test:
      type: duckdb
      path: bank.duckdb
      config_options:
        autoinstall_known_extensions: false
