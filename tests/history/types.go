package history

// sqlType has a few values, as they are written between quotes. They are few so
// that rows collide, and are chosen to be easy to confuse.
type sqlType struct {
	name   string
	values []string
}

// prelude makes the types that are not built in.
const prelude = `CREATE TYPE mood AS ENUM ('sad', 'it''s "ok"', 'NULL');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN code AS varchar(3);
`

var integer = sqlType{"int", []string{"0", "1", "2", "3", "4", "5", "6", "7"}}

// orderedTypes can be part of a key.
var orderedTypes = []sqlType{
	integer,
	{"text", []string{"", "a", "ab", "b", "NULL", `\N`, "it's\n\t\\", "é😀", "unchanged-toast-datum"}},
	{"numeric", []string{"1", "1.0", "1.00", "NaN", "-0.5", "123456789012345678901234567890.1"}},
	{"float8", []string{"0", "-0", "NaN", "-Infinity", "0.30000000000000004", "0.3"}},
	{"real", []string{"0.1", "3.4028235e38", "Infinity"}},
	{"bigint", []string{"9223372036854775807", "-1", "10", "9"}},
	{"smallint", []string{"-32768", "0"}},
	{"boolean", []string{"t", "f"}},
	{"char(3)", []string{"a", "a b", "", "abc"}},
	{"varchar(4)", []string{"a", "a ", "'", "abcd"}},
	{`"char"`, []string{"x", "'", " "}},
	{"name", []string{"A", "a"}},
	{"bytea", []string{`\x`, `\x00`, `\x5c27`}},
	{"bit(3)", []string{"101", "000", "001"}},
	{"varbit", []string{"", "0", "00"}},
	{"money", []string{"-1234.56", "0", "92233720368547758.07"}},
	{"date", []string{"0044-03-15 BC", "infinity", "2024-02-03", "2024-03-02"}},
	{"timestamp", []string{"12000-01-01", "-infinity", "2024-02-03 04:05:06.000001"}},
	{"timestamptz", []string{"1582-10-10 12:00+05:30", "2024-10-27 00:30Z", "2024-10-27 01:30Z"}},
	{"time", []string{"24:00", "00:00", "01:02:03.5"}},
	{"timetz", []string{"10:00+05:30", "04:30+00"}},
	{"interval", []string{"1 mon", "30 days", "-1 day -2 hours", "-1 day +2 hours"}},
	{"uuid", []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000000"}},
	{"inet", []string{"::1", "10.0.0.1", "10.0.0.1/8"}},
	{"cidr", []string{"10.0.0.0/8", "10.0.0.0/16"}},
	{"macaddr", []string{"08:00:2b:01:02:03", "08:00:2b:01:02:04"}},
	{"oid", []string{"0", "4294967295"}},
	{"pg_lsn", []string{"0/0", "1/2"}},
	{"jsonb", []string{"null", `"null"`, `{"n": 1.0}`, `{"n": 1.00}`}},
	{"tsvector", []string{"", "a:1 b:2"}},
	{"tsquery", []string{"a & !b", "a"}},
	{"numrange", []string{"empty", "[1.0,)", "[1,)", "(,)"}},
	{"int[]", []string{"{}", "{1,NULL}", "[0:1]={1,NULL}", "{{1,2},{3,4}}"}},
	{"text[]", []string{`{"NULL"}`, "{NULL}", `{"","a,b","\\"}`}},
	{"mood", []string{"sad", `it's "ok"`, "NULL"}},
	{"mood[]", []string{"{sad}", `{"NULL",NULL}`}},
	{"pair", []string{"(,)", `(1,"")`, "(1,)", `(2,"a ""b""")`}},
	{"code", []string{"a", "abc", ""}},
}

var unorderedTypes = []sqlType{
	{"json", []string{"null", `{"a":1}`, `{"a": 1, "a": 2}`}},
	{"jsonpath", []string{"$.a[*] ? (@ > 1)", "$"}},
	{"xml", []string{"<a/>", "<a></a>", "text <b/>"}},
	{"point", []string{"(0.1,2)", "(0,0)", "(0,1e-7)"}},
	{"box", []string{"(2,2),(0,0)", "(4,1),(0,0)"}},
	{"box[]", []string{"{(1,1),(0,0);(2,2),(1,1)}", "{}"}},
	{"circle", []string{"<(0,0),1>", "<(1,1),1>"}},
	{"line", []string{"{1,2,3}", "{2,4,6}"}},
	{"lseg", []string{"[(0,0),(1,1)]", "[(1,1),(0,0)]"}},
	{"path", []string{"[(0,0),(1,1)]", "((0,0),(2,2))"}},
	{"polygon", []string{"((0,0),(1,1),(1,0))", "((1,1),(1,0),(0,0))"}},
}
