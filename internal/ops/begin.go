package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/paramfile"
)

// AddExtract creates an Extract. With a zero begin it starts at its slot.
func AddExtract(ctx context.Context, h home.Home, group string, begin home.Point) error {
	record := home.Extract{Begin: begin}
	if err := checkBegin(h, group, record); err != nil {
		return err
	}
	return add(ctx, h, h.Extracts(), group, record)
}

// MoveExtract makes a stopped Extract skip all that committed before begin.
func MoveExtract(ctx context.Context, h home.Home, group string, begin home.Point) error {
	return locked(ctx, h, group, func() error {
		record, err := h.Extracts().Load(group)
		if err != nil {
			return err
		}
		record.Begin = begin
		if err := checkBegin(h, group, record); err != nil {
			return err
		}
		return h.Extracts().Save(group, record)
	})
}

// checkBegin leaves a group that is not registered yet to its first run.
func checkBegin(h home.Home, group string, record home.Extract) error {
	if !h.Registrations().Has(group) {
		return nil
	}
	reg, err := h.Registrations().Load(group)
	if err != nil {
		return err
	}
	return record.CheckBegin(reg)
}

// CheckEpoch refuses a position that is not of the group's present source.
func CheckEpoch(h home.Home, group string, epoch uint32) error {
	reg, err := h.Registrations().Load(group)
	if err == nil && epoch != reg.Since.Epoch {
		return fmt.Errorf("that position is in epoch %d, and the source of %s is in epoch %d: give a position of the present source", epoch, group, reg.Since.Epoch)
	}
	return err
}

// SourceEnd returns the point that follows all that has committed on a group's
// source. That is the SOURCEDB of its file or, if it has none yet, login's.
func SourceEnd(ctx context.Context, opts extract.Options, login func() (paramfile.Database, error)) (end home.Point, err error) {
	params, err := home.Home(opts.Home).Params(paramfile.Extract, opts.Group)
	var database paramfile.Database
	switch {
	case err == nil && params.Database.Address != "":
		database, err = params.Database, home.Heed(params, hclog.NewNullLogger())
	case err == nil || errors.Is(err, fs.ErrNotExist):
		database, err = login()
	}
	if err == nil {
		end.LSN, end.Time, err = extract.End(ctx, opts, database)
	}
	return end, err
}
