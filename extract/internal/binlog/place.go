// Package binlog is the source for MySQL, and for OceanBase's binlog service. A dump has the log's events,
// a reader makes transactions of them, and a stream gives their rows the names and types that its history has.
package binlog

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// place is a home.Place that moves. Its GTIDs are in set.
type place struct {
	home.Place
	number uint64 // of the file
	set    *wire.MysqlGTIDSet
	count  uint64 // of the GTIDs
}

const (
	offsetBits  = 40
	firstOffset = 4
)

func placeOf(stored home.Place) (place, error) {
	p := place{Place: stored}
	set, err := wire.ParseMysqlGTIDSet(strings.Join(strings.Fields(stored.GTIDs), ""))
	if err != nil {
		return p, fmt.Errorf("%q is no set of GTIDs, such as 3e11fa47-71ca-11e1-9e33-c80aa9429562:1-23", stored.GTIDs)
	}
	p.setGTIDs(set.(*wire.MysqlGTIDSet))
	if stored.File != "" {
		p.number, err = fileNumber(stored.File)
	}
	return p, err
}

func (p *place) setGTIDs(set *wire.MysqlGTIDSet) {
	p.set, p.count = set, 0
	for _, tags := range *set {
		for _, intervals := range tags {
			for _, interval := range intervals {
				p.count += uint64(interval.Stop - interval.Start)
			}
		}
	}
}

func fileNumber(name string) (uint64, error) {
	n, err := strconv.ParseUint(name[strings.LastIndexByte(name, '.')+1:], 10, 63-offsetBits)
	if err != nil {
		return 0, fmt.Errorf("the binlog file %q does not end in a number below %d", name, 1<<(63-offsetBits))
	}
	return n, nil
}

// lsn is that of the transaction that ends here. By GTID it comes from how many there have been, which all servers of a group agree on.
func (p *place) lsn() uint64 {
	if p.ByGTID {
		return 2*p.count + 1
	}
	return p.number<<offsetBits | (p.Offset - 1)
}

func (p *place) id() trail.CommitID { return trail.CommitID{Epoch: 1, LSN: p.lsn()} }

// point follows all up to here.
func (p *place) point() home.Point { return home.Point{LSN: p.lsn() + 1} }

func (p *place) clone() place {
	c := *p
	c.set = p.set.Clone().(*wire.MysqlGTIDSet)
	return c
}

func (p *place) stored() home.Place {
	stored := p.Place
	if stored.GTIDs = ""; p.ByGTID {
		stored.GTIDs = p.set.String()
	}
	return stored
}

var errNoLog = errors.New("the server writes no binlog: start it with log_bin, or on OceanBase create the tenant's binlog instance and connect through ODP")

// logStatus has the file and offset that the server will write next, the databases that it logs, those that it does not, and its GTIDs.
func logStatus(ctx context.Context, c *mysql.Conn) (status [5]string, err error) {
	sql := "SHOW MASTER STATUS"
	if !c.OceanBase && c.AtLeast(8, 2) {
		sql = "SHOW BINARY LOG STATUS"
	}
	rows, err := c.Rows(ctx, sql)
	if err != nil {
		return status, lacking(c, err, "REPLICATION CLIENT")
	}
	if len(rows) == 0 || rows[0][0] == "" {
		return status, errNoLog
	}
	copy(status[:], rows[0])
	return status, nil
}

func logEnd(ctx context.Context, c *mysql.Conn, byGTID bool) (place, error) {
	status, err := logStatus(ctx, c)
	if err != nil {
		return place{}, err
	}
	offset, err := strconv.ParseUint(status[1], 10, offsetBits)
	if err != nil {
		return place{}, fmt.Errorf("the server gives %q as the end of its binlog", status[1])
	}
	return placeOf(home.Place{ByGTID: byGTID, Server: c.UUID, File: status[0], Offset: offset, GTIDs: status[4]})
}

// present follows all that has committed. OceanBase's binlog lags behind its commits, so only their time can say that.
func present(ctx context.Context, c *mysql.Conn, byGTID bool) (home.Point, error) {
	if c.OceanBase {
		_, point, err := timestamp(ctx, c)
		return point, err
	}
	end, err := logEnd(ctx, c, byGTID)
	if err != nil {
		return home.Point{}, err
	}
	return end.point(), nil
}
