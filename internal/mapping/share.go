package mapping

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/trail"
)

const rangeFunction = "@RANGE"

// Share is the rows that a statement takes: some Parts out Of a number of them.
// Without @RANGE, that is part 1 of 1.
type Share struct {
	Parts []int `json:"parts"`
	Of    int   `json:"of"`
	// Hashed is what decides a row's part. It is nil for the key, until a layout says which that is.
	Hashed []string `json:"hashed"`
	// Rest is the statement's other conditions.
	Rest string `json:"other_conditions"`
}

// Divided reports whether there are parts to take.
func (s Share) Divided() bool { return s.Of > 1 }

// SameDivision reports whether both put each row into the same part, as far as is known.
func (s Share) SameDivision(other Share) bool {
	return s.Of == other.Of && (s.Hashed == nil || other.Hashed == nil || slices.Equal(s.Hashed, other.Hashed))
}

// Same reports whether both take the same parts.
func (s Share) Same(other Share) bool {
	return s.SameDivision(other) && slices.Equal(s.Parts, other.Parts)
}

// Overlaps reports whether both may take a row. Different conditions are trusted to keep them apart.
func (s Share) Overlaps(other Share) bool {
	if s.Rest != other.Rest && s.Rest != "" && other.Rest != "" {
		return false
	}
	return !s.SameDivision(other) || slices.ContainsFunc(s.Parts, func(part int) bool { return slices.Contains(other.Parts, part) })
}

func (s Share) String() string {
	if !s.Divided() {
		return "all rows"
	}
	text := fmt.Sprintf("part %s of %d", strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Parts), "[]"), " ", " and "), s.Of)
	if s.Hashed != nil {
		text += " by (" + strings.Join(s.Hashed, ", ") + ")"
	}
	return text
}

// Share reads the statement's filters.
func (w Way) Share() Share {
	s, _ := shareOf(&w.Rule.Options)
	return s
}

// Undivided returns the way as it would be with all parts, if they are its only condition.
func (w Way) Undivided() Way {
	if w.Share().Rest == "" {
		w.Rule.Options.Filters = nil
	}
	return w
}

// shareOf looks, among the conditions that every change must meet, for calls of
// @RANGE that OR joins. It also returns what they hash.
func shareOf(o *rule.Options) (s Share, hashed []*syntax.Expr) {
	var rest []string
	for _, f := range o.Filters {
		for _, condition := range operands(f.Test, "AND") {
			if parts, of, args := ranges(condition); parts != nil && s.Parts == nil && f.Tested == rule.AllOps {
				s.Parts, s.Of, hashed = parts, of, args
			} else {
				rest = append(rest, condition.String())
			}
		}
	}
	if s.Rest = strings.Join(rest, " AND "); !s.Divided() {
		return Share{Parts: []int{1}, Of: 1, Rest: s.Rest}, nil
	}
	s.Hashed = texts(hashed)
	return s, hashed
}

func operands(e *syntax.Expr, operator string) (all []*syntax.Expr) {
	if e.Form != syntax.Operator || e.Text != operator {
		return []*syntax.Expr{e}
	}
	for _, arg := range e.Args {
		all = append(all, operands(arg, operator)...)
	}
	return all
}

// ranges returns no parts unless all of a condition's alternatives are of one division.
func ranges(condition *syntax.Expr) (parts []int, of int, hashed []*syntax.Expr) {
	for _, call := range operands(condition, "OR") {
		if call.Form != syntax.Call || call.Text != rangeFunction || len(call.Args) < 2 {
			return nil, 0, nil
		}
		// Compiling refuses what is no number.
		part, _ := strconv.Atoi(call.Args[0].Text)
		n, _ := strconv.Atoi(call.Args[1].Text)
		if parts != nil && (n != of || !slices.Equal(texts(call.Args[2:]), texts(hashed))) {
			return nil, 0, nil
		}
		parts, of, hashed = append(parts, part), n, call.Args[2:]
	}
	slices.Sort(parts)
	return slices.Compact(parts), of, hashed
}

func isName(e *syntax.Expr) bool { return e.Form == syntax.Name || e.Form == syntax.Quoted }

func texts(list []*syntax.Expr) (all []string) {
	for _, e := range list {
		if isName(e) {
			all = append(all, e.Text)
		} else {
			all = append(all, e.String())
		}
	}
	return all
}

// shards reports whether a statement's filters use @RANGE, in any form.
func shards(o *rule.Options) bool {
	return slices.ContainsFunc(o.Filters, func(f rule.Filter) bool { return expr.Calls(f.Test, rangeFunction) })
}

// Hashed returns the branch's share with the names of what it hashes, and the columns
// of its Layout that have those values unchanged. They are nil unless there is one for each.
func (b *Branch) Hashed() (s Share, copies []trail.Column) {
	s, hashed := shareOf(b.options)
	if s.Hashed == nil {
		s.Hashed = []string{}
		for _, i := range keyOf(b.table) {
			s.Hashed = append(s.Hashed, b.table.Columns[i].Name)
		}
	}
	copies = []trail.Column{}
	for n, name := range s.Hashed {
		source, err := b.index(name)
		if err != nil || len(hashed) > 0 && !isName(hashed[n]) || b.trimmed[source] {
			return s, nil
		}
		i := slices.IndexFunc(b.shape.columns, func(c column) bool { return c.copies == source })
		if i < 0 {
			return s, nil
		}
		copies = append(copies, b.Layout.Columns[i])
	}
	return s, copies
}

// warnOfShare tells of a @RANGE that does less than it seems to.
func (b *Branch) warnOfShare() {
	switch s, _ := b.Hashed(); {
	case s.Divided() && len(s.Hashed) == 0:
		b.env.WarnOnce("a table without a key belongs to part 1, unless @RANGE names its columns", "table", b.table.Name.String())
	case strings.Contains(s.Rest, rangeFunction):
		b.env.WarnOnce("@RANGE in this form is a filter like any other, and is not checked against other shards: write FILTER (@RANGE (i, n)), and join several with OR", "statement", b.Rule.Where)
	}
}

// checkHandOver is for a row that an update takes out of the branch. If it goes to
// another shard, that one needs all its values. Where the trail lacks one, the
// target's row is the only copy, so this shard fails as that one does.
func (b *Branch) checkHandOver() *Error {
	if !slices.ContainsFunc(b.filters, func(f filter) bool { return f.ranges && !expr.Holds(f.Eval()) }) {
		return nil
	}
	for i := range b.shape.columns {
		if c := &b.shape.columns[i]; c.Eval().State == expr.Unlogged {
			return &Error{Message: fmt.Sprintf("the row moves to another shard, and the change lacks its value of %s, so the row stays as it is: "+
				"run ADD TRANDATA %[2]s ALLCOLS and RELOAD TABLE %[2]s, and give each shard REPERROR (DEFAULT, DISCARD) until it has reached that load", c.Eval().Text, b.table.Name)}
		}
	}
	return nil
}

// checkOneShare refuses two statements that would take different parts to one table.
// One would be passed over, and its rows with it.
func checkOneShare(a, b Way) error {
	x, y := a.Share(), b.Share()
	if !x.Divided() || !y.Divided() || x.Same(y) || a.Target != b.Target || a.Rule.Trail != b.Rule.Trail || a.rivals(b) && a.rank() != b.rank() {
		return nil
	}
	return fmt.Errorf("%s takes %s of %s to %s, and %s takes %s: make them one statement, as in FILTER (@RANGE (1, 4) OR @RANGE (2, 4))", a.Rule.Where, x, a.Via, a.Target, b.Rule.Where, y)
}
