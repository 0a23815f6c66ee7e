package mysql

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/trailgate/trailgate/trail"
)

// Server is what a session learns when it starts.
type Server struct {
	// Version is as the server words it, and release is that of MySQL or of OceanBase.
	Version string
	release []int
	UUID    string
	// Settings are its global variables, as far as capture depends on them.
	Settings map[string]string
	// ahead is how far its clock is before ours.
	ahead time.Duration
}

// The kinds of server, as a trail's header names them.
const (
	KindMySQL     = "mysql"
	KindOceanBase = "oceanbase"
)

// Kind is one of those.
func (a Address) Kind() string {
	if a.OceanBase {
		return KindOceanBase
	}
	return KindMySQL
}

// Now reads the server's clock.
func (s Server) Now() time.Time { return time.Now().Add(s.ahead).UTC().Truncate(time.Microsecond) }

// AtLeast compares its release with another.
func (s Server) AtLeast(release ...int) bool { return slices.Compare(s.release, release) >= 0 }

// Folds reports whether it ignores the letter case of tables' names.
func (s Server) Folds() bool { return cmp.Or(s.Settings["lower_case_table_names"], "0") != "0" }

const settingsSQL = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_uuid', 'server_id', 'log_bin', 'binlog_format', 'binlog_row_image',
	'binlog_row_value_options', 'gtid_mode', 'sync_binlog', 'lower_case_table_names', 'character_set_server', 'binlog_expire_logs_seconds', 'expire_logs_days',
	'log_slave_updates', 'log_replica_updates', 'read_only', 'ob_compatibility_mode', 'undo_retention', 'show_gipk_in_create_table_and_information_schema')`

// pin keeps the server's defaults from changing what is read, or from ending a long read.
func (c *Conn) pin(ctx context.Context) error {
	rows, err := c.Rows(ctx, settingsSQL)
	if err != nil {
		return err
	}
	c.Settings = map[string]string{}
	for _, row := range rows {
		c.Settings[strings.ToLower(row[0])] = row[len(row)-1]
	}
	if strings.EqualFold(c.Settings["ob_compatibility_mode"], "oracle") {
		return errors.New("the tenant is in Oracle mode, which OceanBase's binlog service does not serve")
	}
	row, err := c.Row(ctx, "SELECT VERSION(), UTC_TIMESTAMP(6)")
	if err != nil {
		return err
	}
	now, err := time.Parse(time.DateTime, row[1])
	c.Version, c.UUID, c.ahead = row[0], c.Settings["server_uuid"], time.Until(now)
	if err = cmp.Or(err, c.checkVersion()); err != nil {
		return err
	}
	if err := c.Exec(ctx, "SET NAMES utf8mb4", "SET "+strings.Join(c.pinned(), ", ")); err != nil {
		return err
	}
	return c.setZone(ctx)
}

func (c *Conn) pinned() []string {
	const year = "31536000"
	settings := []string{"character_set_results = NULL", "sql_mode = ''", "autocommit = 1", "sql_select_limit = 9223372036854775807", "wait_timeout = " + year, "net_write_timeout = " + year}
	switch {
	case c.OceanBase: // in microseconds
		return append(settings, "ob_query_timeout = "+year+"000000", "ob_trx_timeout = "+year+"000000", "ob_read_consistency = 'STRONG'")
	case c.AtLeast(8):
		settings = append(settings, "information_schema_stats_expiry = 0")
	}
	if c.Settings["show_gipk_in_create_table_and_information_schema"] == "OFF" {
		settings = append(settings, "show_gipk_in_create_table_and_information_schema = ON")
	}
	return append(settings, "max_execution_time = 0")
}

// setZone is for the times in users' conditions. Many servers have no table of zones, and get the present offset.
func (c *Conn) setZone(ctx context.Context) error {
	if c.Zone != time.UTC {
		if err := c.Exec(ctx, "SET time_zone = '"+c.Zone.String()+"'"); Code(err) != wire.ER_UNKNOWN_TIME_ZONE {
			return err
		}
	}
	return c.Exec(ctx, "SET time_zone = '"+c.Now().In(c.Zone).Format("-07:00")+"'")
}

var releaseSyntax = regexp.MustCompile(`^(?:.*OceanBase\D*)?(\d+(?:\.\d+)+)`)

func (c *Conn) checkVersion() error {
	if m := releaseSyntax.FindStringSubmatch(c.Version); m != nil {
		for part := range strings.SplitSeq(m[1], ".") {
			n, _ := strconv.Atoi(part)
			c.release = append(c.release, n)
		}
	}
	switch is := strings.Contains(c.Version, "OceanBase"); {
	case is && !c.OceanBase:
		return fmt.Errorf("the server is OceanBase (%s): begin its address with oceanbase://", c.Version)
	case !is && c.OceanBase:
		return fmt.Errorf("the server is not OceanBase (%s): begin MySQL's address with mysql://", c.Version)
	case strings.Contains(c.Version, "MariaDB"), strings.Contains(c.Version, "TiDB"):
		return fmt.Errorf("the server is %s, whose log is not MySQL's: it cannot be a source", c.Version)
	case is && !c.AtLeast(4, 1, 0, 1) && (c.AtLeast(4) || !c.AtLeast(3, 2, 4, 4)):
		return fmt.Errorf("the server is %s, and the binlog service needs OceanBase 3.2.4.4 or 4.1.0.1, or later: upgrade it", c.Version)
	case !is && !c.AtLeast(5, 7, 8):
		return fmt.Errorf("the server is MySQL %s, and 5.7.8 or later is needed: upgrade it", c.Version)
	}
	return nil
}

// Identifier quotes a name.
func Identifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Quoted is a table's name in SQL.
func Quoted(name trail.Name) string { return Identifier(name.Schema) + "." + Identifier(name.Table) }

// Literal quotes a string, for a session that this package has opened.
func Literal(text string) string { return "'" + wire.Escape(text) + "'" }

// binaryLiteral is one that is taken byte for byte.
func binaryLiteral(b []byte) string { return "x'" + hex.EncodeToString(b) + "'" }
