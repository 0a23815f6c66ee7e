package expr

import (
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/trailgate/trailgate/internal/doctest"
	"github.com/trailgate/trailgate/internal/syntax"
)

// row is a scope whose before values are its columns' with "old_" in front.
type row map[string]Node

var sample = row{
	"id": Constant(Number, Of("7")), "total": Constant(Number, Of("12.30")), "name": Constant(Text, Of(" Zoë b ")), "code": Constant(Padded, Of("EU  ")),
	"none": Constant(Text, Value{State: Null}), "toast": Constant(Text, Value{Unlogged, []byte("toast")}), "Mixed": Constant(Text, Of("m")),
	"active": Constant(Boolean, Of("t")), "raw": Constant(Bytes, Of(`\x01ff`)), "domain": Constant(Unknown, Of("10")), "other": Constant(Unknown, Of("9")),
	"at": Constant(Time, Of("2024-02-29 13:04:05.25+00")), "day": Constant(Time, Of("2024-03-03")), "never": Constant(Time, Of("infinity")),
	"nan": Constant(Number, Of("NaN")), "look.up": Constant(Unknown, Of("found")), "old_id": Constant(Number, Of("6")), "old_name": Constant(Text, Value{}),
}

func (r row) Column(name string, image Image) (Node, error) {
	if image == Before {
		name = "old_" + name
	}
	if n, has := r[name]; has {
		return n, nil
	}
	return Node{}, errors.New("no column " + name)
}

func (r row) Key() []Node          { return []Node{r["id"]} }
func (row) Token(name string) Node { return Constant(Unknown, Of("token "+name)) }
func (row) Fact(f Fact) Node       { return Constant(Text, Of(string(f))) }

func evaluate(text string, scope Scope) string {
	statements, err := syntax.Parse("x", strings.NewReader("X ("+text+")"))
	if err != nil {
		return err.Error()
	}
	outer := statements[0]
	outer.Word("X")
	args := outer.Parenthesized("")
	e := args.Expression()
	if err := args.Finish(); err != nil {
		return "fault: " + err.Error()
	}
	node, fault := Compile(e, scope)
	if fault != nil {
		return fmt.Sprintf("%s: %s", fault.Kind, fault.Message)
	}
	node.Eval() // what one row leaves behind must not change the next
	v := node.Eval()
	if v.State == Present {
		return string(v.Text)
	}
	return strings.TrimSpace(append(stateNames, "MISSING")[v.State] + " " + string(v.Text))
}

