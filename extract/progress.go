package extract

import (
	"cmp"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/control"
)

// status is nil if no table is pending.
func (l *loader) status() *control.Load {
	if l.pending.none() {
		return nil
	}
	s, r := &control.Load{TablesLeft: len(l.pending.tables)}, l.round
	if r == nil || r.all == 0 {
		return s
	}
	read := float64(r.bytes)
	s.Rows = r.rows
	for _, t := range r.tables {
		if p := t.progress; t.size > 0 {
			s.Tables, s.Rows, read = append(s.Tables, p), s.Rows+p.Rows, read+float64(t.size)*t.fraction()
		}
	}
	slices.SortFunc(s.Tables, func(a, b control.TableLoad) int { return cmp.Compare(a.Table.String(), b.Table.String()) })
	if s.Fraction = read / float64(r.all); s.Fraction > 0 {
		s.SecondsLeft = time.Since(r.begun).Seconds() * (1 - s.Fraction) / s.Fraction
	}
	return s
}

// fraction also goes by bytes, since the count of a table that was never analysed is a poor guess.
func (l *loading) fraction() float64 {
	return min(max(float64(l.progress.Rows)/float64(l.progress.Estimate+1), float64(l.read)/float64(l.size)), 0.99)
}
