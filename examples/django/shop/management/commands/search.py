from argparse import ArgumentParser

from django.core.management.base import BaseCommand
from django.db.models import Count

from shop.gpu import AnyWords, CosineDistance, Highlight, Score
from shop.models import Product


class Command(BaseCommand):
    help = "Prints the best matches, their categories, and the products most like the first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("words")

    def handle(self, words: str, **options: object) -> None:
        search = AnyWords(words)
        matches = Product.objects.filter(body__matches=search)

        hits = matches.annotate(score=Score("body", search), html=Highlight("body", search))
        hits = list(hits.order_by("-score", "id")[:10])
        for hit in hits:
            print(hit.id, f"{hit.score:.2f}", hit.html)

        facet = matches.values_list("category").annotate(count=Count("*")).order_by("category")
        for category, count in facet:
            print(category, count)

        if hits:
            nearest = Product.objects.order_by(CosineDistance("embedding", hits[0].embedding))
            print("similar:", *nearest.values_list("id", flat=True)[:3])
