CREATE TABLE orders (
    id bigint PRIMARY KEY,
    country varchar(60) NOT NULL,
    region varchar(20) NOT NULL,
    status varchar(20) NOT NULL,
    total decimal(12, 2) NOT NULL,
    updated_at datetime(6) NOT NULL -- in UTC
);
