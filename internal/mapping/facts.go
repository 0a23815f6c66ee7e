package mapping

import (
	"strconv"
	"time"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// Fact implements expr.Scope.
func (b *binding) Fact(fact expr.Fact) expr.Node {
	row := &b.env.Row
	var buffer []byte
	// of gives NULL unless known holds.
	of := func(t expr.Type, known func() bool, write func([]byte) []byte) expr.Node {
		b.needs.volatile, b.needs.fleeting = true, true
		return expr.Node{Type: t, Eval: func() expr.Value {
			if !known() {
				return expr.Value{State: expr.Null}
			}
			buffer = write(buffer[:0])
			return expr.Value{State: expr.Present, Text: buffer}
		}}
	}
	always, committed, failed := func() bool { return true }, func() bool { return row.Commit != nil }, func() bool { return row.Failure != nil }
	text := func(known func() bool, get func() string) expr.Node {
		return of(expr.Text, known, func(out []byte) []byte { return append(out, get()...) })
	}
	number := func(known func() bool, get func() int64) expr.Node {
		return of(expr.Number, known, func(out []byte) []byte { return strconv.AppendInt(out, get(), 10) })
	}
	switch fact {
	case expr.Now:
		return of(expr.Time, always, func(out []byte) []byte { return time.Now().UTC().AppendFormat(out, time.DateTime) })
	case expr.JulianNow:
		return number(always, func() int64 { return expr.Julian(time.Now()) })
	case expr.Operation:
		key := keyOf(b.table)
		return text(always, func() string { return b.operation(key) })
	case expr.Indicator:
		return text(always, func() string { return pick(b.past || row.Op == trail.OpDelete, "BEFORE", "AFTER") })
	case expr.TableName:
		return expr.Constant(expr.Text, expr.Of(b.table.Name.String()))
	case expr.RecordSize:
		return number(always, func() int64 { return size(row.Old) + size(row.New) })
	case expr.CommitTime:
		return of(expr.Time, committed, func(out []byte) []byte { return row.Commit.Time.UTC().AppendFormat(out, expr.TimeLayout) })
	case expr.CommitLSN:
		return number(committed, func() int64 { return int64(row.Commit.ID.LSN) })
	case expr.CommitPosition:
		return text(committed, func() string { return row.Commit.ID.String() })
	case expr.XID:
		return number(committed, func() int64 { return int64(row.Commit.XID) })
	case expr.LagMillis, expr.LagSeconds, expr.LagMinutes:
		unit := map[expr.Fact]time.Duration{expr.LagMillis: time.Millisecond, expr.LagSeconds: time.Second, expr.LagMinutes: time.Minute}[fact]
		return number(committed, func() int64 { return int64(max(0, time.Since(row.Commit.Time)) / unit) })
	case expr.Place:
		return text(always, func() string {
			return pick(row.First, pick(row.Last, "WHOLE", "BEGIN"), pick(row.Last, "END", "MIDDLE"))
		})
	case expr.FileNumber:
		return number(always, func() int64 { return int64(row.Position.Seq) })
	case expr.FileOffset:
		return number(always, func() int64 { return row.Position.Offset })
	case expr.ErrorNumber:
		return number(failed, func() int64 { return errorNumber(row.Failure.Code) })
	case expr.ErrorState:
		return text(func() bool { return failed() && row.Failure.Code != "" }, func() string { return row.Failure.Code })
	case expr.ErrorMessage:
		return text(failed, func() string { return row.Failure.Message })
	case expr.ErrorType:
		return text(failed, func() string { return pick(row.Failure.OfDatabase, "DB", "MAP") })
	}
	b.needs.volatile = true
	return expr.Node{Eval: func() expr.Value {
		if buffer = append(buffer[:0], b.env.facts[fact]...); len(buffer) == 0 {
			return expr.Value{State: expr.Null}
		}
		return expr.Value{State: expr.Present, Text: buffer}
	}}
}

func pick(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

func (b *binding) operation(key []int) string {
	op := b.env.Row.Op
	return pick(op == trail.OpUpdate && !b.keeps(key...), "PK UPDATE", op.String())
}

func size(row []trail.Value) (bytes int64) {
	for _, v := range row {
		bytes += int64(len(v.Text))
	}
	return bytes
}

// errorNumber suits an integer column. A SQLSTATE with a letter gives its class's.
func errorNumber(code string) int64 {
	const odbcNoData = 100
	if code == rule.NotFound {
		return odbcNoData
	}
	n, err := strconv.ParseInt(code, 10, 64)
	if err != nil && len(code) > 2 {
		n, _ = strconv.ParseInt(code[:2]+"000", 10, 64)
	}
	return n
}
