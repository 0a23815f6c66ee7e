package logdump

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/trailgate/trailgate/internal/terminal"
	"github.com/trailgate/trailgate/trail"
)

// printer keeps its first write error for Flush.
type printer struct {
	*bufio.Writer
	files trail.Files
	json  bool
	// These change the text only.
	noHeader, noCommit, noValues, noTokens, types bool
	// maxLength is in characters, or 0 for no limit.
	maxLength int
}

// escaped leaves no character that a terminal would act on, or that would start a line.
func escaped(text string) string {
	var b strings.Builder
	for _, r := range text {
		if quoted := strconv.QuoteRuneToGraphic(r); strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return b.String()
}

func (p *printer) line(format string, args ...any) {
	fmt.Fprintf(p, "%s\n", escaped(fmt.Sprintf(format, args...)))
}

// object is a change as --json prints it. A column that the source did not send is left out.
type object struct {
	Op     string             `json:"op"`
	Table  *trail.Name        `json:"table,omitempty"`
	Tables []trail.Name       `json:"tables,omitempty"`
	Before map[string]*string `json:"before,omitempty"`
	After  map[string]*string `json:"after,omitempty"`
	Tokens map[string]*string `json:"tokens,omitempty"`
	*trail.Directive
	// Committed is false, and the next three are missing, under --uncommitted only.
	Committed bool           `json:"committed"`
	Position  trail.CommitID `json:"position,omitzero"`
	Time      time.Time      `json:"time,omitzero"`
	XID       uint64         `json:"xid,omitempty"`
	Seq       uint32         `json:"seqno"`
	Offset    int64          `json:"rba"`
}

func (p *printer) change(c change) error {
	if !p.json {
		p.text(c)
		_, err := p.Write(nil)
		return err
	}
	o := object{Op: c.Op.String(), Directive: c.Directive, Committed: c.commit != nil, Seq: c.Position.Seq, Offset: c.Position.Offset}
	if c.commit != nil {
		o.Position, o.Time, o.XID = c.commit.ID, c.commit.Time.UTC(), c.commit.XID
	}
	if c.Op == trail.OpTruncate {
		for _, table := range c.Truncate.Tables {
			o.Tables = append(o.Tables, table.Name)
		}
		return terminal.JSON(p, o)
	}
	column := func(i int) string { return c.Table.Columns[i].Name }
	o.Table, o.Before, o.After = &c.Table.Name, byName(c.Old, column), byName(c.New, column)
	o.Tokens = byName(c.Tokens, func(i int) string { return c.Table.Tokens[i].Name })
	return terminal.JSON(p, o)
}

func byName(row []trail.Value, name func(int) string) map[string]*string {
	values := map[string]*string{}
	for i, v := range row {
		switch v.Kind {
		case trail.Null:
			values[name(i)] = nil
		case trail.Text:
			values[name(i)] = new(string(v.Text))
		}
	}
	return values
}

func (p *printer) text(c change) {
	var names []string
	for _, table := range c.tables() {
		names = append(names, table.Name.String())
	}
	heading := c.Op.String() + " " + strings.Join(names, ", ")
	switch {
	case c.commit == nil:
		heading += "  NOT COMMITTED"
	case !p.noCommit:
		heading += fmt.Sprintf("  commit %s  xid %d  %s", c.commit.ID, c.commit.XID, c.commit.Time.Local().Format("2006-01-02 15:04:05.000000-07:00"))
	}
	if !p.noHeader {
		heading += fmt.Sprintf("  %s RBA %d", filepath.Base(p.files.Path(c.Position.Seq)), c.Position.Offset)
	}
	if p.line("%s", heading); c.Table == nil {
		return
	}
	if c.Directive != nil && !p.noValues {
		p.directive(c.Op, c.Directive)
	}
	for i, column := range c.Table.Columns {
		if value := p.transition(c, i); value != "" && !p.noValues {
			p.line("    %s = %s", p.label(column), value)
		}
	}
	for i, token := range c.Table.Tokens {
		if !p.noTokens {
			p.line("    token %s = %s", token.Name, cmp.Or(p.value(c.Tokens, i), "the commit's "+token.Commit))
		}
	}
}

func (p *printer) label(c trail.Column) string {
	switch {
	case !p.types:
		return c.Name
	case c.Key:
		return c.Name + " (" + c.Type + ", key)"
	}
	return c.Name + " (" + c.Type + ")"
}

// transition is empty for a column that the source did not send.
func (p *printer) transition(c change, i int) string {
	before, after := p.value(c.Old, i), p.value(c.New, i)
	if before != "" && after != "" && (c.Old[i].Kind != c.New[i].Kind || !bytes.Equal(c.Old[i].Text, c.New[i].Text)) {
		return before + " -> " + after
	}
	return cmp.Or(after, before)
}

func (p *printer) value(row []trail.Value, i int) string {
	switch {
	case len(row) == 0 || row[i].Kind == trail.Absent:
		return ""
	case row[i].Kind == trail.Null:
		return "NULL"
	case p.maxLength > 0 && utf8.RuneCount(row[i].Text) > p.maxLength:
		return fmt.Sprintf("%.*q... (%d bytes)", p.maxLength, row[i].Text, len(row[i].Text))
	}
	return strconv.QuoteToGraphic(string(row[i].Text))
}
