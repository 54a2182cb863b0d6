from reviews.filings.models.documents import Document
from reviews.filings.models.filings import ATTESTED, REVISED, Discard, Filing, Freeze, Progress
from reviews.filings.models.lines import Adjustment, FiledLine
from reviews.filings.models.proofs import LaterProof, LineProof, NoNumber, Proof
from reviews.filings.models.reports import Report
from reviews.filings.models.traced import FilingRun, TracedFile, TracedRun, Watch

__all__ = [
    "ATTESTED",
    "REVISED",
    "Adjustment",
    "Discard",
    "Document",
    "FiledLine",
    "Filing",
    "FilingRun",
    "Freeze",
    "LaterProof",
    "LineProof",
    "NoNumber",
    "Progress",
    "Proof",
    "Report",
    "TracedFile",
    "TracedRun",
    "Watch",
]
