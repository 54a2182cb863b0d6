select
    sum(case when product in ('checking', 'savings') then amount else 0 end) as total_deposits,
    sum(case when product = 'loan' then amount else 0 end) as total_loans
from {{ ref('postings') }}
where booked_on <= date '{{ var("reporting_date") }}'
