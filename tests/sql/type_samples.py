"""Edge values for every column type, as each server's own literals."""

_FLOATS = ["0", "-0", "0.1", "52.520008", "NaN", "Infinity", "-Infinity"]
_TEXTS = ["", " ", "NULL", "\\N", 'a "b", {c}\\', "tab\tline\nreturn\r", "😀 ß", "{}", "\\."]
_JSON = [
    *[
        "null",
        '""',
        '"null"',
        '"[1]"',
        '" {}"',
        '"a"',
        "true",
        "0",
        "1.10",
        "1e-7",
        "[]",
        "{}",
        "[[1], [null]]",
    ],
    *['{"b":  1, "a": [2.50, "\\u00e9\\n"], "b": 3}', "123456789012345678901234567890.123456789"],
]
_DAYS = ["2027-01-31", "0001-01-01", "9999-12-31", "0044-03-15 BC", "12345-06-07", "infinity", "-infinity"]
_MOMENTS = [
    *_DAYS,
    "2027-03-28 02:30:00.000001",
    "1883-11-18 12:00:00.5+05:30",
    "294276-12-30 23:59:59.999999",
]
_RANGES = {
    "int4": ["[1,5)", "(,3]"],
    "int8": ["[-9223372036854775808,0)"],
    "num": ["(1.10,2.5]"],
    "date": ["[2027-01-01,infinity]"],
    "ts": ['["2027-01-01 10:00:00.5",)'],
    "tstz": ['("2027-01-01 10:00+02","2028-01-01 00:00Z"]'],
}