// Each line is an expression, two spaces and an arrow, and its value. … ends what is compared.
const cases = `
1 + 2 * 3 - -4  => 11
(1+2)*3  => 9
0.1 + 0.2  => 0.3
total * 100  => 1230
99999999999999999999999999999999999999 + 0.01  => 99999999999999999999999999999999999999.01
1 / 8  => 0.125
-1.5 / 0.004  => -375
2 / 3  => 0.666666666666666666666666666666667
1000000000000000000000000000000000000000000 / 0.5  => 2000000000000000000000000000000000000000000
-7 \ 3  => -1
total \ 0.25  => 0.05
0 * -1  => 0
'1e3' + 1  => 1001
id / 0  => INVALID division by zero
name + 1  => INVALID " Zoë b " is not a number
none + 1  => NULL
none + toast  => MISSING toast
toast + (1 / 0)  => INVALID…
total = 12.3  => 1
total <> 12.3  => 0
id >= 7 AND id <= 7 and id < 10 And id > -1  => 1
code = 'EU'  => 1
name = ' Zoë b'  => 0
name < 'a'  => 1
domain > other  => 1
domain = '10.0'  => 0
nan > 1000 AND nan = nan  => 1
active = 'true' AND active = 1 AND active  => 1
at > '2024-02-29' AND at < day AND day = '2024-03-03:00:00:00' AND never > day  => 1
none = 'a'  => NULL
none = 'a' OR id = 7  => 1
none = 'a' AND id = 8  => 0
toast = 'a' AND id = 7  => MISSING toast
id = 7 OR 1 / 0  => 1
1 OR 1 AND 0  => 1
toast = @PRESENT AND toast > 5  => 0
none = @NULL AND none = @PRESENT AND toast = @ABSENT AND id <> @NULL  => 1
"Mixed"  => m
Mixed  => invalid: no column mixed
"text"  => invalid: no column text (text goes in single quotes…
@IF (id > 5, 'big', 1 / 0)  => big
@if(0,'a','b')  => b
@IF (none = 'a', 1, 2)  => NULL
@EVAL (none = 'a', 1, id = 7, 2, 3)  => 2
@EVAL (id = 1, 1, 3)  => 3
@EVAL (id = 1, 1)  => MISSING
@EVAL (toast = 'a', 1, 2)  => MISSING toast
@CASE (code, 'US', 1, 'EU', 2)  => 2
@CASE (total, 12.3, 'same')  => same
@CASE (id, 1, 'one', 'many')  => many
@CASE (id, 1, 'one')  => MISSING
@CASE (none, 1, 'one', 'many')  => NULL
@VALONEOF (id, 1, 7.0)  => 1
@VALONEOF (code, 'US', 'UK')  => 0
@COLTEST (none, NULL, MISSING)  => 1
@COLTEST (toast, PRESENT)  => MISSING toast
toast = @NULL  => MISSING toast
@EVAL (@COLTEST (toast, NULL), 'null', @COLTEST (toast, MISSING), 'missing')  => missing
@COLTEST (none, PRESENT)  => 0
@COLTEST (@NUMSTR (name), INVALID)  => 1
@COLSTAT (NULL)  => NULL
@COLSTAT (MISSING)  => MISSING
@COLSTAT (INVALID)  => INVALID…
@COLSTAT (ABSENT)  => invalid: expected one of NULL, MISSING, INVALID
@COMPUTE (id * id)  => 49
@HIGHVAL (id, 5)  => 5
@HIGHVAL (day, '2030-01-01')  => 2024-03-03
@LOWVAL (id, 10)  => 10
@STRCAT ('it''s ', id, '')  => it's 7
@STRCAT ('a', none)  => NULL
@STRNCAT (name, 4, 'xyz', 9)  =>  Zoëxyz
@STREQ (code, 'EU')  => 1
@STREQ (none, none)  => NULL
@STREQNULL (none, none)  => 1
@STREQNULL (none, '')  => 0
@STRCMP ('a', 'b ')  => -1
@STRCMPNULL ('a', none)  => 1
@STRCMPNULL (toast, none)  => MISSING toast
@STRNCMP ('abc', 'abd', 2)  => 0
@STREXT (name, 3, 4)  => oë
@STREXT ('abc', 2, 99)  => bc
@STRLEN (@STREXT ('abc', 5, 2))  => 0
@STREXT ('abc', 1.5, 2)  => INVALID "1.5" is not a whole number…
@STRFIND (name, 'b')  => 6
@STRFIND ('abab', 'a', 2)  => 3
@STRFIND ('abab', 'x')  => 0
@STRSUB ('a-b-c', '-', '+', 'c', '')  => a+b+
@STRLEN (name)  => 7
@STRUP (@STRTRIM (name))  => ZOË B
@STRCAT (@STRLTRIM (name), @STRRTRIM (name), '.')  => Zoë b  Zoë b.
@STRNUM (total)  => 12.30
@STRCAT (@STRNUM (id, LEFTSPACE, 3), @STRNUM (id, RIGHT, 3), @STRNUM (-id, RIGHTZERO, 4), @STRNUM (id, RIGHTZERO, 2))  => 7    7-00707
@STRNUM (1234, RIGHT, 3)  => INVALID 1234 is longer than 3 characters
@STRNUM (1, RIGHT)  => invalid: @STRNUM needs a length…
@NUMSTR (' 007.50')  => 7.5
@BINARY ('é')  => \xc3a9
@BINTOHEX (raw)  => 01FF
@BINTOHEX (@HEXTOBIN ('00aB'))  => 00AB
@HEXTOBIN ('abc')  => INVALID…
@NUMBIN (raw)  => 511
@OGG_SHA1 ('abc')  => a9993e364706816aba3e25717850c26c9cd0d89d
@DATE ('YYYY-MM-DD HH:MI:SS.FFFFFF', 'YYYY-MM-DD:HH:MI:SS.FFFFFF', at)  => 2024-02-29 13:04:05.250000
@DATE ('DD MMM YY, DOWA DOW0 DOW1 DDD CC', 'YYYYMMDD', at)  => 29 FEB 24, THU 4 5 060 20
@DATE ('YYYY-MM-DD:HH:MI', 'MM/DD/YY', '2/3/99', 'HHMI', '0930')  => 1999-02-03:09:30
@DATE ('YYYYMMDD', 'CC', 18, 'YY', 12, 'DDD', 61)  => 18120301
@DATE ('YYYY-MM-DD', 'DD-MMM-YYYY', '05-jan-2001')  => 2001-01-05
@DATE ('HH:MI', 'YYYY-MM-DD HH:MI:SS', '2001-01-05')  => 00:00
@DATE ('JUL JTS', 'YYYY-MM-DD HH', '2000-01-01 12')  => 2451545 211813488000000000
@DATE ('YYYY-MM-DD HH', 'JTSGMT', 211813488000000000)  => 2000-01-01 12
@DATE ('YYYY-MM-DD', 'JUL', 2451545)  => 2000-01-01
@DATE ('YYYY', 'YYYY-MM-DD', '2023-02-29')  => INVALID "2023-02-29" is not a date of the calendar
@DATE ('YYYY', 'YYYY-MM-DD', '2023-02')  => INVALID "2023-02" does not have the format YYYY-MM-DD
@DATE ('YYYY', 'YYYY-MM-DD', 'soon')  => INVALID…
@DATE ('YYYY-MON', 'YYYY', at)  => invalid: the format has a field…
@DATEDIFF ('DD', at, day)  => 3
@DATEDIFF ('SS', '2024-01-01 00:01:00', '2024-01-01')  => -60
@DATENOW ()  => NOW
@BEFORE (id) - @AFTER (id)  => -1
@BEFOREAFTER (id)  => 6
@STRTRIM (@BEFOREAFTER (name))  => Zoë b
@BEFORE (id + 1)  => invalid: expected a column's name
@STRCAT (@RANGE (1, 3), @RANGE (2, 3), @RANGE (3, 3))  => 100
@STRCAT (@RANGE (1, 2, none, code), @RANGE (2, 2, none, code))  => 10
@STRCAT (@RANGE (1, 3, 7.0), @RANGE (1, 3, 7.000), @RANGE (1, 3, '7.0'))  => 110
@RANGE (1, 2, toast)  => MISSING toast
@RANGE (3, 2)  => invalid: @RANGE (i, n) takes…
@TOKEN ("TK-ID")  => token TK-ID
@GETVAL (look.up)  => found
@GETENV ("ggheader", 'OpType')  => GGHEADER OPTYPE
@GETENV ('LAG')  => LAG SEC
@GETENV ('OSVARIABLE', 'TRAILGATE_TEST')  => set
@GETENV ('OSVARIABLE', 'TRAILGATE_UNSET')  => NULL
@GETENV ('TRANSACTION', 'USERNAME')  => unsupported…
@DDL (TEXT)  => unsupported…
@STRLNE (name)  => unknown: @STRLNE is not a function; did you mean @STRLEN?
@STRLEN (name, 1)  => invalid: @STRLEN is written: @STRLEN (text)
id +  => fault…
id name  => fault…
`

