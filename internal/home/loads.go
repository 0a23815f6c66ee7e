package home

import (
	"context"
	"fmt"

	"github.com/trailgate/trailgate/trail"
)

// Loads are the tables that an Extract has yet to load. Their changes reach the trail only with the load's end.
type Loads struct {
	// Ordered is set once the initial load's tables have been listed.
	Ordered bool `json:"ordered,omitempty"`
	// Listed is when that was. Until the stream has got there, it may have
	// tables that are gone by then, so it passes on the changes of none.
	Listed Point     `json:"listed,omitzero"`
	Tables []Pending `json:"tables,omitempty"`
}

// Pending is a table that is to be loaded.
type Pending struct {
	// OID is zero for a query.
	OID  uint32     `json:"oid"`
	Name trail.Name `json:"name"`
	// Replaces is set if the trail may have rows of it.
	Replaces bool `json:"replaces,omitempty"`
	// Ancestors and Bound are those of a partition that Replaces.
	Ancestors []trail.Name `json:"ancestors,omitempty"`
	Bound     string       `json:"bound,omitempty"`
}

// UpcomingLoads are the Loads from a transaction on that changes them. They are on record before
// the trail has it: after a crash, the source sends nothing that the trail has.
type UpcomingLoads struct {
	From trail.CommitID `json:"from"`
	Loads
}

// Reloads returns the tables that RELOAD TABLE has named, and that their Extract has not taken up yet.
func (h Home) Reloads() Records[[]Pending] {
	return Records[[]Pending]{h, ".rld", func(group string) string { return fmt.Sprintf("no table of %s is to be reloaded", group) }}
}

// AskReload adds to those.
func (h Home) AskReload(ctx context.Context, group string, tables []Pending) error {
	return h.Exclusively(ctx, func() error {
		if h.Reloads().Has(group) {
			earlier, err := h.Reloads().Load(group)
			if tables = append(earlier, tables...); err != nil {
				return err
			}
		}
		return h.Reloads().Save(group, tables)
	})
}

// TakeReloads forgets them, once take has put them on record.
func (h Home) TakeReloads(ctx context.Context, group string, take func([]Pending) error) error {
	return h.Exclusively(ctx, func() error {
		tables, err := h.Reloads().Load(group)
		if err == nil {
			err = take(tables)
		}
		if err != nil {
			return err
		}
		return h.Reloads().Delete(group)
	})
}