POSTGRESQL_SETUP = [
    *(f"CREATE EXTENSION {name}" for name in ["citext", "cube", "hstore", "ltree"]),
    "CREATE TYPE mood AS ENUM ('', 'glad', 'NULL', 'a,b')",
    "CREATE TYPE pair AS (n numeric, words text[], at timestamptz)",
    "CREATE TYPE span AS RANGE (subtype = float8)",
    "CREATE DOMAIN code AS varchar(3)",
    "CREATE DOMAIN scores AS int[]",
    "CREATE DOMAIN price AS money",
]
# By `typname`.
POSTGRESQL = {
    "aclitem": ["=r/tester"],
    "bit": ["0", "1"],
    "bool": ["t", "f"],
    "box": ["(1.5,2),(0.1,-1e300)", "(0,0),(0,0)"],
    "bpchar": [*_TEXTS, "a  "],
    "bytea": ["", "\\x00", "\\x00ff5c0a"],
    "char": ["r", "", "\\", " ", "\\377"],
    "cid": ["0", "4294967295"],
    "cidr": ["192.0.2.0/24", "192.0.2.1/32", "::/0"],
    "circle": ["<(0.1,2),3>"],
    "date": [*_DAYS, "4713-01-01 BC", "5874897-12-31"],
    "float4": [*_FLOATS, "3.4028235e38", "1e-45"],
    "float8": [*_FLOATS, "1.7976931348623157e308", "5e-324", "0.30000000000000004"],
    "inet": ["192.0.2.1", "192.0.2.1/24", "::ffff:192.0.2.1"],
    "int2": ["-32768", "32767"],
    "int2vector": ["", "1 2"],
    "int4": ["-2147483648", "0", "2147483647"],
    "int8": ["-9223372036854775808", "9223372036854775807"],
    "interval": ["0", "1 mon -2 days 00:00:00.000001", "-178000000 years", "100:00", "infinity"],
    "json": _JSON,
    "jsonb": _JSON,
    "jsonpath": ['strict $.a[*] ? (@ > 1.5 && @.b == "c")'],
    "line": ["{1,-1,0.1}"],
    "lseg": ["[(0,0.1),(1,2)]"],
    "macaddr": ["08:00:2b:01:02:03"],
    "macaddr8": ["08:00:2b:01:02:03:04:05"],
    "money": ["0", "-0.01", "1234567.89", "-92233720368547758.08", "92233720368547758.07"],
    "name": [*_TEXTS, "n" * 63],
    "numeric": [*_FLOATS, "1.500", "0.0000000000", "1e-200", "1e200", "9" * 60 + "." + "9" * 60],
    "oid": ["0", "4294967295"],
    "oidvector": ["", "1 2"],
    "path": ["[(0,0),(1,0.1)]", "((0,0),(1,1),(2,0))"],
    "pg_lsn": ["0/0", "FFFFFFFF/FFFFFFFF"],
    "pg_snapshot": ["10:20:10,14,15"],
    "point": ["(0.1,-2)", "(NaN,Infinity)"],
    "polygon": ["((0,0),(1,1),(2,0.1))"],
    "refcursor": _TEXTS,
    "regclass": ["pg_class"],
    "regcollation": ['"C"'],
    "regconfig": ["english"],
    "regdictionary": ["simple"],
    "regnamespace": ["public"],
    "regoper": ["||/"],
    "regoperator": ["+(integer,integer)"],
    "regproc": ["now"],
    "regprocedure": ["abs(integer)"],
    "regrole": ["tester"],
    "regtype": ["integer[]", '"char"'],
    "text": _TEXTS,
    "tid": ["(0,1)", "(4294967295,65535)"],
    "time": ["00:00", "23:59:59.999999", "24:00"],
    "timestamp": _MOMENTS,
    "timestamptz": _MOMENTS,
    "timetz": ["00:00Z", "10:00:00.5-15:59", "10:00+05:30:15", "24:00+02"],
    "tsquery": ["", "a & !(b <-> 'c d':*)"],
    "tsvector": ["", "a:1A 'b c':2,3"],
    "txid_snapshot": ["10:20:"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "0b8e3f0e-54c1-4b0b-9c5e-6f5d8c7a2e11"],
    "varbit": ["", "0", "0010"],
    "varchar": _TEXTS,
    "xid": ["0", "4294967295"],
    "xid8": ["18446744073709551615"],
    "xml": ["", "text", '<a b="&amp;">\n<c/></a>'],
    **{f"{name}range": ["empty", "(,)", *values] for name, values in _RANGES.items()},
    **{f"{name}multirange": ["{}", "{" + ",".join(values) + "}"] for name, values in _RANGES.items()},
    "citext": _TEXTS,
    "cube": ["(1,2),(3,0.1)"],
    "hstore": ["", 'a=>NULL, "b c"=>"\\""'],
    "lquery": ["a.*{1,2}"],
    "ltree": ["", "a.b"],
    "ltxtquery": ["a & !b"],
    "mood": ["", "glad", "NULL", "a,b"],
    "pair": ["(,,)", '(1.50,"{""a b"",NULL}","2027-01-31 10:00+02")'],
    "span": ["[0.1,0.2)"],
    "span_multirange": ["{[0.1,0.2)}"],
    "code": ["", "abc"],
    "scores": ["{}", "{1,NULL}", "[0:0]={1}"],
    "price": ["-1.50"],
}
# The server takes no value for these from any client.
POSTGRESQL_INTERNAL = {
    *["gtsvector", "pg_brin_bloom_summary", "pg_brin_minmax_multi_summary", "pg_dependencies"],
    *["pg_mcv_list", "pg_ndistinct", "pg_node_tree", "ghstore", "ltree_gist"],
}

_STRINGS = ["''", "' '", "'NULL'", "'0'", r"'a\'b\\c\0\n%s'", "'😀 ß'"]
_BYTES = ["''", "x'00'", "x'ff005c27'", "'abcd'"]
_ZERO_TIMES = ["'0000-00-00 00:00:00'", "'2027-01-31 09:30:00.000001'"]
_SHAPES = {
    "point": "POINT(0.1 -2)",
    "linestring": "LINESTRING(0 0,1 1)",
    "polygon": "POLYGON((0 0,1 1,2 0,0 0))",
    "multipoint": "MULTIPOINT(0 0,1 1)",
    "multilinestring": "MULTILINESTRING((0 0,1 1))",
    "multipolygon": "MULTIPOLYGON(((0 0,1 1,2 0,0 0)))",
    "geometrycollection": "GEOMETRYCOLLECTION(POINT(1 1))",
    "geometry": "POINT(1 2)",
}
_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