func TestExpressions(t *testing.T) {
	t.Setenv("TRAILGATE_TEST", "set")
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		text, want, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  => ")
		got := evaluate(text, sample)
		if start, open := strings.CutSuffix(want, "…"); got != want && (!open || !strings.HasPrefix(got, start)) {
			t.Errorf("%s\n got %q\nwant %q", text, got, want)
		}
	}
	for _, f := range functions {
		if !strings.Contains(cases, f.name+" (") {
			t.Errorf("%s has no case", f.name)
		}
	}
}

func TestArithmeticIsExact(t *testing.T) {
	number := rapid.StringMatching(`-?[0-9]{1,30}(\.[0-9]{1,20})?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		for text, want := range map[string]*big.Rat{
			"a + b": new(big.Rat).Add(x, y), "a - b": new(big.Rat).Sub(x, y), "a * b": new(big.Rat).Mul(x, y),
			"(a > b) - (a < b)": big.NewRat(int64(x.Cmp(y)), 1), "@IF (b, a * b / b, a)": x,
		} {
			result := evaluate(text, row{"a": Constant(Number, Of(a)), "b": Constant(Number, Of(b))})
			if got, ok := new(big.Rat).SetString(result); !ok || got.Cmp(want) != 0 {
				t.Fatalf("%s is %s", text, result)
			}
		}
	})
}

func TestReferencePageMatchesTheTable(t *testing.T) {
	page := "| Function | Gives |\n|---|---|\n"
	for _, f := range functions {
		page += fmt.Sprintf("| `%s %s` | %s |\n", f.name, f.arguments, f.help)
	}
	doctest.Section(t, "../../docs/expressions.md", page)
}
