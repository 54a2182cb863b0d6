seeds:
  - name: accounts
    config: {tags: [system_of_record]}
    columns:
      - {name: account_id, config: {tags: [row_key]}}
      - {name: holder, config: {tags: [pii]}}
  - name: entries
    config:
      tags: [system_of_record]
      column_types: {amount: "decimal(18,2)"}
    columns:
      - {name: entry_id, config: {tags: [row_key]}}
      - {name: booked_on, config: {tags: [occurred_at]}}
      - name: status
        data_tests:
          - accepted_values: {name: all_posted, arguments: {values: [posted]}, config: {severity: warn}}
      - {name: amount, config: {meta: {amount: true}}}