# By declared type.
_MYSQL_FAMILY = {
    **{name: [-(2 ** (bits - 1)), 0, 2 ** (bits - 1) - 1] for name, bits in _BITS.items()},
    **{f"{name} unsigned": [2**bits - 1] for name, bits in _BITS.items()},
    "int(5) zerofill": [42],
    "boolean": [0, 1, -128, 2],
    "bit(1)": [0, 1],
    "bit(64)": [0, 48, 2**64 - 1],
    "decimal(65, 30)": [0, "-" + "9" * 35 + "." + "9" * 30, "0." + "0" * 29 + "1"],
    "float": [0, 0.1, 52.520008, 16777215, 1.0000001, 3.4028234e38, -3.4028234e38, 1.1754944e-38, 1e-45],
    "float(9, 6)": [52.520008],
    "double": [0.30000000000000004, 1.7976931348623157e308, 2.2250738585072014e-308, 5e-324],
    "date": ["'0000-00-00'", "'2027-00-00'", "'2027-01-00'", "'0000-01-01'", "'0001-01-01'", "'9999-12-31'"],
    "datetime(6)": [*_ZERO_TIMES, "'2027-00-00 10:00:00'", "'9999-12-31 23:59:59.999999'"],
    "timestamp(6) NULL": [*_ZERO_TIMES, "FROM_UNIXTIME(1)", "FROM_UNIXTIME(2147483647)"],
    "time(6)": ["'-838:59:59'", "'-00:00:00.000001'", "'00:00'", "'24:00'", "'838:59:59'"],
    "year": [0, 1901, 2155],
    **dict.fromkeys(["char(20)", "varchar(20)", "tinytext", "text", "mediumtext", "longtext"], _STRINGS),
    "varchar(4) CHARACTER SET latin1": ["'é€'"],
    **dict.fromkeys(["binary(4)", "varbinary(4)", "tinyblob", "blob", "mediumblob", "longblob"], _BYTES),
    "enum('', '2', '1', 'it''s')": ["''", "'1'", "'2'", "'it''s'"],
    "set('2', '1', 'a')": ["''", "'1'", "'2,a'"],
    "json": ["'" + value.replace("\\", "\\\\") + "'" for value in _JSON],
    **{
        name: [f"ST_GeomFromText('{shape}', {srid})" for srid in (0, 4326)] for name, shape in _SHAPES.items()
    },
}
MYSQL = {
    "mysql": _MYSQL_FAMILY | {"vector(2)": ["STRING_TO_VECTOR('[0.1, -52.520008]')"]},
    "mariadb": _MYSQL_FAMILY
    | {
        "inet4": ["'192.0.2.1'"],
        "inet6": ["'::'", "'2001:db8::1'"],
        "uuid": ["'0b8e3f0e-54c1-4b0b-9c5e-6f5d8c7a2e11'"],
    },
}

_SQLITE_INTEGERS = [-(2**63), 0, 2**63 - 1]
_SQLITE_REALS = [0.1, 0.30000000000000004, 1.7976931348623157e308, 5e-324, "9e999", "-9e999"]
_SQLITE_TEXTS = ["''", "'007'", "'a' || char(0) || 'b'", "'😀'"]
_SQLITE_BLOBS = ["x''", "x'00ff'"]
# By affinity.
SQLITE = {
    "INTEGER": _SQLITE_INTEGERS,
    "REAL": _SQLITE_REALS,
    "NUMERIC": _SQLITE_INTEGERS + _SQLITE_REALS,
    "TEXT": _SQLITE_TEXTS,
    "BLOB": _SQLITE_BLOBS,
    "": _SQLITE_INTEGERS + _SQLITE_REALS + _SQLITE_TEXTS + _SQLITE_BLOBS,
}
