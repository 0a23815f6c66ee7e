package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Branch is one statement, compiled for one source layout.
type Branch struct {
	Way
	// Layout describes the rows that it passes on.
	Layout *trail.Table

	*binding
	options *rule.Options
	filters []filter
	// early is how many look-ups run before the filters.
	early int
	// syncs is set if rows are followed into and out of the filters.
	syncs  bool
	shape  shape
	tokens []program
}

type filter struct {
	program
	tested rule.Ops
	raises string
	ranges bool // it uses @RANGE
}

// Destination is what is known of a target table.
type Destination struct {
	Columns []string
	NotNull []string
	// Keys are its sets of unique columns, the primary key first.
	Keys [][]string
}

// Bind compiles a way for a layout. With no destination, as in an Extract, the
// statement alone decides the columns.
func (e *Env) Bind(table *trail.Table, way Way, to *Destination) (*Branch, error) {
	b := &Branch{Way: way, Layout: table}
	b.options = &b.Rule.Options
	b.binding, b.syncs = newBinding(e, table, b.options), b.options.FilterSync
	err := b.bindLookups(b.options.Lookups)
	if err == nil {
		err = b.bindFilters()
	}
	if err == nil {
		err = b.bindShape(to)
	}
	if err == nil && e.process == paramfile.Extract {
		err = b.bindTrailLayout()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", way.Rule.Where, err)
	}
	b.warnOfUnlogged()
	b.warnOfShare()
	return b, nil
}

func (b *Branch) bindFilters() error {
	for i, l := range b.lookups {
		if l.BeforeFilter {
			b.early = i + 1
		}
	}
	for _, f := range b.options.Filters {
		p, err := b.compile(expr.Condition, "the filter "+f.Test.String(), f.Test)
		if err != nil {
			return err
		}
		ranges := expr.Calls(f.Test, rangeFunction)
		b.filters, b.early = append(b.filters, filter{p, f.Tested, f.Raises, ranges}), max(b.early, p.lookups)
		b.syncs = b.syncs || ranges // or a changed key would leave its row behind
	}
	return nil
}

// warnOfUnlogged tells early of what will fail, or be left empty, once rows are updated or deleted.
func (b *Branch) warnOfUnlogged() {
	o := b.options
	var needed []int
	for _, f := range b.filters {
		if needed = append(needed, f.befores...); f.tested&rule.Deletes != 0 && !o.IgnoreDeletes || b.syncs && !o.IgnoreUpdates {
			needed = append(needed, f.columns...)
		}
	}
	for i, c := range b.shape.columns {
		finds := slices.Contains(b.shape.key, i) && !o.InsertAll && (!o.IgnoreUpdates || !o.IgnoreDeletes)
		if needed = append(needed, c.befores...); finds || (o.InsertAll || o.InsertDeletes) && !o.IgnoreDeletes && c.lookups == 0 {
			needed = append(needed, c.columns...)
		}
	}
	if names := b.unlogged(needed); len(names) > 0 && !b.table.Loaded {
		b.env.WarnOnce(fmt.Sprintf("the statement needs old values that the source does not log, for updates or deletes: run ADD TRANDATA %s ALLCOLS", b.table.Name),
			"statement", b.Rule.Where, "columns", strings.Join(names, ", "))
	}
}

func (b *Branch) unlogged(columns []int) (names []string) {
	for i, c := range b.table.Columns {
		if !c.InIdentity && slices.Contains(columns, i) {
			names = append(names, c.Name)
		}
	}
	return names
}

// Unlogged returns the source's columns whose old values are not logged, and that the wanted output columns read.
func (b *Branch) Unlogged(wanted func(column int) bool) []string {
	var read []int
	for i, c := range b.shape.columns {
		if wanted(i) && !c.volatile {
			read = append(read, c.columns...)
		}
	}
	return b.unlogged(read)
}

// Plain reports whether the branch passes every change on as it is.
func (b *Branch) Plain() bool {
	o := b.options
	return b.Layout == b.table && len(b.filters)+len(b.lookups) == 0 && o.Events == 0 && !b.shadowed && b.Target != trail.Name{} &&
		!o.IgnoreInserts && !o.IgnoreUpdates && !o.IgnoreDeletes && !o.KeepsDeleted() && !o.InsertUpdates && !o.UpdateInserts
}

func opsOf(op trail.Op) rule.Ops { return rule.Inserts << (op - trail.OpInsert) }

// takes tests the row, or with past the one before an update.
func (b *Branch) takes(past bool) (bool, *Error) {
	b.past = past
	defer func() { b.past = false }()
	for i := range b.filters {
		f := &b.filters[i]
		if f.tested&opsOf(b.env.Row.Op) == 0 {
			continue
		}
		switch v := f.Eval(); {
		case expr.Holds(v):
		case v.Fails():
			return false, b.failure(f.text, v)
		case f.raises != "" && !past:
			return false, &Error{Code: f.raises, Message: fmt.Sprintf("%.200s does not hold, which raises error %s", f.text, f.raises)}
		default:
			return false, nil
		}
	}
	return true, nil
}

func (b *binding) describe() string {
	return Describe(b.table, b.env.Row.Op, b.env.Row.Old, b.env.Row.New)
}

// failure words a value that is invalid, or missing where one is needed.
func (b *binding) failure(what string, v expr.Value) *Error {
	switch v.State {
	case expr.Invalid:
		return &Error{Message: fmt.Sprintf("%.200s: %s", what, v.Text)}
	case expr.Missing:
		return &Error{Message: fmt.Sprintf("%.200s is MISSING, and a value is needed", what)}
	}
	return &Error{Message: fmt.Sprintf("%.200s needs a value of %s that the change does not have: on the source, run ADD TRANDATA %s ALLCOLS, and keep any COMPRESS parameter from the table; "+
		"that helps later changes, and REPERROR can set this one aside", what, v.Text, b.table.Name)}
}

// locate puts the change and the statement before an error's message.
func (b *Branch) locate(err *Error) *Error {
	if err == nil {
		return nil
	}
	located := *err
	located.Message = fmt.Sprintf("%s cannot be mapped by %s: %s", b.describe(), b.Rule.Where, err.Message)
	return &located
}
