package expr

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/syntax"
)

// The Unix epoch as a Julian day, and in microseconds since that count's first noon.
const (
	julianDay    = 2440588
	julianMicros = 210866760000000000
	secondsInDay = 24 * 60 * 60
)

// TimeLayout is how facts give a time, which is in UTC.
const TimeLayout = "2006-01-02 15:04:05.000000"

// Julian returns a time as a Julian timestamp.
func Julian(t time.Time) int64 { return t.UnixMicro() + julianMicros }

// parseTime reads PostgreSQL's form, and GoldenGate's with a colon after the day.
func parseTime(text []byte) (time.Time, error) {
	s := string(text)
	if len(s) > len(time.DateOnly) {
		s = s[:10] + " " + s[11:]
	}
	for _, layout := range []string{"2006-01-02 15:04:05Z07", time.DateTime, time.DateOnly, "2006-01-02 15:04", "2006-01-02 15:04:05Z07:00"} {
		if t, err := time.Parse(layout, s); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as 2030-12-31 23:59:59", text)
}

var infinities = map[string]int{"-infinity": -1, "infinity": 1}

func compareTimes(x, y []byte) (int, error) {
	if a, b := infinities[string(x)], infinities[string(y)]; a != 0 || b != 0 {
		return cmp.Compare(a, b), nil
	}
	a, errA := parseTime(x)
	b, errB := parseTime(y)
	return a.Compare(b), cmp.Or(errA, errB)
}

func day(t time.Time) int64 { return t.Truncate(24*time.Hour).Unix() / secondsInDay }

func compileDateDiff(c *compiler, args []*syntax.Expr) Node {
	count := []func(time.Time) int64{day, time.Time.Unix}[c.keyword(args[0], "DD", "SS")]
	return strict(Number, c.nodes(args[1:]), func(out []byte, in [][]byte) ([]byte, error) {
		from, errFrom := parseTime(in[0])
		to, errTo := parseTime(in[1])
		return strconv.AppendInt(out, count(to)-count(from), 10), cmp.Or(errFrom, errTo)
	})
}

// format is a date's fields, and the single characters between them.
type format []string

var formatPart = regexp.MustCompile(`JTSGMT|JTSLCT|JTS|JUL|YYYY|YY|CC|MMM|MM|MI|DOW[01A]|DDD|DD|HH|SS|F{1,9}|(?s:.)`)

func (c *compiler) format(e *syntax.Expr) format {
	f := formatPart.FindAllString(strings.ToUpper(c.literal(e, "a format such as 'YYYY-MM-DD'")), -1)
	for _, part := range f {
		if len(part) == 1 && 'A' <= part[0] && part[0] <= 'Z' && !strings.Contains("FTZ", part) {
			c.fail(e, "the format has a field that @DATE does not know, at %s", part)
		}
	}
	return f
}

func (f format) write(out []byte, t time.Time) []byte {
	for _, part := range f {
		switch layout := goLayouts[part]; {
		case layout != "":
			out = t.AppendFormat(out, layout)
		case part == "MMM":
			out = append(out, strings.ToUpper(t.Format("Jan"))...)
		case part == "DOWA":
			out = append(out, strings.ToUpper(t.Format("Mon"))...)
		case part == "DOW0", part == "DOW1":
			out = appendInt(out, int(t.Weekday())+int(part[3]-'0'))
		case part == "CC":
			out = fmt.Appendf(out, "%02d", t.Year()/100)
		case part == "JUL":
			out = strconv.AppendInt(out, day(t)+julianDay, 10)
		case strings.HasPrefix(part, "JTS"):
			out = strconv.AppendInt(out, Julian(t), 10)
		case part[0] == 'F':
			out = append(out, t.Format(".000000000")[1:1+len(part)]...)
		default:
			out = append(out, part...)
		}
	}
	return out
}

var goLayouts = map[string]string{"YYYY": "2006", "YY": "06", "MM": "01", "DD": "02", "DDD": "002", "HH": "15", "MI": "04", "SS": "05"}

// fields are what the inputs of @DATE have given so far. F is in nanoseconds.
type fields map[string]int64

// unread is what a timestamp may have left after its seconds.
var unread = regexp.MustCompile(`^(\.\d+)?(\+00)? *$`)

// read takes any separator for another, and lets a date stand for its midnight.
func (f format) read(into fields, text []byte) bool {
	for _, part := range f {
		if len(text) == 0 || string(text) == "+00" {
			return part == "HH" || part[0] == 'F' || len(part) == 1 && (into["DD"] > 0 || into["HH"] > 0)
		}
		n := readField(into, part, text)
		if n == 0 {
			return false
		}
		text = text[n:]
	}
	return unread.Match(text)
}

// readField returns the bytes that it took, or 0.
func readField(into fields, part string, text []byte) int {
	digits := len(text) - len(bytes.TrimLeft(text, "0123456789"))
	width := len(part)
	switch {
	case part == "MMM":
		t, err := time.Parse("Jan", string(head(text, 3)))
		if into["MM"] = int64(t.Month()); err != nil {
			return 0
		}
		return 3
	case part == "DOWA":
		return len(head(text, 3))
	case strings.HasPrefix(part, "DOW"):
		width = 1
	case part[0] == 'J':
		part, width = part[:3], 18
	case part[0] == 'F':
		nanoseconds := (string(text[:min(digits, width)]) + "000000000")[:9]
		into["F"], _ = strconv.ParseInt(nanoseconds, 10, 64)
		return min(digits, width)
	case len(head([]byte(part), 1)) == len(part) && digits == 0:
		return len(head(text, 1))
	case goLayouts[part] == "" && part != "CC":
		return 0
	}
	into[part], _ = strconv.ParseInt(string(text[:min(digits, width)]), 10, 64)
	return min(digits, width)
}

func (f fields) time() (t time.Time, valid bool) {
	if micros, given := f["JTS"]; given {
		return time.UnixMicro(micros - julianMicros).UTC(), true
	}
	get := func(name string, otherwise int) int {
		if n, given := f[name]; given {
			return int(n)
		}
		return otherwise
	}
	century := 20
	if f["YY"] >= 70 {
		century = 19
	}
	year, month, dayOfMonth := get("YYYY", 100*get("CC", century)+get("YY", 0)), get("MM", 1), get("DD", 1)
	t = time.Date(year, time.Month(month), dayOfMonth, get("HH", 0), get("MI", 0), get("SS", 0), get("F", 0), time.UTC)
	valid = int(t.Month()) == month && t.Day() == dayOfMonth && f["HH"] < 24 && f["MI"] < 60 && f["SS"] < 60
	if n, given := f["JUL"]; given {
		return t.AddDate(0, 0, int(n-julianDay-day(t))), valid && n < 1e7
	}
	t = t.AddDate(0, 0, get("DDD", 1)-1)
	return t, valid && t.Year() == year
}

func compileDate(c *compiler, args []*syntax.Expr) Node {
	output := c.format(args[0])
	var inputs []format
	var sources []Node
	for pair := range slices.Chunk(args[1:], 2) {
		inputs, sources = append(inputs, c.format(pair[0])), append(sources, c.node(pair[1]))
	}
	given := fields{}
	return strict(Text, sources, func(out []byte, in [][]byte) ([]byte, error) {
		clear(given)
		for i, text := range in {
			if sources[i].Type == Time { // the format only says which fields to take
				t, err := parseTime(text)
				if err != nil {
					return out, err
				}
				text = inputs[i].write(nil, t)
			}
			if !inputs[i].read(given, text) {
				return out, fmt.Errorf("%.40q does not have the format %s", text, strings.Join(inputs[i], ""))
			}
		}
		t, valid := given.time()
		if !valid {
			return out, fmt.Errorf("%.40q is not a date of the calendar", bytes.Join(in, []byte(" ")))
		}
		return output.write(out, t), nil
	})
}
