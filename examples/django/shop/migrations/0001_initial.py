from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

from shop.gpu import RealField


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel(
            name="Product",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("body", models.TextField()),
                ("category", models.CharField(max_length=40)),
                ("embedding", ArrayField(RealField())),
            ],
            options={"db_table": "products"},
        )
    ]
