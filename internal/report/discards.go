// Package report records what a group did not pass on, and counts what it did.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/terminal"
	"github.com/trailgate/trailgate/trail"
)

const defaultMaxBytes = 50 << 20

// Discards is a discard file. It is made with its first entry.
type Discards struct {
	options rule.Discards
	log     hclog.Logger
	file    *os.File
	size    int64
	dirty   bool
}

// DiscardPath returns where a group's discard file is.
func DiscardPath(h home.Home, group string, options rule.Discards) string {
	return h.Path(cmp.Or(options.Path, filepath.Join("dirrpt", group+".dsc")))
}

// OpenDiscards empties the group's file, if the parameters say PURGE.
func OpenDiscards(h home.Home, group string, options rule.Discards, log hclog.Logger) (*Discards, error) {
	options.Path = DiscardPath(h, group, options)
	options.MaxBytes = cmp.Or(options.MaxBytes, defaultMaxBytes)
	if options.Purge {
		if err := os.Truncate(options.Path, 0); err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	return &Discards{options: options, log: log}, nil
}

// String says where entries go.
func (d *Discards) String() string {
	if d.options.Off {
		return "the log, without their values"
	}
	return d.options.Path
}

// Entry is a discarded change.
type Entry struct {
	Table *trail.Table
	Row   mapping.Row
	Cause string
}

// Write adds an entry, which is durable after Sync. The cause may quote values
// from a trail, so the file is safe to show on a terminal.
func (d *Discards) Write(e Entry) error {
	subject := mapping.Describe(e.Table, e.Row.Op, e.Row.Old, e.Row.New)
	if d.options.Off {
		d.log.Warn("discarded", "change", subject, "cause", e.Cause)
		return nil
	}
	text := fmt.Appendf(nil, "%s discarded %s\n", time.Now().UTC().Format(time.RFC3339), subject)
	if c, at := e.Row.Commit, e.Row.Position; c != nil {
		text = fmt.Appendf(text, "  transaction: %s, committed %s\n  trail: file %d, offset %d\n", c.ID, c.Time.Format(time.RFC3339Nano), at.Seq, at.Offset)
	}
	text = fmt.Appendf(text, "  cause: %s\n", strings.ReplaceAll(e.Cause, "\n", " "))
	text = appendRow(appendRow(text, "before", e.Table, e.Row.Old), "after", e.Table, e.Row.New)
	return d.append(terminal.Text(string(text)) + "\n")
}

func appendRow(text []byte, image string, table *trail.Table, row []trail.Value) []byte {
	for i, v := range row {
		switch v.Kind {
		case trail.Null:
			text = fmt.Appendf(text, "  %s %q = NULL\n", image, table.Columns[i].Name)
		case trail.Text:
			text = fmt.Appendf(text, "  %s %q = %q\n", image, table.Columns[i].Name, v.Text)
		}
	}
	return text
}

func (d *Discards) append(text string) error {
	if d.file == nil {
		if err := d.open(); err != nil {
			return fmt.Errorf("the discard file: %w", err)
		}
	}
	if d.size+int64(len(text)) > d.options.MaxBytes {
		return fmt.Errorf("the discard file %s is full, at %d bytes: move it away, or raise MEGABYTES in DISCARDFILE, and start again", d.options.Path, d.options.MaxBytes)
	}
	n, err := d.file.WriteString(text)
	d.size, d.dirty = d.size+int64(n), true
	return err
}

func (d *Discards) open() (err error) {
	if d.file, err = home.Append(d.options.Path); err != nil {
		return err
	}
	info, err := d.file.Stat()
	if err == nil {
		d.size = info.Size()
		d.log.Warn("discarding changes", "file", d.options.Path)
	}
	return err
}

// Sync must precede the checkpoint that passes an entry's change.
func (d *Discards) Sync() error {
	if !d.dirty {
		return nil
	}
	d.dirty = false
	return d.file.Sync()
}

// Close releases the file.
func (d *Discards) Close() {
	if d.file != nil {
		_ = d.file.Close() // what counts has been synced
	}
}
