package expr

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"github.com/trailgate/trailgate/internal/syntax"
)

// maxText is the most that PostgreSQL could store.
const maxText = 1 << 30

var errTooLong = errors.New("the result would be longer than 1 GB")

// head returns the first n characters.
func head(text []byte, n int) []byte {
	for i := range string(text) {
		if n--; n < 0 {
			return text[:i]
		}
	}
	return text
}

func concatenate(out []byte, in [][]byte) ([]byte, error) {
	for _, text := range in {
		if len(out)+len(text) > maxText {
			return out, errTooLong
		}
		out = append(out, text...)
	}
	return out, nil
}

func concatenateHeads(out []byte, in [][]byte) (_ []byte, err error) {
	for pair := range slices.Chunk(in, 2) {
		n, err := wholes(pair[1])
		if err == nil {
			out, err = concatenate(out, [][]byte{head(pair[0], n[0])})
		}
		if err != nil {
			return out, err
		}
	}
	return out, nil
}

func extract(out []byte, in [][]byte) ([]byte, error) {
	n, err := wholes(in[1:]...)
	text := head(in[0], n[1])
	return append(out, text[len(head(text, n[0]-1)):]...), err
}

func find(out []byte, in [][]byte) ([]byte, error) {
	n, err := wholes(in[2:]...)
	start := len(head(in[0], n[0]-1))
	if i := bytes.Index(in[0][start:], in[1]); i >= 0 {
		return appendInt(out, utf8.RuneCount(in[0][:start+i])+1), err
	}
	return append(out, '0'), err
}

func substitute(out []byte, in [][]byte) ([]byte, error) {
	text := in[0]
	for pair := range slices.Chunk(in[1:], 2) {
		if len(pair[0]) == 0 {
			continue
		}
		if len(text)+bytes.Count(text, pair[0])*(len(pair[1])-len(pair[0])) > maxText {
			return out, errTooLong
		}
		text = bytes.ReplaceAll(text, pair[0], pair[1])
	}
	return append(out, text...), nil
}

func compareHeads(out []byte, in [][]byte) ([]byte, error) {
	n, err := wholes(in[2])
	return appendInt(out, compareTrimmed(head(in[0], n[0]), head(in[1], n[0]))), err
}

func length(out []byte, in [][]byte) ([]byte, error) {
	return appendInt(out, utf8.RuneCount(in[0])), nil
}

func edit(change func([]byte) []byte) compileFunc {
	return plain(Text, func(out []byte, in [][]byte) ([]byte, error) { return append(out, change(in[0])...), nil })
}

func trim(cut func([]byte, string) []byte) compileFunc {
	return edit(func(text []byte) []byte { return cut(text, " ") })
}

var (
	equalities = [3]Value{Of("0"), Of("1"), Of("0")}
	signs      = [3]Value{Of("-1"), Of("0"), Of("1")}
)

// compareStrings, with nulls, takes NULL for a value that precedes all others.
func compareStrings(results [3]Value, nulls bool) compileFunc {
	return func(c *compiler, args []*syntax.Expr) Node {
		a, b := c.node(args[0]), c.node(args[1])
		return Node{Number, func() Value {
			x, y := a.Eval(), b.Eval()
			switch worst := worse(x, y); {
			case worst.State == Present:
				return results[compareTrimmed(x.Text, y.Text)+1]
			case worst.State == Null && nulls:
				return results[int(x.State)-int(y.State)+1]
			default:
				return worst
			}
		}}
	}
}

func compileNumStr(c *compiler, args []*syntax.Expr) Node {
	return arithmetic("+", c.node(args[0]), Constant(Number, truth(false)))
}

const maxWidth = 1000

func compileStrNum(c *compiler, args []*syntax.Expr) Node {
	const left, leftSpace, right, rightZero = 0, 1, 2, 3
	layout, width := left, 0
	if len(args) > 1 {
		layout = c.keyword(args[1], "LEFT", "LEFTSPACE", "RIGHT", "RIGHTZERO")
	}
	if len(args) > 2 {
		width, _ = strconv.Atoi(c.literal(args[2], "a length"))
	}
	if (layout != left || len(args) > 2) && (width < 1 || width > maxWidth) {
		return c.fail(args[len(args)-1], "@STRNUM needs a length from 1 to %d after the layout", maxWidth)
	}
	var d apd.Decimal
	return strict(Text, c.nodes(args[:1]), func(out []byte, in [][]byte) ([]byte, error) {
		text := bytes.TrimSpace(in[0])
		switch err := parseNumber(&d, text); {
		case err != nil:
			return out, err
		case width > 0 && len(text) > width:
			return out, fmt.Errorf("%.40s is longer than %d characters", text, width)
		case layout == leftSpace:
			return fmt.Appendf(out, "%-*s", width, text), nil
		case layout == right:
			return fmt.Appendf(out, "%*s", width, text), nil
		case layout == rightZero && d.Negative:
			return fmt.Appendf(out, "-%0*s", width-1, text[1:]), nil
		case layout == rightZero:
			return fmt.Appendf(out, "%0*s", width, text), nil
		}
		return append(out, text...), nil
	})
}

// ofBytes gives f the bytes of a bytea, or else those of the text in UTF-8.
func ofBytes(t Type, f func(out, raw []byte) ([]byte, error)) compileFunc {
	return func(c *compiler, args []*syntax.Expr) Node {
		n := c.node(args[0])
		var decoded []byte
		return strict(t, []Node{n}, func(out []byte, in [][]byte) (_ []byte, err error) {
			if n.Type != Bytes {
				return f(out, in[0])
			}
			if decoded, err = hex.AppendDecode(decoded[:0], bytes.TrimPrefix(in[0], []byte(`\x`))); err != nil {
				return out, err
			}
			return f(out, decoded)
		})
	}
}

func toBytea(out, raw []byte) ([]byte, error) {
	return hex.AppendEncode(append(out, `\x`...), raw), nil
}

func toHex(out, raw []byte) ([]byte, error) { return fmt.Appendf(out, "%X", raw), nil }

func toSHA1(out, raw []byte) ([]byte, error) {
	sum := sha1.Sum(raw)
	return hex.AppendEncode(out, sum[:]), nil
}

func toNumber(out, raw []byte) ([]byte, error) {
	if len(raw) > 8 {
		return out, fmt.Errorf("@NUMBIN takes at most 8 bytes, not %d", len(raw))
	}
	return new(big.Int).SetBytes(raw).Append(out, 10), nil
}

func fromHex(out []byte, in [][]byte) ([]byte, error) {
	raw, err := hex.AppendDecode(nil, in[0])
	if err != nil {
		return out, fmt.Errorf("%.40q is not pairs of hexadecimal digits", in[0])
	}
	return toBytea(out, raw)
}
