from lineage_app.core.web.serializer_forms import SerializerForm
from reviews.filings.ledger.serializers import NewTieSerializer


class TieForm(SerializerForm):
    serializer = NewTieSerializer
