package binlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sort"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/extract/internal/mysqlddl"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Start is where a registration begins. At most one way is set, and none stands for the present.
type Start struct {
	// Time is that of the first commit that is wanted.
	Time time.Time
	// File is the number that a binlog file's name ends in.
	File, Offset uint64
	// GTIDs are those of all transactions that are not wanted.
	GTIDs string
}

// Registrar records where an Extract starts. It leaves nothing on the source.
type Registrar struct {
	Home    home.Home
	Group   string
	Address string
	Log     hclog.Logger
}

// Register returns the place too.
func (g Registrar) Register(ctx context.Context, params *paramfile.File, start Start) (reg home.Registration, at home.Place, err error) {
	c, err := mysql.Connect(ctx, g.Address)
	if err != nil {
		return reg, at, err
	}
	defer c.Close()
	now, end, err := steadyCatalog(ctx, c)
	if err != nil {
		return reg, at, err
	}
	if err := g.check(ctx, c, selected(mapping.Of(params), now)); err != nil {
		return reg, at, err
	}
	created := c.Now()
	from, err := locate(ctx, c, start, end)
	if err != nil {
		return reg, at, err
	}
	history, first, err := backdate(ctx, c, now, from, end)
	if err != nil {
		return reg, at, err
	}
	reg = home.Registration{
		Plugin: home.Binlog, Server: home.Server{Kind: c.Kind(), System: c.UUID, Database: c.Tenant()}, Serving: c.UUID, ByGTID: from.ByGTID,
		Since: from.id(), Created: cmp.Or(start.Time.UTC(), first, created),
	}
	if err = g.Home.Histories().Save(g.Group, history); err == nil {
		err = g.Home.Registrations().Save(g.Group, reg)
	}
	return reg, history.Place, err
}

func (g Registrar) check(ctx context.Context, c *mysql.Conn, tables []*mysql.Table) error {
	faults := []error{checkLog(ctx, c, tables), checkWhole(ctx, c, tables)}
	for _, f := range slices.Concat(checkSettings(c), checkTables(c, tables)) {
		if f.Warning {
			g.Log.Warn(f.Message)
		} else {
			faults = append(faults, f)
		}
	}
	return errors.Join(faults...)
}

// End follows all that has committed, on a server that continues the registration.
func (g Registrar) End(ctx context.Context) (home.Point, error) {
	reg, err := g.Home.Registrations().Load(g.Group)
	if err != nil {
		return home.Point{}, err
	}
	history, err := loadHistory(g.Home, g.Group)
	if err != nil {
		return home.Point{}, err
	}
	c, _, err := connect(ctx, g.Address, reg, &history.saved.place)
	if err != nil {
		return home.Point{}, err
	}
	defer c.Close()
	end, err := present(ctx, c, history.saved.ByGTID)
	end.Time = cmp.Or(end.Time, c.Now())
	return end, err
}

// steadyCatalog returns the tables at the end of the log. A statement is logged a moment before the
// catalog shows it, so that is read before and a while after. A table that keeps changing is Unknown.
func steadyCatalog(ctx context.Context, c *mysql.Conn) (now *mysql.Catalog, end place, err error) {
	const tries = 3
	settle := 100 * time.Millisecond
	if c.OceanBase { // there it is the log that lags
		settle = conversionLag / 2
	}
	now, err = c.Catalog(ctx)
	for try := 1; err == nil; try++ {
		before := now
		if end, err = settledEnd(ctx, c, settle); err != nil {
			break
		}
		if now, err = c.Catalog(ctx); err != nil {
			break
		}
		changed := slices.DeleteFunc(slices.Concat(before.Tables(), now.Tables()), func(t *mysql.Table) bool { return reflect.DeepEqual(before.Table(t.Name), now.Table(t.Name)) })
		if len(changed) == 0 || try == tries {
			for _, t := range changed {
				now.Put(&mysql.Table{Name: t.Name, Unknown: "it was being altered while the Extract was registered", Foreign: t.Foreign})
			}
			break
		}
	}
	return now, end, err
}

func settledEnd(ctx context.Context, c *mysql.Conn, settle time.Duration) (end place, err error) {
	if c.OceanBase {
		if err := retry.Pause(ctx, settle); err != nil {
			return end, err
		}
	}
	if end, err = logEnd(ctx, c, false); err != nil {
		return end, err
	}
	if end.ByGTID = c.Settings["gtid_mode"] == "ON"; c.OceanBase {
		end.ByGTID = end.count > 0
		return end, nil
	}
	return end, retry.Pause(ctx, settle)
}

// scan hands over the log's items, from the first after a file's description, until take has had enough.
func scan(ctx context.Context, c *mysql.Conn, from mark, take func(*reader, item) (enough bool, err error)) error {
	r, err := openReader(ctx, c, from, firstPatience)
	if err != nil {
		return err
	}
	defer r.dump.close()
	r.Began = 0
	for enough := false; !enough && err == nil; {
		var it item
		if it, err = r.next(ctx, time.Second); err == nil && it.kind != paused && (r.Began != 0 || it.kind != moved) {
			enough, err = take(r, it)
		}
	}
	return err
}

