//go:build integration

package tests

import (
	"fmt"
	"strings"
)

// mysqlType has pairs of a literal and what PostgreSQL must print for it, in UTC.
type mysqlType struct {
	name, postgres string
	values         []string
}

// same is for values that both write alike.
func same(values ...string) (pairs []string) {
	for _, value := range values {
		pairs = append(pairs, "'"+strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(value)+"'", value)
	}
	return pairs
}

var manyLabels = func() (labels []string) {
	for i := range 300 {
		labels = append(labels, fmt.Sprint("l", i))
	}
	return labels
}()

func labelList(n int) string { return "('" + strings.Join(manyLabels[:n], "','") + "')" }

var mysqlTypes = []mysqlType{
	{"tinyint", "smallint", same("-128", "127", "0")},
	{"tinyint unsigned", "smallint", same("255", "128")},
	{"boolean", "smallint", []string{"true", "1", "false", "0", "7", "7"}},
	{"smallint", "smallint", same("-32768", "32767")},
	{"smallint unsigned", "integer", same("65535", "32768")},
	{"mediumint", "integer", same("-8388608", "8388607", "-1")},
	{"mediumint unsigned", "integer", same("16777215", "8388608")},
	{"int", "integer", same("-2147483648", "2147483647")},
	{"int(8) zerofill", "bigint", same("4294967295", "42", "0")},
	{"bigint", "bigint", same("-9223372036854775808", "9223372036854775807")},
	{"bigint unsigned", "numeric(20,0)", same("18446744073709551615", "9223372036854775808", "0")},
	{"decimal(65,30)", "numeric(65,30)", same("-"+strings.Repeat("9", 35)+"."+strings.Repeat("9", 30), "0."+strings.Repeat("0", 29)+"1", "1000000000."+strings.Repeat("0", 30))},
	{"decimal(10,2)", "numeric(10,2)", same("-0.05", "12345678.90", "0.00")},
	{"decimal(4,4)", "numeric(4,4)", same("0.9999", "-0.0001")},
	{"decimal", "numeric(10,0)", same("9999999999", "-1", "0")},
	{"float", "real", []string{"1.2345678", "1.2345678", "-3.4e38", "-3.4e+38", "1e-38", "1e-38", "16777216", "1.6777216e+07"}},
	{"double", "double precision", []string{"0.1", "0.1", "1.7976931348623157e308", "1.7976931348623157e+308", "5e-324", "5e-324", "-123456789.12345678", "-123456789.12345678"}},
	{"double(8,3)", "double precision", []string{"1.2346", "1.235"}},
	{"bit", "bit(1)", []string{"1", "1", "0", "0"}},
	{"bit(12)", "bit(12)", []string{"b'101'", "000000000101", "4095", "111111111111"}},
	{"bit(64)", "bit(64)", []string{"9223372036854775809", "1" + strings.Repeat("0", 62) + "1"}},
	{"year", "smallint", []string{"1901", "1901", "2155", "2155", "0", "0"}},
	{"date", "date", same("0001-01-01", "9999-12-31", "2024-02-29", "1582-10-10")},
	{"datetime", "timestamp(0) without time zone", same("1000-01-01 00:00:00", "9999-12-31 23:59:59")},
	{"datetime(3)", "timestamp(3) without time zone", same("2026-03-29 02:30:00.007")},
	{"datetime(6)", "timestamp(6) without time zone", same("2026-01-01 12:00:00.000001", "1969-12-31 23:59:59.5")},
	{"timestamp NULL", "timestamp(0) with time zone", []string{"'1970-01-01 00:00:01'", "1970-01-01 00:00:01+00", "'2038-01-19 03:14:07'", "2038-01-19 03:14:07+00"}},
	{"timestamp(6) NULL", "timestamp(6) with time zone", []string{"'2026-10-25 00:30:00.123456'", "2026-10-25 00:30:00.123456+00", "'2026-10-25 01:30:00.1'", "2026-10-25 01:30:00.1+00"}},
	{"time", "interval", same("-838:59:59", "838:59:59", "00:00:00", "24:00:00")},
	{"time(2)", "interval", same("-00:00:00.01", "-01:02:03.99", "12:00:00.5")},
	{"time(4)", "interval", same("-00:00:01.0001", "23:59:59.9999")},
	{"time(6)", "interval", same("-100:00:00.000001", "00:00:00.999999")},
	{"char(10)", "character varying(10)", []string{"'ab  '", "ab", "''", "", "' é😀'", " é😀"}},
	{"char(255)", "character varying(255)", same(strings.Repeat("😀", 255), "x")},
	{"varchar(20)", "character varying(20)", same("it's \\ \"so\" ", "", "a\tb\nc", `\N`, "NULL")},
	{"varchar(300) charset utf8mb3", "character varying(300)", same(strings.Repeat("€", 300))},
	{"varchar(20) charset latin1", "character varying(20)", same("Grüße € Ÿ", "\u0081?")},
	{"varchar(20) charset gbk", "character varying(20)", same("海洋数据库", "a\\乗")},
	{"varchar(20) charset gb18030", "character varying(20)", same("海😀ß")},
	{"varchar(20) charset utf16", "character varying(20)", same("a😀é")},
	{"char(5) charset utf32", "character varying(5)", same("a😀")},
	{"text charset cp1251", "text", same("Привет")},
	{"text charset sjis", "text", same("日本語ｱ表")},
	{"text charset ucs2", "text", same("日本 x")},
	{"tinytext", "text", same("tiny", "")},
	{"mediumtext", "text", []string{"repeat('é', 40000)", strings.Repeat("é", 40000), "'m'", "m", "''", "", "'n'", "n", "'o'", "o"}},
	{"longtext", "text", same("long")},
	{"binary(4)", "bytea", []string{"x'0100'", `\x01000000`, "''", `\x00000000`, "'ab  '", `\x61622020`}},
	{"varbinary(300)", "bytea", []string{"x'00ff5c00'", `\x00ff5c00`, "''", `\x`}},
	{"tinyblob", "bytea", []string{"x'80'", `\x80`}},
	{"blob", "bytea", []string{"repeat(x'ab', 300)", `\x` + strings.Repeat("ab", 300)}},
	{"mediumblob", "bytea", []string{"x'00'", `\x00`}},
	{"longblob", "bytea", []string{"x'fffe'", `\xfffe`}},
	{"point", "bytea", []string{"point(1, 2)", `\x000000000101000000000000000000f03f0000000000000040`}},
	{`enum('a','it''s','b,c','\\','ü','')`, "text", same("a", "it's", "b,c", `\`, "ü", "")},
	{"enum('é','ß') charset latin1", "text", same("ß", "é")},
	{"enum" + labelList(300), "text", same("l299", "l0", "l255")},
	{"set('a','b','ü')", "text", []string{"'ü,a'", "a,ü", "''", "", "'b'", "b"}},
	{"set" + labelList(64), "text", same("l0,l63", "l31,l32")},
	{"json", "jsonb", append(same(`{"a": [1, -2, 70000, 1.5, true, null, "é\"\\\n"], "bb": {}}`, `[]`, `"x"`, `null`, `18446744073709551615`, `-9223372036854775808`),
		`json_array(1.50, date '2026-01-02', time '03:04:05', timestamp '2026-01-02 03:04:05.5')`, `[1.50, "2026-01-02", "03:04:05.000000", "2026-01-02 03:04:05.500000"]`,
		`json_object('long', repeat('x', 70000))`, `{"long": "`+strings.Repeat("x", 70000)+`"}`)},
}

// variants is how many rows it takes to have each value, and NULL.
const variants = 9

// variant returns a type's literal for one of those, and its text.
func (t mysqlType) variant(n int) (literal, text string) {
	if n %= len(t.values)/2 + 1; n < len(t.values)/2 {
		return t.values[2*n], t.values[2*n+1]
	}
	return "NULL", "<null>"
}

func typeColumn(i int) string { return fmt.Sprint("c", i) }

// typeList joins what each gives for the types.
func typeList(each func(column string, t mysqlType) string) string {
	parts := make([]string, len(mysqlTypes))
	for i, t := range mysqlTypes {
		parts[i] = each(typeColumn(i), t)
	}
	return strings.Join(parts, ", ")
}

func assignVariant(n int) string {
	return fmt.Sprintf("variant = %d, ", n) + typeList(func(column string, t mysqlType) string {
		literal, _ := t.variant(n)
		return column + " = " + literal
	})
}

// checkTypes holds each row of a target's table against the values that its variant stands for.
func (p *pipeline) checkTypes(table string) {
	p.t.Helper()
	table = mysqlDatabase + "." + table
	types := strings.Split(p.sql(p.Target, "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '"+table+"'::regclass AND attname ~ '^c[0-9]+$' ORDER BY attnum"), "\n")
	for i, t := range mysqlTypes {
		if types[i] != t.postgres {
			p.t.Errorf("%s has become %s, want %s", t.name, types[i], t.postgres)
		}
	}
	query := "SET timezone = 'UTC'; SELECT DISTINCT concat_ws(chr(1), variant, " + typeList(func(column string, _ mysqlType) string { return "coalesce(" + column + "::text, '<null>')" }) + ", chr(2)) FROM " + table
	rows := strings.Split(strings.TrimSuffix(p.sql(p.Target, query), "\x02\n"), "\x02\n")
	if len(rows) != variants {
		p.t.Errorf("the target has %d different rows, want %d", len(rows), variants)
	}
	for _, row := range rows {
		got := strings.Split(row, "\x01")
		for i, t := range mysqlTypes {
			if literal, want := t.variant(int(got[0][0] - '0')); got[i+1] != want {
				p.t.Errorf("%s %.60s has become %.80q, want %.80q", t.name, literal, got[i+1], want)
			}
		}
	}
}
