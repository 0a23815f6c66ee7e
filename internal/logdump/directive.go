package logdump

import (
	"slices"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/trail"
)

// directive prints what a load, a schema change or a sequence's sample says.
func (p *printer) directive(op trail.Op, d *trail.Directive) {
	switch {
	case op == trail.OpSequence:
		p.line("    value %d, is_called %t", d.Sequence.Value, d.Sequence.Called)
	case op == trail.OpSchema:
		p.schema(d.Schema)
	case d.Load.End:
		p.line("    ends, after %d rows", d.Load.Rows)
	case d.Load.Handover == "":
		p.line("    empties the table, which is yet to be loaded")
	case d.Load.Replaces:
		p.line("    empties the table, and begins as of %s", d.Load.Handover)
	default:
		p.line("    begins as of %s", d.Load.Handover)
	}
}

// schema prints the lines of a definition that have gone, and those that have come.
func (p *printer) schema(s *trail.Schema) {
	before, after, mark := linesOf(s.Before), linesOf(s.After), "+"
	if s.Cause != "" {
		mark = "="
	}
	for _, line := range before {
		if !slices.Contains(after, line) {
			p.line("    - %s", line)
		}
	}
	for _, line := range after {
		if !slices.Contains(before, line) {
			p.line("    %s %s", mark, line)
		}
	}
}

func linesOf(d *trail.Definition) (lines []string) {
	if d == nil {
		return nil
	}
	add := func(words ...string) {
		lines = append(lines, strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
	}
	labelled := func(label, text string) string {
		if text == "" {
			return ""
		}
		return label + " " + text
	}
	add("TABLE", d.Name.String(), d.Bound, labelled("PARTITION BY", d.PartitionBy))
	for _, c := range d.Columns {
		if c.Sequence.ID != 0 {
			c.Default = "from " + c.Sequence.Name.String()
		}
		add("COLUMN", c.Name, c.Type, map[bool]string{true: "NOT NULL"}[c.NotNull], labelled("GENERATED", c.Generated+c.Identity), labelled("DEFAULT", c.Default))
	}
	for _, part := range d.Parts {
		add(string(part.Kind), part.Name, strings.TrimPrefix(part.SQL, string(part.Kind)+" "))
	}
	for _, enum := range d.Enums {
		for _, label := range enum.Labels {
			add("ENUM", enum.Name.String(), strconv.Quote(label.Text))
		}
	}
	return lines
}
