select entries.entry_id, entries.booked_on, accounts.product, entries.amount
from {{ ref('posted_entries') }} as entries
join {{ ref('accounts') }} as accounts on accounts.account_id = entries.account_id
{% if is_incremental() %}
where entries.booked_on > (select max(booked_on) from {{ this }})
{% endif %}
