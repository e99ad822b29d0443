from django.contrib.postgres.operations import AddIndexConcurrently, CreateExtension
from django.db import migrations

from shop.gpu import GpuIndex


class Migration(migrations.Migration):
    atomic = False  # a concurrent build cannot run in a transaction
    dependencies = [("shop", "0001_initial")]
    operations = [
        CreateExtension("gpu_index"),
        AddIndexConcurrently(
            "product",
            GpuIndex(
                name="products_search",
                fields=["body", "category", "embedding"],
                opclasses=["gpu_text_ops", "gpu_value_ops", "gpu_cosine_ops"],
                include=["id"],
            ),
        ),
    ]
