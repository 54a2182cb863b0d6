"""The demo bank's warehouse models, in the order in which they run."""

from typing import NamedTuple

FIRST_VERSION = "4f1c9a2"


class Model(NamedTuple):
    job: str
    output: str
    inputs: tuple[str, ...]
    sql: str
    version: str = FIRST_VERSION
    is_for_prior_quarter: bool = False

    @property
    def namespace(self) -> str:
        return "regulatory" if self.output.startswith("rc_") else "warehouse"


MODELS = [
    Model(
        "stage_entries",
        "staging.entries",
        ("raw.entries",),
        """
        SELECT entry_id, account_id, CAST(booked_at AS DATE) AS booking_date,
               CASE side WHEN 'debit' THEN amount ELSE -amount END AS net_debit
        FROM raw.entries
        WHERE status = 'posted'
        """,
    ),
    Model(
        "stage_accounts",
        "staging.accounts",
        ("accounts", "products"),
        """
        SELECT a.account_id, p.code AS product, p.book, p.rc_code, p.normal_side
        FROM accounts a
        JOIN products p ON p.code = a.product_code
        """,
    ),
    Model(
        "stage_legacy_loans",
        "staging.legacy_loans",
        ("loans_export",),
        """
        SELECT 'LEGACY-' || loan_ref AS account_id, principal AS balance
        FROM loans_export
        WHERE state = 'OPEN'
        """,
    ),
    Model(
        "daily_movements",
        "marts.daily_movements",
        ("staging.entries",),
        """
        SELECT account_id, booking_date, SUM(net_debit) AS net_debit, COUNT(*) AS entries
        FROM staging.entries
        GROUP BY ALL
        """,
    ),
    Model(
        "account_balances",
        "marts.account_balances",
        ("marts.daily_movements", "staging.accounts"),
        """
        SELECT a.account_id, a.product, a.book, a.rc_code,
               SUM(CASE a.normal_side WHEN 'debit' THEN m.net_debit ELSE -m.net_debit END) AS balance
        FROM marts.daily_movements m
        JOIN staging.accounts a ON a.account_id = m.account_id
        WHERE m.booking_date <= CAST($reporting_date AS DATE)
        GROUP BY 1, 2, 3, 4
        """,
    ),
    Model(
        "deposit_balances",
        "marts.deposit_balances",
        ("marts.account_balances",),
        """
        SELECT account_id, rc_code, balance
        FROM marts.account_balances
        WHERE product IN ('CHK', 'SAV', 'MMA')
        """,
    ),
    Model(
        "loan_balances",
        "marts.loan_balances",
        ("marts.account_balances", "staging.legacy_loans"),
        """
        SELECT account_id, balance FROM marts.account_balances WHERE book = 'loans'
        UNION ALL
        SELECT * FROM staging.legacy_loans
        """,
    ),
    Model(
        "report_deposits",
        "rc_deposits",
        ("marts.deposit_balances",),
        """
        WITH parts AS (
            SELECT rc_code AS code, SUM(balance) AS value
            FROM marts.deposit_balances
            GROUP BY rc_code
        )
        SELECT code, value FROM parts
        UNION ALL
        SELECT 'RCON2200', SUM(value) FROM parts
        """,
    ),
    Model(
        "report_ledger",
        "rc_ledger",
        ("marts.account_balances",),
        """
        SELECT rc_code AS code, SUM(balance) AS value
        FROM marts.account_balances
        WHERE book = 'ledger'
        GROUP BY rc_code
        """,
    ),
    Model(
        "report_loans",
        "rc_loans",
        ("marts.loan_balances", "rc_ledger"),
        """
        WITH loans AS (SELECT SUM(balance) AS gross FROM marts.loan_balances)
        SELECT 'RCONB528' AS code, gross AS value FROM loans
        UNION ALL
        SELECT 'RCONB529', gross - COALESCE(allowance.value, 0)
        FROM loans LEFT JOIN rc_ledger allowance ON allowance.code = 'RCON3123'
        """,
    ),
    Model(
        "report_assets",
        "rc_assets",
        ("rc_ledger", "rc_loans"),
        """
        SELECT 'RCON2170' AS code, SUM(value) AS value
        FROM (SELECT * FROM rc_ledger UNION ALL SELECT * FROM rc_loans) AS lines
        WHERE code IN ('RCON0081', 'RCON0071', 'RCONJJ34', 'RCON1773', 'RCONB529', 'RCON2145', 'RCON2160')
        """,
    ),
    Model(
        "report_funding",
        "rc_funding",
        ("rc_deposits", "rc_ledger"),
        """
        WITH totals AS (
            SELECT SUM(value) FILTER (WHERE code IN ('RCON2200', 'RCON3190', 'RCON2930')) AS liabilities,
                   SUM(value) FILTER (WHERE code IN ('RCON3230', 'RCON3839', 'RCON3632')) AS equity
            FROM (SELECT * FROM rc_deposits UNION ALL SELECT * FROM rc_ledger) AS lines
        )
        SELECT 'RCON2948' AS code, liabilities AS value FROM totals
        UNION ALL SELECT 'RCON3210', equity FROM totals
        UNION ALL SELECT 'RCONG105', equity FROM totals
        UNION ALL SELECT 'RCON3300', liabilities + equity FROM totals
        """,
    ),
    Model(
        "report_uninsured",
        "rc_uninsured",
        ("marts.deposit_balances",),
        """
        SELECT 'RCON5597' AS code, SUM(balance - 250000) AS value
        FROM marts.deposit_balances
        WHERE balance > 250000
        """,
    ),
    Model(
        "close_equity",
        "marts.closing_equity",
        ("postings", "accounts"),
        """
        SELECT SUM(CASE p.side WHEN 'credit' THEN p.amount ELSE -p.amount END) AS equity
        FROM postings p
        JOIN accounts a ON a.account_id = p.account_id
        WHERE p.status = 'posted' AND a.product_code IN ('STK', 'SUR', 'RET')
          AND CAST(p.posted_at AS DATE) <= CAST($reporting_date AS DATE)
        """,
        is_for_prior_quarter=True,
    ),
    Model(
        "report_equity_change",
        "rc_equity_change",
        ("rc_funding", "marts.closing_equity"),
        """
        SELECT 'DEMO0001' AS code, funding.value - prior.equity AS value
        FROM rc_funding funding, marts.closing_equity prior
        WHERE funding.code = 'RCON3210'
        """,
    ),
]
_BY_JOB = {model.job: model for model in MODELS}

# Tagged as in scope, although no line rests on it.
DISUSED = {"namespace": "warehouse", "name": "marts.deposits_by_branch"}
# In use from the second quarter on.
CHANGED = _BY_JOB["deposit_balances"]._replace(
    version="b7e2d40",
    sql="""
        SELECT account_id,
               CASE WHEN product = 'CHK' AND balance >= 25000 THEN 'RCON6636' ELSE rc_code END AS rc_code,
               balance
        FROM marts.account_balances
        WHERE product IN ('CHK', 'SAV', 'MMA')
        """,
)
# It has not run, and waits for a risk officer.
PROPOSED = _BY_JOB["stage_legacy_loans"]._replace(
    version="c93a1f5",
    sql="""
        SELECT 'LEGACY-' || loan_ref AS account_id, principal AS balance
        FROM loans_export
        WHERE state = 'OPEN' AND booked_on >= DATE '2019-07-01'
        """,
)
