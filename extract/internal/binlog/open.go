package binlog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Kind implements source.Kind.
type Kind struct{}

// Open implements source.Kind.
func (Kind) Open(ctx context.Context, req source.Request) (source.Stream, error) {
	history, err := loadHistory(req.Home, req.Group)
	if err != nil {
		return nil, err
	}
	if history.saved.lsn() > req.Position.LSN && !req.Checkpointed.IsZero() {
		return nil, fmt.Errorf("the schema history is at %s, past the Extract's checkpoint: restore all of dirchk from one backup, or register the Extract again and load its tables", history.saved.stored())
	}
	s := newStream(req, history)
	var end place
	if s.conn, end, err = connect(ctx, req.Params.Database.Address, *req.Registration, &history.saved.place); err != nil {
		return nil, err
	}
	if s.log, err = openReader(ctx, s.conn, history.saved, firstPatience<<min(req.Stalls, 5)); err != nil {
		s.conn.Close()
		return nil, err
	}
	if err := s.start(ctx, end); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func newStream(req source.Request, history *keeper) *stream {
	return &stream{
		request: req, history: history, selection: mapping.Of(req.Params), touched: map[trail.Name]bool{}, spoiled: map[trail.Name]bool{},
		tables: tables{byID: map[uint64]*bound{}, layouts: map[*mysql.Table]*trail.Table{}},
	}
}

// connect finds an endpoint that can continue from a place, and returns where its log ends.
func connect(ctx context.Context, address string, reg home.Registration, from *place) (c *mysql.Conn, end place, err error) {
	a, err := mysql.ParseAddress(address)
	if err != nil {
		return nil, end, err
	}
	c, err = a.Connect(ctx, func(c *mysql.Conn) (err error) {
		if end, err = logEnd(ctx, c, from.ByGTID); err != nil {
			return err
		}
		return checkContinues(c, reg, from, &end)
	})
	return c, end, err
}

func checkContinues(c *mysql.Conn, reg home.Registration, from, end *place) error {
	same := c.UUID == from.Server || c.OceanBase && from.ByGTID && from.count > 0 // a proxy may answer for it
	switch {
	case c.Kind() != reg.Kind || c.Tenant() != reg.Database:
		return fmt.Errorf("the Extract was registered with %s, and this is another: correct SOURCEDB", reg.Server)
	case !same && (!from.ByGTID || from.count == 0):
		return fmt.Errorf("the Extract has read server %s, and this is %s: correct SOURCEDB. Only with GTIDs can another server take over", from.Server, c.UUID)
	case !same && !end.set.Contain(from.set):
		return fmt.Errorf("%w: it lacks some of the transactions that the Extract has read (%s): it is a replica that is behind, or of another group", session.ErrInterrupted, from.set)
	case from.ByGTID && !end.set.Contain(from.set), !from.ByGTID && end.lsn() < from.lsn():
		return fmt.Errorf("its binlog ends at %s, and the Extract has read up to %s: the log has been reset, or has lost its end in a crash. Register the Extract again, and load its tables", end.stored(), from.stored())
	case !same && !logsUpdates(c):
		return errUnlogged
	}
	return nil
}

func (s *stream) start(ctx context.Context, end place) error {
	req, c := s.request, s.conn
	if end.lsn() < req.Position.LSN {
		if c.UUID != req.Registration.Serving {
			return fmt.Errorf("%w: %s has fewer transactions than the Extract has read", session.ErrInterrupted, c.Endpoint)
		}
		return fmt.Errorf("the source's binlog ends at %s, before the Extract's checkpoint: it has been reset, or has lost its end in a crash. Register the Extract again, and load its tables", end.stored())
	}
	s.values, s.wording = c.Values(), wordingOf(c)
	s.values.Changed = warnOfRule(req.Log)
	s.seeking = !req.Begin.IsZero() && !req.Begin.IsAt(s.Position())
	s.opening, s.heard, s.reached = end.lsn(), c.Now(), cmp.Or(req.Heard, req.Registration.Created)
	if s.Position().LSN == end.lsn() && !c.OceanBase {
		s.reached = s.heard
	}
	if s.log.lsn() >= req.Position.LSN {
		if err := s.serve(); err != nil {
			return err
		}
	}
	if req.First {
		if err := s.review(ctx); err != nil {
			return err
		}
	}
	return s.adopt(ctx, s.doubtful()...)
}

// review makes the checks of a process's start.
func (s *stream) review(ctx context.Context) error {
	req, reg := s.request, s.request.Registration
	now, err := s.conn.Catalog(ctx)
	if err = cmp.Or(err, checkTenant(s.conn, req.Params)); err != nil {
		return err
	}
	tables := slices.Concat(now.Tables(), s.log.catalog.Tables())
	for _, rule := range s.selection.Rules {
		if err := checkName(rule, tables, *reg); err != nil {
			return err
		}
	}
	// What is in the log already can be captured, whatever the settings are now.
	for _, f := range slices.Concat(vanished(s.selection, now.Tables(), *reg), checkSettings(s.conn), checkTables(s.conn, selected(s.selection, now))) {
		req.Log.Warn(f.Message)
	}
	followed := reg.FollowsSchema
	reg.FollowsSchema = req.Params.DDL.Mapped
	if !reg.NoteNames(s.selection.Rules) && followed == reg.FollowsSchema {
		return nil
	}
	return req.Remember()
}

// doubtful are the tables that the history may be wrong about. A reload is how users say that of one.
func (s *stream) doubtful() (names []trail.Name) {
	for _, t := range selected(s.selection, s.log.catalog) {
		if t.Unknown != "" {
			names = append(names, t.Name)
		}
	}
	for _, p := range s.request.Loading {
		if t := s.log.catalog.Table(p.Name); t == nil || p.Replaces && t.Unknown == "" {
			names = append(names, p.Name)
		}
	}
	return names
}
