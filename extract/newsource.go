package extract

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Handover is where a trail passes from one source to the next.
type Handover struct {
	Slot string
	// Carried is set if the slot was there already, as pg_upgrade leaves one that was read to its end.
	Carried bool
	// Last is the trail's last transaction, or zero if it has none.
	Last trail.Commit
	// Since is where the new epoch starts.
	Since trail.CommitID
}

// NewSource makes a stopped Extract go on, in the same trail, from the server
// that its SOURCEDB now names: an upgraded copy of its source, or a standby that
// was promoted without the slot. The Extract must have read the old source to
// its end, and nothing may have written to the new one.
func NewSource(ctx context.Context, opts Options) (h Handover, err error) {
	c, unlock, err := claim(ctx, opts)
	if err != nil {
		return h, err
	}
	defer unlock()
	if c.params, err = c.home.Params(paramfile.Extract, c.group); err == nil {
		err = home.Adopt(c.params, c.log)
	}
	if err == nil {
		err = c.configure()
	}
	if err != nil {
		return h, err
	}
	if c.registration.ReadsBinlog() {
		return h, errors.New("a binlog needs no NEWSOURCE: with GTIDs, name the new server in SOURCEDB and start the Extract; without them, register it again and load its tables")
	}
	if err := c.openTrails(c.filesOf); err != nil { // only to find their end
		return h, err
	}
	r := logical.Registrar{Engines: engines, Address: c.params.Database.Address, Group: c.group, Records: c.home.Registrations(), Log: c.log}
	reg, carried, err := r.NewSource(ctx, c.registration, logical.TrailEnd{Commit: c.lastCommit().ID, Timeline: c.saved.Timeline}, c.params)
	if err != nil {
		return h, err
	}
	// The registration alone starts the epoch, so it is saved last.
	if c.saved.Begin.LSN != 0 || c.saved.Begin.Time.Before(reg.Created) {
		c.saved.Begin = home.Point{}
	}
	c.saved.Run.Failure = ""
	if err = c.save(); err == nil {
		err = c.home.Registrations().Save(c.group, reg)
	}
	if err != nil {
		return h, fmt.Errorf("slot %s exists on the new source, but the home does not say so; run the command again: %w", reg.Slot, err)
	}
	return Handover{Slot: reg.Slot, Carried: carried, Last: slices.MaxFunc(c.trails.lasts(), byID), Since: reg.Since}, nil
}
