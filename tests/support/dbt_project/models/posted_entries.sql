select * from {{ ref('stg_entries') }}
where status = 'posted' and booked_on <= date '{{ var("reporting_date") }}'
