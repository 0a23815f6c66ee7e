package tests

import (
	"fmt"
	"testing"

	"github.com/trailgate/trailgate/internal/rig"
)

// The largest takes the servers and the groups several gigabytes each, so the plugins take turns.
func TestValuesArriveUpToTheSourcesOwnLimit(t *testing.T) {
	t.Parallel()
	for _, plugin := range plugins {
		t.Run(plugin, func(t *testing.T) {
			p := newPipeline(t, shared, plugin)
			p.onBoth("CREATE TABLE t (id int PRIMARY KEY, s varchar, b bytea)")
			p.setUp("MEGABYTES 500", "MEGABYTES 1")
			bytes, characters := 2_000_000, 1_000_000
			if soaking {
				bytes, characters = 100_000_000, 1_000_000_000
			}
			for _, change := range []string{
				fmt.Sprintf(`INSERT INTO t SELECT 1, NULL, string_agg(sha512(int4send(n)), '') FROM generate_series(1, %d / 64) n;
					INSERT INTO t SELECT 2, repeat('0123456789', n / 10) FROM generate_series(%d, %[2]d) n`, bytes, characters),
				`UPDATE t SET s = overlay(s PLACING '\' FROM 1) WHERE id = 2`,
			} {
				p.sql(p.Source, change)
				p.run("extract", rig.Extract, "--once")
				p.run("replicat", rig.Replicat, "--once")
				const digest = "SELECT id, md5(s), md5(b) FROM t ORDER BY id"
				if want, got := p.sql(p.Source, digest), p.sql(p.Target, digest); got != want {
					t.Fatalf("got %s, want %s", got, want)
				}
			}
			if soaking { // as text, it takes twice its size
				p.sql(p.Source, "INSERT INTO t VALUES (3, NULL, convert_to(repeat('x', 540000000), 'UTF8'))")
				p.refused("more than 1 GB as text", groups[0]...)
				p.run("admin", "-c", "ALTER EXTRACT eshop, EOF")
				p.run("extract", rig.Extract, "--once")
			}
		})
	}
}
