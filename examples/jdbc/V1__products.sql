CREATE EXTENSION IF NOT EXISTS gpu_index;

CREATE TABLE products (
    id bigint PRIMARY KEY,
    body text NOT NULL,
    category varchar(40) NOT NULL,
    embedding real[] NOT NULL
);

CREATE INDEX products_search ON products
    USING gpu (body, category gpu_value_ops, embedding gpu_cosine_ops) INCLUDE (id);
