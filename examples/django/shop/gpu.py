"""The index, operators and functions of gpu_index for Django's ORM. Copy this into your project."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import PostgresIndex
from django.db.models import CharField, FloatField, Func, TextField, Value
from django.db.models.functions import Cast
from django.db.models.lookups import PostgresOperatorLookup


class GpuIndex(PostgresIndex):
    suffix = "gpu"


@CharField.register_lookup
@TextField.register_lookup
class Matches(PostgresOperatorLookup):
    lookup_name = "matches"
    postgres_operator = "@@@"


class AnyWords(Func):
    """A search for any of the words that someone typed."""

    function = "gpu_any"
    output_field = TextField()

    def __init__(self, words: str) -> None:
        super().__init__(Value(words))


class Score(Func):
    """Score(field, search) is the BM25 score. The best is the highest."""

    template = "(-(%(expressions)s))"
    arg_joiner = " <#> "
    output_field = FloatField()


class Highlight(Func):
    """Highlight(field, search) is HTML, in which the field's own text has been escaped."""

    function = "gpu_highlight"
    output_field = TextField()


class RealField(FloatField):
    def db_type(self, connection: object) -> str:
        return "real"


class CosineDistance(Func):
    function = "gpu_cosine_distance"
    output_field = FloatField()

    def __init__(self, field: str, vector: list[float]) -> None:
        super().__init__(field, Cast(Value(vector), ArrayField(RealField())))
