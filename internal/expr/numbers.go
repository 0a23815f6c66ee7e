package expr

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// quotientDigits is how many significant digits a quotient has beyond its dividend's.
const quotientDigits = 32

// maxNumberText is beyond PostgreSQL's longest number. Parsing takes quadratic time.
const maxNumberText = 150_000

func parseNumber(d *apd.Decimal, text []byte) error {
	if parseShort(d, text) {
		return nil
	}
	if len(text) <= maxNumberText {
		if _, _, err := d.SetString(string(bytes.TrimSpace(text))); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a number", text)
}

// parseShort reads the numbers that fit a word, without allocating.
func parseShort(d *apd.Decimal, text []byte) bool {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	var coefficient int64
	digits, point := 0, -1
	for _, c := range text {
		switch {
		case '0' <= c && c <= '9' && digits < 18:
			coefficient, digits = 10*coefficient+int64(c-'0'), digits+1
		case c == '.' && point < 0:
			point = digits
		default:
			return false
		}
	}
	if point < 0 {
		point = digits
	}
	d.SetFinite(coefficient, int32(point-digits)).Negative = negative
	return digits > 0
}

// appendNumber leaves out trailing zeros, so that a whole result suits an integer column.
func appendNumber(out []byte, d *apd.Decimal) []byte {
	if d.IsZero() {
		return append(out, '0')
	}
	if out = d.Append(out, 'f'); d.Form == apd.Finite && d.Exponent < 0 {
		out = bytes.TrimSuffix(bytes.TrimRight(out, "0"), []byte("."))
	}
	return out
}

var errDivision = errors.New("division by zero")

func arithmetic(sign string, a, b Node) Node {
	var x, y, result apd.Decimal
	context := apd.BaseContext // its precision of 0 never rounds
	operate := map[string]func(d, x, y *apd.Decimal) (apd.Condition, error){
		"+": context.Add, "-": context.Sub, "*": context.Mul, "/": context.Quo, `\`: context.Rem,
	}[sign]
	divides := sign == "/" || sign == `\`
	return strict(Number, []Node{a, b}, func(out []byte, in [][]byte) ([]byte, error) {
		if err := cmp.Or(parseNumber(&x, in[0]), parseNumber(&y, in[1])); err != nil {
			return out, err
		}
		if divides {
			if y.IsZero() {
				return out, errDivision
			}
			if sign == "/" && divideShort(&result, &x, &y) {
				return appendNumber(out, &result), nil
			}
			context.Precision = uint32(x.NumDigits() + int64(max(0, x.Exponent-y.Exponent)) + quotientDigits)
		}
		_, err := operate(&result, &x, &y)
		return appendNumber(out, &result), err
	})
}

// divideShort finds a quotient that ends within a word, without the long digits that others need.
func divideShort(d, x, y *apd.Decimal) bool {
	if x.Form != apd.Finite || y.Form != apd.Finite || !x.Coeff.IsInt64() || !y.Coeff.IsInt64() {
		return false
	}
	dividend, divisor, exponent := x.Coeff.Int64(), y.Coeff.Int64(), x.Exponent-y.Exponent
	for ; dividend%divisor != 0; dividend, exponent = 10*dividend, exponent-1 {
		if dividend > math.MaxInt64/10 {
			return false
		}
	}
	d.SetFinite(dividend/divisor, exponent).Negative = x.Negative != y.Negative
	return true
}

// byNumber puts NaN above all numbers, as PostgreSQL does.
func byNumber(parse func(*apd.Decimal, []byte) error) func(x, y []byte) (int, error) {
	var a, b apd.Decimal
	return func(x, y []byte) (int, error) {
		if err := cmp.Or(parse(&a, x), parse(&b, y)); err != nil {
			return 0, err
		}
		if a.Form == apd.NaN || b.Form == apd.NaN {
			return cmp.Compare(a.Form, b.Form), nil
		}
		return a.Cmp(&b), nil
	}
}

// wholes reads arguments that count characters.
func wholes(in ...[]byte) (n [2]int, err error) {
	for i, text := range in {
		if n[i], err = strconv.Atoi(string(text)); err != nil || n[i] < 0 {
			return n, fmt.Errorf("%.40q is not a whole number from 0 up", text)
		}
	}
	return n, nil
}

func appendInt(out []byte, n int) []byte { return strconv.AppendInt(out, int64(n), 10) }
