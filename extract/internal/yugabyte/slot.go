package yugabyte

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

const (
	// largeRow is the most that YugabyteDB recommends.
	largeRow = 32 << 20
	// largeWrite is the most that the releases of losesAfterLargeWrite stream safely.
	largeWrite = 4 << 20

	// A slot is idle after quiet. It shows that within about a minute, and so well within proofWithin.
	quiet, proofWithin = 3 * time.Second, 5 * time.Minute
)

// slot is a logical.Slot.
type slot struct {
	*engine
	request source.Request
	plugin  string
	opened  time.Time

	reviewed bool
	// dropped are the tables that the slot reads and that no longer exist.
	dropped []trail.Name
	warned  map[string]bool
	// Passed was last asked about reached, and first at idleSince.
	reached   home.Point
	idleSince time.Time
	nextLook  time.Time
}

// Start does not trust keepalives: one can bear the position of a transaction
// that is yet to be sent, which acknowledging would lose.
func (s *slot) Start() logical.Start {
	return logical.Start{Plugin: s.plugin, Position: s.request.Position}
}

// Acknowledgement is only ever the position of a commit that was received. An
// idle slot advances by itself.
func (s *slot) Acknowledgement(position trail.CommitID) pglogrepl.LSN {
	if position == s.request.Registration.Since {
		return 0
	}
	return pglogrepl.LSN(position.LSN)
}

// Catalog has nothing to wait for: a transaction is visible before it is sent,
// and a slot's keys and identities do not change.
func (s *slot) Catalog(context.Context, uint32) (logical.CatalogState, error) {
	return logical.CatalogState{}, nil
}

func (s *slot) Identity(table catalog.Relation) trail.Identity {
	if frozen, known := s.request.Registration.Stream.Tables[table.OID]; known {
		return frozen.Identity
	}
	return table.Identity
}

// Amend drops an update's old row if that lacks the key. It then stands for an
// image that the server does not have, and its NULLs are not values. The new
// row has the key, which an update never changes here.
func (s *slot) Amend(rec *trail.Record) {
	if rec.Op == trail.OpUpdate && len(rec.Old) > 0 {
		for i, c := range rec.Table.Columns {
			if c.Key && rec.Old[i].Kind != trail.Text {
				rec.Old = nil
				break
			}
		}
	}
	size := 0
	for _, v := range rec.New {
		size += len(v.Text)
	}
	if size > largeWrite && losesAfterLargeWrite(s.release) {
		s.warnOnce("a row takes more than 4 MB, and changes around such rows can be missing on this release: compare the target with the source", rec.Table.Name)
	}
	if size > largeRow {
		s.warnOnce("a row takes more than 32 MB. From about 200 MB, YugabyteDB can leave its whole transaction out of the stream: keep such values elsewhere", rec.Table.Name)
	}
}

func (s *slot) warnOnce(message string, table trail.Name) {
	if key := message + table.String(); !s.warned[key] {
		s.warned[key] = true
		s.Log.Warn(message, "table", table)
	}
}

// Passed needs proof: a later commit or, on an idle slot, a later restart time.
func (s *slot) Passed(ctx context.Context, end, reached home.Point) (passed bool, err error) {
	now := time.Now()
	if reached != s.reached {
		s.reached, s.idleSince = reached, now
	}
	if passed = reached.Passed(end); passed || now.Before(s.nextLook) {
		return passed, nil
	}
	s.nextLook = now.Add(500 * time.Millisecond)
	switch idle := now.Sub(s.idleSince); {
	case idle < quiet:
	case !reached.Time.IsZero() && (s.request.Begin.LSN == 0 || s.request.Begin.IsAt(s.request.Position)):
		// The restart time may stand still on a connection that has acknowledged a commit.
		return false, source.ErrReconnect
	case idle > proofWithin:
		return false, errors.New("the source has sent nothing for five minutes, and has not shown that nothing is left: commit a change to a captured table, and run again")
	case !s.warned["waiting"]:
		s.warned["waiting"] = true
		s.Log.Info("going on until the source shows that nothing earlier is left: with its next change or, if it is idle, within about a minute")
	}
	// A hybrid time is Unix microseconds, then 12 bits of a counter.
	err = s.SQL.QueryRow(ctx, `SELECT yb_restart_commit_ht >> 12 > $2 FROM pg_replication_slots WHERE slot_name = $1`,
		s.request.Registration.Slot, end.Time.UnixMicro()).Scan(&passed)
	return passed, err
}

// Backlog is zero: the server has no function that peeks.
func (s *slot) Backlog(context.Context) (logical.Backlog, error) { return logical.Backlog{}, nil }
