models:
  - name: stg_entries
    config: {materialized: view}
  - name: posted_entries
    config: {materialized: ephemeral}
  - name: postings
    config: {materialized: incremental, unique_key: entry_id}
    columns:
      - {name: entry_id, data_tests: [unique]}
  - name: call_report_rc
    config: {materialized: table, meta: {report: FFIEC 041}}
    columns:
      - {name: total_deposits, description: Deposits, config: {meta: {line: RCON2200}}}
      - {name: total_loans, description: Loans, config: {meta: {line: RCON2122}}}
