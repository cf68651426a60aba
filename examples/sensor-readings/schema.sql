CREATE TABLE minute_parts (
    sensor text,
    minute timestamptz,
    batch text,
    readings integer NOT NULL,
    total numeric NOT NULL,
    lowest numeric NOT NULL,
    highest numeric NOT NULL,
    PRIMARY KEY (sensor, minute, batch)
);

CREATE VIEW minutes AS
SELECT sensor, minute, sum(readings) AS readings, round(sum(total) / sum(readings), 2) AS mean,
       min(lowest) AS lowest, max(highest) AS highest
FROM minute_parts
GROUP BY sensor, minute;
