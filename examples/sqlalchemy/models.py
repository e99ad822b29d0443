"""PGHOST, PGUSER and the like name the database."""

from sqlalchemy import REAL, BigInteger, Column, Index, String, Text, create_engine
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import declarative_base

engine = create_engine("postgresql+psycopg2://", future=True)
Base = declarative_base()


class Product(Base):
    __tablename__ = "products"

    id = Column(BigInteger, primary_key=True)
    body = Column(Text, nullable=False)
    category = Column(String(40), nullable=False)
    embedding = Column(ARRAY(REAL), nullable=False)

    __table_args__ = (
        Index(
            "products_search",
            body,
            category,
            embedding,
            postgresql_using="gpu",
            postgresql_ops={"category": "gpu_value_ops", "embedding": "gpu_cosine_ops"},
            postgresql_include=["id"],
        ),
    )
