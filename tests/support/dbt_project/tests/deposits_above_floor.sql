select * from {{ ref('call_report_rc') }}
where total_deposits < {{ env_var('DEPOSITS_FLOOR', '0') }}
