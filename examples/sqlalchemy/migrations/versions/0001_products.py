import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("CREATE EXTENSION IF NOT EXISTS gpu_index")
    op.create_table(
        "products",
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("category", sa.String(40), nullable=False),
        sa.Column("embedding", ARRAY(sa.REAL), nullable=False),
    )
    # A concurrent build cannot run in a transaction.
    with op.get_context().autocommit_block():
        op.create_index(
            "products_search",
            "products",
            ["body", "category", "embedding"],
            postgresql_using="gpu",
            postgresql_ops={"category": "gpu_value_ops", "embedding": "gpu_cosine_ops"},
            postgresql_include=["id"],
            postgresql_concurrently=True,
        )


def downgrade() -> None:
    op.drop_table("products")
