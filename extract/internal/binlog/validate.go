package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Validate implements source.Kind.
func (Kind) Validate(ctx context.Context, params *paramfile.File, reg home.Registration) (all []finding.Finding, layouts []*trail.Table, err error) {
	c, err := mysql.Connect(ctx, params.Database.Address)
	if err != nil {
		return nil, nil, err
	}
	defer c.Close()
	now, err := c.Catalog(ctx)
	if err != nil {
		return nil, nil, err
	}
	selection := mapping.Of(params)
	every, tables := now.Tables(), selected(selection, now)
	if all = finding.In(checkTenant(c, params)); !params.Running.Load.Only {
		all = slices.Concat(all, checkSettings(c), finding.In(checkLog(ctx, c, tables)))
	}
	for _, rule := range selection.Rules {
		if rule.Options.Reading.Query == "" {
			all = append(all, finding.In(checkName(rule, every, reg))...)
		}
	}
	for _, t := range tables {
		layouts = append(layouts, c.Layout(t))
	}
	if params.Running.Load.Snapshot {
		all = append(all, finding.In(checkLoadable(ctx, c, tables))...)
	}
	return slices.Concat(all, vanished(selection, every, reg), finding.In(checkWhole(ctx, c, tables)), checkTables(c, tables)), layouts, nil
}

func checkWhole(ctx context.Context, c *mysql.Conn, tables []*mysql.Table) error {
	faults := make([]error, len(tables))
	for i, t := range tables {
		faults[i] = c.CheckWhole(ctx, t.Name)
	}
	return errors.Join(faults...)
}

func lacksPrivilege(err error) bool {
	return mysql.IsDenied(err) || mysql.Code(err) == wire.ER_SPECIFIC_ACCESS_DENIED_ERROR
}

// lacking says what to grant, if that is what an error is about.
func lacking(c *mysql.Conn, err error, privilege string) error {
	if !lacksPrivilege(err) {
		return err
	}
	sql := fmt.Sprintf("GRANT %s ON *.* TO %s", privilege, mysql.Literal(strings.Split(c.User, "@")[0]))
	return finding.New(sql, "the source's user lacks a privilege: run %s", sql)
}

func logsUpdates(c *mysql.Conn) bool {
	return c.Settings["log_slave_updates"] != "OFF" && c.Settings["log_replica_updates"] != "OFF"
}

var errUnlogged = errors.New("it does not log what it replicates from another server: start it with log_replica_updates")

func checkSettings(c *mysql.Conn) (all []finding.Finding) {
	for _, needed := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""}} {
		if value, has := c.Settings[needed[0]]; has && !strings.EqualFold(value, needed[1]) {
			sql := fmt.Sprintf("SET GLOBAL %s = '%s'", needed[0], needed[1])
			all = append(all, finding.New(sql, "the source's %s is %s, so its binlog lacks whole rows: run %s, put that in its configuration, and have its clients connect again", needed[0], value, sql))
		}
	}
	if c.OceanBase {
		return all
	}
	if value := c.Settings["sync_binlog"]; value != "1" {
		all = append(all, finding.Warn("SET GLOBAL sync_binlog = 1", "the source's sync_binlog is %s: after a power cut, the trail may have transactions that the source has lost", value))
	}
	const day = 24 * 60 * 60
	if kept, _ := strconv.Atoi(c.Settings["binlog_expire_logs_seconds"]); 0 < kept && kept < day {
		all = append(all, finding.Warn("SET GLOBAL binlog_expire_logs_seconds = 604800", "the source keeps its binlog for %d seconds, whether or not it has been read: an Extract that is stopped for longer must load its tables again", kept))
	}
	return all
}

// checkLog makes sure that the log has the selected tables' changes, and may be read.
func checkLog(ctx context.Context, c *mysql.Conn, tables []*mysql.Table) error {
	status, err := logStatus(ctx, c)
	if err != nil {
		return err
	}
	only, ignored := status[2], status[3]
	for _, t := range tables {
		if only != "" && !slices.Contains(strings.Split(only, ","), t.Name.Schema) || slices.Contains(strings.Split(ignored, ","), t.Name.Schema) {
			return fmt.Errorf("the source's binlog-do-db or binlog-ignore-db keeps the changes to %s out of its binlog: start it without that, or leave the table out with TABLEEXCLUDE", t.Name)
		}
	}
	if !logsUpdates(c) {
		if rows, _ := c.Rows(ctx, "SHOW "+replicaWord(c)+" STATUS"); len(rows) > 0 { // it needs the same privilege
			return fmt.Errorf("the source is a replica, and %w", errUnlogged)
		}
	}
	head, err := placeOf(home.Place{File: status[0], Offset: firstOffset})
	if err != nil {
		return err
	}
	return scan(ctx, c, mark{place: head}, func(*reader, item) (bool, error) { return true, nil })
}

func replicaWord(c *mysql.Conn) string {
	if c.AtLeast(8, 0, 22) {
		return "REPLICA"
	}
	return "SLAVE"
}

func checkTables(c *mysql.Conn, tables []*mysql.Table) (all []finding.Finding) {
	for _, t := range tables {
		if t.Unknown != "" {
			all = append(all, finding.New("", "%s cannot be captured: %s. Leave it out with TABLEEXCLUDE", t.Name, t.Unknown))
		}
		if i := slices.IndexFunc(t.Foreign, mysql.ForeignKey.Acts); i >= 0 && c.Cascades == mysql.Abend {
			all = append(all, finding.Warn("", "MySQL does not log what the foreign key %s does to %s, so the Extract stops when that may have happened. %s", t.Foreign[i].Name, t.Name, cascadeAdvice))
		}
		for _, column := range t.Columns {
			if slices.ContainsFunc(column.Labels, func(label string) bool { return strings.Contains(label, "?") }) {
				all = append(all, finding.Warn("", "a label of %s.%s has a question mark, which is also how MySQL's catalog shows a character that it cannot: if it stands for one, make the column a VARCHAR", t.Name, column.Name))
			}
		}
		if name := t.TooLong(); name != "" {
			all = append(all, finding.Warn("", "in %s, the name %s is longer than PostgreSQL's %d bytes: map it to another with TARGET or COLMAP", t.Name, name, mysql.LongestName))
		}
	}
	return all
}

func warnOfRule(log hclog.Logger) func(table trail.Name, column, how string) {
	return func(table trail.Name, column, how string) {
		log.Warn("as the source's address asks, "+how, "table", table, "column", column)
	}
}
