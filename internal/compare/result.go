package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/trail"
)

// Result is what a comparison has found, by the target's tables.
type Result struct {
	Repair bool     `json:"repair"`
	DryRun bool     `json:"dry_run"`
	Tables []Table  `json:"tables"`
	Notes  []string `json:"notes,omitempty"`
}

// Table is the result for one table of the target.
type Table struct {
	Sources []trail.Name `json:"sources"`
	Target  trail.Name   `json:"target"`
	// SourceRows are those that the mapping passes on, and TargetRows those before any repair.
	SourceRows int64 `json:"source_rows"`
	TargetRows int64 `json:"target_rows"`
	Found      Tally `json:"found"`
	// Repaired is, in a dry run, what would have been.
	Repaired Tally `json:"repaired"`
	// Busy counts the rows that changed at every look, and so have no verdict.
	Busy int64 `json:"busy"`
	// Rows are some of those that differ.
	Rows  []Row    `json:"rows,omitempty"`
	Notes []string `json:"notes,omitempty"`
	// Skipped is why the target is not meant to be equal, and Problem why the work on it could not be finished.
	Skipped string `json:"skipped,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Tally counts rows: those that only the source has, those that only the target has, and those with other values.
type Tally struct {
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
}

func (t Tally) total() int64 { return t.Missing + t.Extra + t.Different }

func (t *Tally) add(more Tally) {
	t.Missing, t.Extra, t.Different = t.Missing+more.Missing, t.Extra+more.Extra, t.Different+more.Different
}

// Row is a difference.
type Row struct {
	// Kind is missing, extra or different.
	Kind string `json:"kind"`
	// Key names the row. Without a key, that takes all its columns, and long values are cut.
	Key []Field `json:"key"`
	// Copies is how many equal rows it stands for.
	Copies int64 `json:"copies"`
	// Columns are those whose values are different.
	Columns []string `json:"columns,omitempty"`
}

// Field is a column's value, which is nil for NULL.
type Field struct {
	Column string  `json:"column"`
	Value  *string `json:"value"`
}

// restart keeps of an earlier attempt only what it has repaired.
func (t *Table) restart(p *pairing, dryRun bool) {
	if t.Repaired.total() == 0 || dryRun {
		t.Repaired, t.Rows = Tally{}, nil
	}
	*t = Table{Sources: p.sources(), Target: p.name, Found: t.Repaired, Repaired: t.Repaired, Rows: t.Rows}
}

func (t *Table) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(t.Notes, note) {
		t.Notes = append(t.Notes, note)
	}
}

// finish sorts shorter keys first, which puts numbers in order.
func (t *Table) finish() {
	slices.SortFunc(t.Rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(len(a.name()), len(b.name())), strings.Compare(a.name(), b.name()))
	})
	t.Rows = slices.CompactFunc(t.Rows, func(a, b Row) bool { return a.line() == b.line() })
}

// Equal reports whether every table was compared or is not meant to be equal, and no difference is left.
func (r Result) Equal() bool { return r.Err() == nil }

// Report is a result as JSON shows it.
type Report struct {
	Equal bool `json:"equal"`
	Result
}

// Report adds the verdict.
func (r Result) Report() Report { return Report{r.Equal(), r} }

// Err says why the result is not Equal.
func (r Result) Err() error {
	var differing, failed int64
	for _, t := range r.Tables {
		if t.Problem != "" {
			failed++
		} else if t.Found != t.Repaired || r.DryRun && t.Found.total() > 0 {
			differing++
		}
	}
	switch {
	case failed > 0 && differing > 0:
		return fmt.Errorf("differences in %s, and a problem with %s", count(differing, "table"), count(failed, "other"))
	case failed > 0:
		return fmt.Errorf("a problem with %s", count(failed, "table"))
	case differing > 0:
		return fmt.Errorf("differences in %s", count(differing, "table"))
	}
	return nil
}

// Lines words the result for people. They hold text from the databases as it is, but for line feeds, with which a name could pose as a verdict.
func (r Result) Lines() (lines []string) {
	var tables, rows, failed, busy int64
	var found, repaired Tally
	for _, t := range r.Tables {
		lines = append(lines, t.line(r))
		var shown int64
		for _, row := range t.Rows {
			lines, shown = append(lines, "  "+row.line()), shown+row.Copies
		}
		if more := t.Found.total() - shown; more > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more", more))
		}
		for _, note := range t.Notes {
			lines = append(lines, "  Note: "+note+".")
		}
		if t.Problem != "" {
			failed++
		} else if t.Skipped == "" {
			tables, rows = tables+1, rows+t.SourceRows
		}
		busy += t.Busy
		found.add(t.Found)
		repaired.add(t.Repaired)
	}
	for _, note := range r.Notes {
		lines = append(lines, "Note: "+note+".")
	}
	summary := fmt.Sprintf("Compared %s in %s", count(rows, "row"), count(tables, "table"))
	if left := int64(len(r.Tables)) - tables; left > 0 {
		summary += fmt.Sprintf(" of %d", len(r.Tables))
	}
	switch summary += ": " + count(found.total(), "difference"); {
	case r.DryRun:
		summary += ". This was a dry run, and changed nothing"
	case r.Repair && found.total() > 0:
		summary += fmt.Sprintf(", %d repaired", repaired.total())
	}
	if busy > 0 {
		summary += ". " + count(busy, "row") + " could not be verified"
	}
	if failed > 0 {
		summary += ". " + count(failed, "table") + " FAILED"
	}
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, "\n", `\n`)
	}
	return append(lines, summary+".")
}

func (t Table) line(r Result) string {
	name := t.Target.String()
	if len(t.Sources) != 1 || t.Sources[0] != t.Target {
		name += " (from " + nameOf(t.Sources) + ")"
	}
	var parts []string
	switch {
	case t.Skipped != "":
		parts = append(parts, "not compared, since "+t.Skipped)
	case t.Found.total() > 0:
		parts = append(parts, fmt.Sprintf("%d missing, %d extra, %d different, of %s", t.Found.Missing, t.Found.Extra, t.Found.Different, count(t.SourceRows, "row")))
	case t.Problem == "" && t.Busy > 0:
		parts = append(parts, "no difference found in "+count(t.SourceRows, "row"))
	case t.Problem == "":
		parts = append(parts, "equal, "+count(t.SourceRows, "row"))
	}
	if verbs := "inserted %d, deleted %d, updated %d"; r.Repair && t.Found.total() > 0 {
		if r.DryRun {
			verbs = "would insert %d, delete %d, update %d"
		}
		parts = append(parts, fmt.Sprintf(verbs, t.Repaired.Missing, t.Repaired.Extra, t.Repaired.Different))
	}
	if t.Busy > 0 {
		parts = append(parts, count(t.Busy, "row")+" changed too often to be verified")
	}
	if t.Problem != "" {
		parts = append(parts, "FAILED: "+t.Problem)
	}
	return name + ": " + strings.Join(parts, "; ")
}

func (r Row) name() string {
	parts := make([]string, len(r.Key))
	for i, f := range r.Key {
		if parts[i] = f.Column + " = NULL"; f.Value != nil {
			parts[i] = fmt.Sprintf("%s = %q", f.Column, *f.Value)
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "(no columns)")
}

func (r Row) line() string {
	line := fmt.Sprintf("%-9s %.300s", r.Kind, r.name())
	if r.Copies > 1 {
		line += fmt.Sprintf(" (%d times)", r.Copies)
	}
	if len(r.Columns) > 0 {
		line += ", in " + strings.Join(r.Columns, ", ")
	}
	return line
}

func count(n int64, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
