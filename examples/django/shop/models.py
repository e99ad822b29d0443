from django.contrib.postgres.fields import ArrayField
from django.db import models

from .gpu import GpuIndex, RealField


class Product(models.Model):
    body = models.TextField()
    category = models.CharField(max_length=40)
    embedding = ArrayField(RealField())

    class Meta:
        db_table = "products"
        indexes = [
            GpuIndex(
                name="products_search",
                fields=["body", "category", "embedding"],
                opclasses=["gpu_text_ops", "gpu_value_ops", "gpu_cosine_ops"],
                include=["id"],
            )
        ]
