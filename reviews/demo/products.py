"""The demo bank's products, with their ledger accounts and what they hold at the end of each quarter."""

from typing import NamedTuple

# Each with its share of the customers.
BRANCHES = {"Main Street": 9, "Riverside": 5, "Mill Road": 3, "Airport": 2, "Online": 4}
TERMS = ("3 months or less", "3 to 12 months", "1 to 3 years", "3 to 5 years", "5 to 15 years", "over 15 years")
_DEPOSITORS = ("private",) * 9 + ("state", "private", "private", "bank", "private", "federal")


class Product(NamedTuple):
    code: str
    name: str
    ledger_account: int
    rc_code: str
    accounts: int
    # At the end of the prior quarter and of the current one. They are chosen so that the books balance.
    balances: tuple[str, str]
    # Its accounts take these in turn.
    categories: tuple[str, ...] = ("none",)
    # How many of TERMS, from the shortest, its accounts can have.
    terms: int = 0
    exposure: str = "none"
    risk_weight: str = "none"

    @property
    def book(self) -> str:
        if 1400 <= self.ledger_account < 1590:
            return "loans"
        return "deposits" if 2000 <= self.ledger_account < 2300 else "ledger"

    @property
    def normal_side(self) -> str:
        return "credit" if self.ledger_account >= 2000 or self.code == "ACL" else "debit"


def _loan(code: str, name: str, account: int, count: int, balances: tuple[str, str], *categories: str) -> Product:
    risk = ("mortgages", "50%") if categories == ("first lien",) else ("other loans", "100%")
    rc_code = "RCON5369" if code == "HFS" else "RCONB528"
    return Product(code, name, account, rc_code, count, balances, categories, len(TERMS), *risk)


def _bond(code: str, name: str, account: int, balances: tuple[str, str], weight: str, *issuers: str) -> Product:
    rc_code, exposure = ("RCONJJ34", "held") if account < 1250 else ("RCON1773", "for sale")
    return Product(code, name, account, rc_code, 6, balances, issuers, len(TERMS), exposure, weight)


def _asset(code: str, name: str, account: int, rc_code: str, balances: tuple[str, str], weight: str) -> Product:
    exposure = "cash" if account < 1200 else "other assets"
    return Product(code, name, account, rc_code, 2, balances, exposure=exposure, risk_weight=weight)


PRODUCTS = [
    _asset("CSH", "Vault cash", 1010, "RCON0081", ("182040.12", "176118.40"), "0%"),
    _asset("FED", "Reserve account", 1110, "RCON0071", ("301072.55", "372061.09"), "0%"),
    _asset("COR", "Correspondent banks", 1120, "RCON0071", ("90000.00", "95000.00"), "20%"),
    _bond("HTT", "Government bonds, held", 1210, ("340010.00", "340035.50"), "0%", "treasury", "guaranteed"),
    _bond("HTA", "Agency and municipal bonds, held", 1220, ("180000.00", "180000.00"), "20%", "agency", "municipal"),
    _bond("AFT", "Government bonds, for sale", 1260, ("208093.31", "241044.76"), "0%", "treasury", "guaranteed"),
    _bond("AFA", "Agency bonds, for sale", 1270, ("390000.00", "421500.00"), "20%", "agency", "sponsored", "municipal"),
    _bond("AFC", "Corporate bonds, for sale", 1280, ("90000.00", "93500.00"), "100%", "corporate"),
    _loan("HFS", "Mortgages held for sale", 1400, 2, ("61200.00", "66450.00"), "first lien"),
    _loan("MTG", "Home mortgages", 1410, 18, ("748926.44", "801757.35"), "first lien"),
    _loan("HEL", "Home equity loans", 1420, 12, ("171300.00", "183900.00"), "equity line", "junior lien"),
    _loan("CRE", "Commercial mortgages", 1430, 8, ("512400.00", "549100.00"), "owner-occupied", "let"),
    _loan("CON", "Development loans", 1440, 6, ("218600.00", "243800.00"), "home building", "land", "multifamily"),
    _loan("FRM", "Farm mortgages", 1450, 3, ("164500.00", "169200.00"), "farmland"),
    _loan("AGR", "Farm operating loans", 1460, 6, ("72100.00", "80700.00"), "farm production"),
    _loan("CNI", "Business loans", 1470, 16, ("338800.00", "371600.00"), "business"),
    _loan("CSM", "Consumer loans", 1480, 30, ("122300.00", "131700.00"), "credit card", "automobile", "personal"),
    Product("ACL", "Allowance for credit losses", 1590, "RCON3123", 1, ("38020.00", "40105.00")),
    _asset("PRM", "Premises and equipment", 1610, "RCON2145", ("214005.20", "211012.85"), "100%"),
    _asset("OTA", "Interest and other receivables", 1810, "RCON2160", ("41033.18", "44027.63"), "100%"),
    Product("CHK", "Everyday checking", 2010, "RCON6631", 110, ("1093204.17", "1146310.28"), _DEPOSITORS),
    Product("SAV", "Savings", 2110, "RCON6636", 70, ("1259718.06", "1298152.91"), _DEPOSITORS),
    Product("MMA", "Money market", 2120, "RCON6636", 30, ("1102044.80", "1131130.22"), _DEPOSITORS),
    Product("CDS", "Certificates of deposit", 2210, "RCON6636", 24, ("611400.00", "642300.00"), _DEPOSITORS, 4),
    Product("ADV", "Advances", 2510, "RCON3190", 1, ("250000.00", "370000.00")),
    Product("OTL", "Accounts payable", 2810, "RCON2930", 2, ("36014.90", "39248.02")),
    Product("STK", "Common stock", 3010, "RCON3230", 1, ("100000.00", "100000.00")),
    Product("SUR", "Surplus", 3020, "RCON3839", 1, ("300000.00", "300000.00")),
    Product("RET", "Retained earnings", 3110, "RCON3632", 1, ("168018.97", "217301.25")),
]
