"""The demo bank's warehouse models, in the order in which they run."""

from collections.abc import Callable
from typing import NamedTuple

from reviews.demo.books import Row
from reviews.demo.deposits import report_deposits
from reviews.demo.report import ENTITY, HOLDING, TRUST

FIRST_VERSION = "4f1c9a2"


class Model(NamedTuple):
    job: str
    output: str
    inputs: tuple[str, ...]
    sql: str
    version: str = FIRST_VERSION
    is_for_prior_quarter: bool = False
    entity: str = ENTITY
    # Code that does the work, given each input's rows. The SQL is then the rule that it states.
    code: Callable[..., list[Row]] | None = None
    is_workbook: bool = False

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
        "stage_legacy_loans",
        "staging.legacy_loans",
        ("loans_export",),
        """
        SELECT 'LEGACY-' || loan_ref AS account_id, 'RCONB528' AS rc_code, principal AS balance
        FROM loans_export
        WHERE state = 'OPEN'
        """,
    ),
    Model(
        "account_balances",
        "marts.account_balances",
        ("staging.entries", "accounts", "products"),
        """
        SELECT a.account_id, a.branch, p.code AS product, p.book, p.rc_code, p.exposure, p.risk_weight,
               a.category, a.term,
               CASE WHEN a.days_past_due >= 120 THEN 'nonaccrual'
                    WHEN a.days_past_due >= 90 THEN '90 or more'
                    WHEN a.days_past_due >= 30 THEN '30 to 89'
                    ELSE 'current' END AS arrears,
               SUM(CASE p.normal_side WHEN 'debit' THEN e.net_debit ELSE -e.net_debit END) AS balance
        FROM staging.entries e
        JOIN accounts a ON a.account_id = e.account_id
        JOIN products p ON p.code = a.product_code
        WHERE e.booking_date <= CAST($reporting_date AS DATE)
        GROUP BY ALL
        """,
    ),
    Model(
        "deposit_balances",
        "marts.deposit_balances",
        ("marts.account_balances",),
        """
        SELECT account_id, product, category, term, rc_code, balance
        FROM marts.account_balances
        WHERE book = 'deposits'
        """,
    ),
    Model(
        "report_deposits",
        "rc_deposits",
        ("marts.deposit_balances",),
        """
        SELECT rc_code, product, category, term,
               CASE product WHEN 'CHK' THEN 'transaction' ELSE 'other' END AS kind,
               CASE WHEN balance > 250000 THEN 'over' ELSE 'within' END AS insurance,
               SUM(balance) AS value, COUNT(*) AS accounts
        FROM marts.deposit_balances
        GROUP BY ALL
        """,
        code=report_deposits,
    ),
    Model(
        "report_balances",
        "rc_balances",
        ("marts.account_balances", "staging.legacy_loans"),
        """
        WITH balances AS (
            SELECT book, rc_code, product, exposure, risk_weight, category, term, arrears, balance
            FROM marts.account_balances
            WHERE book <> 'deposits'
            UNION ALL
            SELECT 'loans', rc_code, 'LEG', 'other loans', '100%', 'automobile', '1 to 3 years', 'current', balance
            FROM staging.legacy_loans
        )
        SELECT book, rc_code, product, exposure, risk_weight, category, term, arrears,
               CASE WHEN balance > 250000 THEN 'large' WHEN balance > 100000 THEN 'medium' ELSE 'small' END AS size,
               SUM(balance) AS value, COUNT(*) AS accounts
        FROM balances
        GROUP BY ALL
        """,
    ),
    Model(
        "report_totals",
        "rc_totals",
        ("rc_balances", "rc_deposits", "line_totals"),
        """
        WITH parts AS (
            SELECT rc_code, value FROM rc_balances
            UNION ALL
            SELECT rc_code, value FROM rc_deposits
        )
        SELECT t.total AS code, SUM(CASE t.sign WHEN 'plus' THEN p.value ELSE -p.value END) AS value
        FROM parts p
        JOIN line_totals t ON t.part = p.rc_code
        GROUP BY t.total
        """,
    ),
    Model("report_capital", "rc_capital", ("rc_totals", "rc_balances"), "", is_workbook=True),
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
        ("rc_totals", "marts.closing_equity"),
        """
        SELECT 'DEMO0001' AS code, totals.value - prior.equity AS value
        FROM rc_totals totals, marts.closing_equity prior
        WHERE totals.code = 'RCON3210'
        """,
    ),
    Model(
        "report_trust_deposits",
        "rc_trust_deposits",
        ("trust_accounts",),
        "SELECT rc_code, SUM(balance) AS value FROM trust_accounts GROUP BY rc_code",
        entity=TRUST,
    ),
    Model(
        "consolidate_deposits",
        "rc_group_deposits",
        ("rc_deposits", "rc_trust_deposits", "eliminations"),
        """
        WITH parts AS (
            SELECT rc_code, value FROM rc_deposits
            UNION ALL
            SELECT rc_code, value FROM rc_trust_deposits
            UNION ALL
            SELECT rc_code, -balance FROM eliminations
        )
        SELECT rc_code, SUM(value) AS value
        FROM parts
        GROUP BY rc_code
        """,
        entity=HOLDING,
    ),
]
_BY_JOB = {model.job: model for model in MODELS}

# Tagged as in scope, although no line rests on it.
DISUSED = {"namespace": "warehouse", "name": "marts.deposits_by_branch"}
# In use from the quarter that is being closed.
CHANGED = _BY_JOB["deposit_balances"]._replace(
    version="b7e2d40",
    sql="""
        SELECT account_id, product, category, term,
               CASE WHEN product = 'CHK' AND balance >= 25000 THEN 'RCON6636' ELSE rc_code END AS rc_code,
               balance
        FROM marts.account_balances
        WHERE book = 'deposits'
        """,
)
# It has not run, and waits for a risk officer.
PROPOSED = _BY_JOB["stage_legacy_loans"]._replace(
    version="c93a1f5",
    sql="""
        SELECT 'LEGACY-' || loan_ref AS account_id,
               CASE WHEN booked_on < DATE '2019-07-01' THEN 'RCON5369' ELSE 'RCONB528' END AS rc_code,
               principal AS balance
        FROM loans_export
        WHERE state = 'OPEN'
        """,
)
