package mysqlddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pingcap/tidb/pkg/parser/ast"
	tidb "github.com/pingcap/tidb/pkg/parser/mysql"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	literal "github.com/pingcap/tidb/pkg/parser/test_driver"
	"github.com/pingcap/tidb/pkg/parser/types"

	"github.com/trailgate/trailgate/internal/mysql"
)

func (e *edit) column(def *ast.ColumnDef, id uint32) mysql.Column {
	c := mysql.Column{ID: id, Name: def.Name.Name.O, Type: e.typeOf(def)}
	c.NotNull = c.Base == "timestamp" && e.ImplicitTimestamps
	stated := false
	for _, o := range def.Options {
		switch o.Tp {
		case ast.ColumnOptionNotNull, ast.ColumnOptionPrimaryKey:
			c.NotNull = true
		case ast.ColumnOptionNull:
			c.NotNull = false
		case ast.ColumnOptionAutoIncrement:
			c.AutoIncrement, c.NotNull = true, true
		case ast.ColumnOptionGenerated:
			c.Generated = true
		case ast.ColumnOptionDefaultValue:
			c.Default, stated = defaultOf(c.Type, o.Expr), true
		}
	}
	if c.Base == "timestamp" && e.ImplicitTimestamps && c.NotNull && !stated {
		c.Default.Kind = mysql.Opaque
	}
	return c
}

func (e *edit) typeOf(def *ast.ColumnDef) mysql.Type {
	name, charset := def.Name.Name.O, def.Tp.GetCharset()
	t := mysql.Type{Base: types.TypeStr(def.Tp.GetType()), Length: max(def.Tp.GetFlen(), 0), Scale: max(def.Tp.GetDecimal(), 0),
		Unsigned: tidb.HasUnsignedFlag(def.Tp.GetFlag()), Labels: def.Tp.GetElems()}
	for _, o := range def.Options {
		if o.Tp == ast.ColumnOptionCollate {
			charset = cmp.Or(charset, o.StrValue)
		} else if o.Tp == ast.ColumnOptionSecondaryEngineAttribute && o.StrValue == shapeMark {
			t.Base = "geometry"
		}
	}
	if e.says(name, "NCHAR", "NVARCHAR", "NATIONAL") {
		charset = cmp.Or(charset, "utf8mb3")
	}
	if def.Tp.GetFlen() < 0 {
		t.Length = map[string]int{"decimal": 10, "char": 1, "bit": 1}[t.Base]
	}
	switch family := t.Family(); family {
	case 0:
		e.fail("its column %s has the type %s, which Trailgate does not know", name, t.Base)
	case mysql.Decimals:
		t.Length = cmp.Or(t.Length, 10)
	case mysql.Texts, mysql.Enums, mysql.Sets:
		if t = inCharset(t, cmp.Or(mysql.Charset(charset), e.Charset)); t.Charset == "" && t.Family() != mysql.Bytes {
			e.fail("its column %s has the character set of a database that the schema history does not have", name)
		}
		for i, label := range t.Labels {
			if t.Charset == "binary" && slices.ContainsFunc(e.words, func(word string) bool { return strings.HasPrefix(word[1:], label+" ") }) {
				e.fail("its column %s has binary labels that end in a space", name) // the parser drops that, and the server does not
			}
			if !utf8.ValidString(label) || def.Tp.GetElemIsBinaryLit(i) && !strings.HasPrefix(t.Charset, "utf8") {
				e.fail("its column %s has labels that are given as bytes", name)
			}
		}
	}
	return t.Plain()
}

func inCharset(t mysql.Type, charset string) mysql.Type {
	if t.Charset = charset; charset == "binary" && t.Family() == mysql.Texts {
		t.Base = strings.NewReplacer("char", "binary", "text", "blob").Replace(t.Base)
	}
	return t.Plain()
}

func defaultOf(t mysql.Type, expr ast.ExprNode) mysql.Default {
	sign := ""
	if unary, is := expr.(*ast.UnaryOperationExpr); is && unary.Op == opcode.Minus {
		sign, expr = "-", unary.V
	}
	if call, is := expr.(*ast.FuncCallExpr); is && call.FnName.L == ast.CurrentTimestamp {
		return mysql.Default{Kind: mysql.Now}
	}
	value, is := expr.(*literal.ValueExpr)
	switch {
	case !is:
	case value.Kind() == literal.KindNull:
		return mysql.Default{}
	case slices.Contains([]byte{literal.KindInt64, literal.KindUint64, literal.KindMysqlDecimal}, value.Kind()):
		return t.Constant(sign+fmt.Sprint(value.GetValue()), true)
	case value.Kind() == literal.KindString && (isASCII(value.GetString()) || t.Charset == "utf8mb4" && utf8.ValidString(value.GetString())):
		return t.Constant(value.GetString(), false)
	case value.Kind() == literal.KindBinaryLiteral && t.Family() == mysql.Bytes:
		return t.Constant(string(value.GetBytes()), false)
	case value.Kind() == literal.KindBinaryLiteral && t.Family() == mysql.Bits:
		var bits uint64
		for _, b := range value.GetBytes() {
			bits = bits<<8 | uint64(b)
		}
		return t.Constant(fmt.Sprint(bits), true)
	}
	return mysql.Default{Kind: mysql.Opaque}
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf })
}