// locate finds a start in the log.
func locate(ctx context.Context, c *mysql.Conn, start Start, end place) (from place, err error) {
	switch {
	case start == Start{}:
		return end, nil
	case start.GTIDs != "" && !end.ByGTID:
		return from, errors.New("the source's gtid_mode is not ON: begin at a time, or at LOGNUM and LOGPOS")
	case start.GTIDs != "":
		if from, err = placeOf(home.Place{ByGTID: true, GTIDs: start.GTIDs, Server: c.UUID}); err == nil && !end.set.Contain(from.set) {
			err = fmt.Errorf("the source has not had all of those transactions: its GTIDs are %s", end.set)
		}
		return from, err
	case start.Time.After(c.Now()):
		return from, fmt.Errorf("%s is yet to come: register without BEGIN, and give that time to ADD EXTRACT", moment.Echo(start.Time))
	}
	if from, err = fileOf(ctx, c, start); err != nil {
		return from, err
	}
	last, head := end, true // nothing but a file's description precedes
	last.ByGTID = false
	err = scan(ctx, c, mark{place: from}, func(r *reader, it item) (bool, error) {
		found := it.kind == idle || !r.txn.open && r.lsn() >= last.lsn()
		if it.kind == begun || it.kind == committed {
			found = found || start.File == 0 && it.kind == begun && !r.txn.time.Before(start.Time) || start.File != 0 && (r.Offset >= start.Offset || r.number > start.File)
			head = head && found
		}
		if found {
			from = r.place.clone()
		}
		return found, nil
	})
	if exact := from.number == start.File && from.Offset == start.Offset; err == nil && start.File != 0 && !exact && (!head || from.number == start.File && from.Offset < start.Offset) {
		err = fmt.Errorf("no transaction starts at LOGPOS %d of that file. The nearest place is %s", start.Offset, from.stored())
	}
	from.ByGTID = end.ByGTID
	return from, err
}

// fileOf returns the beginning of the file that has a start.
func fileOf(ctx context.Context, c *mysql.Conn, start Start) (place, error) {
	rows, err := c.Rows(ctx, "SHOW BINARY LOGS")
	files := make([]place, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		files[i], err = placeOf(home.Place{Server: c.UUID, File: rows[i][0], Offset: firstOffset})
	}
	if err != nil || len(files) == 0 {
		return place{}, cmp.Or(err, errNoLog)
	}
	if start.File != 0 {
		if i := slices.IndexFunc(files, func(p place) bool { return p.number == start.File }); i >= 0 {
			return files[i], nil
		}
		return place{}, fmt.Errorf("the source has no binlog file number %d: it has %s to %s", start.File, files[0].File, files[len(files)-1].File)
	}
	// Each search that fails ends with the first file.
	var began time.Time
	later := sort.Search(len(files), func(i int) bool {
		err = cmp.Or(err, scan(ctx, c, mark{place: files[i]}, func(r *reader, _ item) (bool, error) { began = time.Unix(int64(r.Began), 0); return true, nil }))
		return err != nil || !began.Add(time.Second).Before(start.Time)
	})
	if err == nil && later == 0 && began.After(start.Time) {
		err = fmt.Errorf("the source's binlog goes back only to %s: begin there or later", moment.Echo(began.In(start.Time.Location())))
	}
	return files[max(later-1, 0)], err
}

// backdate makes a history for an earlier place out of the present catalog. It knows nothing of a table that
// has been altered since, until it gets to the present. It also returns when the first transaction there committed, if there is one.
func backdate(ctx context.Context, c *mysql.Conn, now *mysql.Catalog, from, end place) (h home.History, first time.Time, err error) {
	h.Catalog = now.Clone()
	wording := wordingOf(c)
	err = scan(ctx, c, mark{place: from}, func(r *reader, it item) (bool, error) {
		if from.File == "" || from.File == r.File && from.Began == 0 {
			from.File, from.Offset, from.Began = r.File, cmp.Or(from.Offset, r.Offset), r.Began
		}
		if it.kind == begun && first.IsZero() {
			first = r.txn.time
		}
		if it.kind != stated {
			return !r.txn.open && r.lsn() >= end.lsn(), nil
		}
		st, err := statementOf(ctx, c, wording, it.query)
		if err == nil && st.Kind() == mysqlddl.Tables {
			forgetAltered(h.Catalog, now, st, fmt.Errorf("it was altered at %s, after the Extract's start and before REGISTER, so what it was like is not known", r.where()))
		}
		return false, err
	})
	at := end.point()
	for _, t := range now.Tables() {
		if h.Catalog.Table(t.Name) != t {
			h.Adoptions = append(h.Adoptions, home.Adoption{At: at, Table: t})
		}
	}
	h.Place = from.stored()
	return h, first, err
}

func forgetAltered(past, now *mysql.Catalog, st mysqlddl.Statement, why error) {
	blank := now.Clone()
	clear(blank.Databases)
	after, changes, err := st.Apply(blank)
	if err != nil {
		*past = *forgetAll(past, why)
		return
	}
	for database := range after.Databases {
		delete(past.Databases, database)
	}
	var names []trail.Name
	for _, c := range changes {
		for _, t := range []*mysql.Table{c.Before, c.After} {
			if t != nil && !c.Truncated {
				names = append(names, t.Name)
			}
		}
	}
	for _, name := range names {
		if t := past.Table(name); t != nil && t.Unknown == "" {
			past.Put(&mysql.Table{Name: t.Name, Unknown: why.Error(), Foreign: t.Foreign})
		}
	}
}
