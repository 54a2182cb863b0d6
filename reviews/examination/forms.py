from lineage_app.core.web.serializer_forms import SerializerForm
from reviews.examination.serializers import NewSampleSerializer


class SampleForm(SerializerForm):
    serializer = NewSampleSerializer
