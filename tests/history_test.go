package tests

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/trailgate/trailgate/adminclient"
	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat"
	"github.com/trailgate/trailgate/tests/history"
	"github.com/trailgate/trailgate/trail"
)

// TestRandomHistoriesGiveEqualTables calls the packages rather than the program,
// which makes a history cheap enough to shrink. A failure prints it as a script for psql.
func TestRandomHistoriesGiveEqualTables(t *testing.T) {
	withEachPlugin(t, sharedServers, func(t *testing.T, p *pipeline) {
		d := &differential{pipeline: p, yugabyte: newYugabyteDatabase(t)}
		rapid.Check(t, func(rt *rapid.T) {
			if p.plugin != plugins[0] {
				rapid.Uint64().Draw(rt, "offset") // so that one seed gives each plugin other histories
			}
			d.check(rt)
		})
		if t.Logf("%d histories with %d changes", d.histories, d.changes); d.changes < 10*d.histories {
			t.Error("the histories change too little to prove anything")
		}
	})
}

type differential struct {
	*pipeline
	yugabyte           string
	histories, changes int64
	failed             bool
}

const emptySchema = "DROP SCHEMA IF EXISTS trailgate, public CASCADE; CREATE SCHEMA public;"

func (d *differential) check(t *rapid.T) {
	h := history.Generator.Draw(t, "history")
	lanes := fmt.Sprintf("APPLY_PARALLELISM %d\n", rapid.IntRange(1, 3).Draw(t, "connections"))
	ways := []mode{
		{parameter: "NOBATCHSQL"},
		{parameter: "BATCHSQL", options: rapid.SampledFrom([]string{"", "COLMAP (USEDEFAULTS)", "HANDLECOLLISIONS"}).Draw(t, "options")},
		{parameter: lanes + fmt.Sprintf("BATCHSQL BATCHTRANSOPS %d", rapid.IntRange(1, 60).Draw(t, "changes in a batch"))},
		{parameter: fmt.Sprintf("BATCHSQL BYTESPERQUEUE %d, OPSPERQUEUE %d, OPSPERBATCH %d",
			rapid.IntRange(1000, 9000).Draw(t, "bytes"), rapid.IntRange(2, 30).Draw(t, "folded"), rapid.IntRange(1, 9).Draw(t, "rows"))},
	}
	switch other := rapid.SampledFrom([]string{"script", "YugabyteDB", "foreign keys checked"}).Draw(t, "other way"); {
	case other == "script":
		ways = append(ways, mode{name: other})
	case other == "YugabyteDB":
		ways = append(ways, mode{name: other, parameter: lanes + "BATCHSQL BATCHTRANSOPS 30", yugabyte: true})
	case !h.Cascades:
		ways = append(ways, mode{name: other, parameter: lanes + "GROUPTRANSOPS 30\nDBOPTIONS NOSUPPRESSTRIGGERS"})
	}

	r := d.Rig
	must(t, os.RemoveAll(r.Home))
	must(t, rig.Exec(t.Context(), r.Source, emptySchema+h.Schema))
	d.capture(t, h)
	for i, way := range ways {
		if r.Target = d.Target; way.yugabyte {
			r.Target = d.yugabyte
		}
		must(t, rig.Exec(t.Context(), r.Target, emptySchema+h.Schema))
		changes, err := replay(t.Context(), r, way)
		if err == nil {
			_, err = r.Verify(t.Context())
		}
		if err != nil {
			if t.Logf("%s %s: %v", way.name, way.parameter, err); !d.failed {
				d.failed = true
				d.t.Logf("before shrinking: %s %s: %v", way.name, way.parameter, err)
			}
			t.Fatal("the target differs") // rapid shrinks only what fails again in the same words
		}
		if i == 0 {
			d.histories, d.changes = d.histories+1, d.changes+changes
		}
	}
}

func (d *differential) capture(t *rapid.T, h history.History) {
	capturing := rapid.SampledFrom([]string{"NOCATCHUP", "CATCHUPBYTES 501", "CATCHUPBYTES 5000"}).Draw(t, "capturing")
	must(t, d.Install("pgoutput", d.plugin, "GETTRUNCATES\nTABLE", "CACHEMGR CACHESIZE 1\nTRANLOGOPTIONS "+capturing+"\nTABLE"))
	must(t, rig.Exec(t.Context(), d.Source, decodingMemory(rapid.SampledFrom([]string{"64MB", "64kB"}).Draw(t, "memory for decoding"))))
	commands, err := os.ReadFile(d.Home + "/setup.oby")
	must(t, err)
	admin := adminclient.New(adminclient.Options{Home: d.Home, Out: io.Discard})
	must(t, admin.Run(t.Context(), "setup.oby", bytes.NewReader(commands)))
	defer func() { must(t, admin.Run(t.Context(), "command", strings.NewReader("UNREGISTER EXTRACT eshop"))) }()

	conn, err := pgx.Connect(t.Context(), d.Source)
	must(t, err)
	defer session.Close(conn)
	for _, statement := range h.Statements {
		// The savepoint's end would end the history's own ones too.
		guarded := conn.PgConn().TxStatus() == 'T' && strings.Contains("INSE UPDA DELE WITH TRUN", statement[:4])
		if guarded {
			statement = "SAVEPOINT guard; " + statement + "; RELEASE guard"
		}
		_, err := conn.Exec(t.Context(), statement)
		if isConstraint := strings.HasPrefix(session.Code(err), "23"); isConstraint && guarded {
			_, err = conn.Exec(t.Context(), "ROLLBACK TO guard; RELEASE guard")
		} else if isConstraint {
			err = nil
		}
		must(t, err)
	}
	must(t, extract.Run(t.Context(), extract.Options{Home: d.Home, Group: rig.Extract, Once: true}))
}

// decodingMemory sets the size from which a source sends a transaction while it is open.
// From PostgreSQL 16 on, the least size is made to mean every transaction.
func decodingMemory(size string) string {
	return fmt.Sprintf(`DO $$BEGIN EXECUTE format('ALTER DATABASE %%I SET logical_decoding_work_mem = %%L', current_database(), '%s');
		IF current_setting('debug_logical_replication_streaming', true) IS NOT NULL THEN
			EXECUTE format('ALTER DATABASE %%I SET debug_logical_replication_streaming = %%s', current_database(), CASE '%[1]s' WHEN '64kB' THEN 'immediate' ELSE 'buffered' END);
		END IF; END$$`, size)
}

func replay(ctx context.Context, r rig.Rig, way mode) (changes int64, err error) {
	opts := replicat.ReplayOptions{Trail: trail.At(r.Home + "/" + rig.Trail), To: paramfile.Database{Address: r.Target}}
	if opts.Params, err = paramfile.Parse("replay", strings.NewReader(way.parameter+"\nMAP public.*, TARGET public.* "+way.options+";")); err != nil {
		return 0, err
	}
	var script strings.Builder
	if way.parameter == "" {
		opts.SQL = &script
	}
	result, err := replicat.Replay(ctx, opts)
	if err == nil && opts.SQL != nil {
		if out, err := psqlCommand(r.Target, script.String()).CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%w: %s", err, out)
		}
	}
	return result.Changes, err
}
