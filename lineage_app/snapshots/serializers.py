from typing import Any

from rest_framework import serializers


class RootSerializer(serializers.Serializer[Any]):
    address = serializers.CharField(
        max_length=500,
        help_text="Like s3://bucket/folder or file:///srv/folder. Engineers can then have any file under it fetched.",
    )
