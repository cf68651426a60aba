CREATE TABLE countries (code char(2) PRIMARY KEY, name text NOT NULL, region text NOT NULL);

CREATE TABLE orders (
    id bigint PRIMARY KEY,
    country char(2) NOT NULL,
    status text NOT NULL,
    total numeric(12, 2) NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now() -- whoever changes a row sets this too
);

CREATE INDEX ON orders (updated_at, id);

INSERT INTO countries VALUES ('DE', 'Germany', 'Europe'), ('JP', 'Japan', 'Asia');

INSERT INTO orders VALUES (1, 'DE', 'open', 19.90), (2, 'JP', 'paid', 250.00), (3, 'BR', 'open', 7.05);
