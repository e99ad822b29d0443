"""Prints the best matches, their categories, and the products most like the first."""

import sys

from models import Product, engine
from sqlalchemy import Float, cast, func, select
from sqlalchemy.orm import Session

search = func.gpu_any(sys.argv[1])
matches = Product.body.bool_op("@@@")(search)
score = (-Product.body.op("<#>", return_type=Float)(search)).label("score")
html = func.gpu_highlight(Product.body, search)

with Session(engine) as session:
    best = select(Product, score, html).where(matches).order_by(score.desc(), Product.id)
    hits = session.execute(best.limit(10)).all()
    for product, points, fragment in hits:
        print(product.id, f"{points:.2f}", fragment)

    facet = select(Product.category, func.count()).where(matches).group_by(Product.category)
    for category, count in session.execute(facet.order_by(Product.category)):
        print(category, count)

    if hits:
        vector = cast(hits[0].Product.embedding, Product.embedding.type)
        nearest = select(Product.id).order_by(func.gpu_cosine_distance(Product.embedding, vector))
        print("similar:", *session.scalars(nearest.limit(3)))
