package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"

	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/internal/rig"
)

// step changes a database.
type step func(ctx context.Context, server *pgserver.Server, database string) error

// workload is a backlog of changes, and the tables that both sides start with.
type workload struct {
	name           string
	tables, change step
	// standard is set for those that count towards the mean.
	standard bool
	// maps, if it has them, compute and test something for each row, and still leave the tables equal.
	maps string
	// sideBySide asks for replays over several connections, and from a distance.
	sideBySide bool
	// copied is its one table, if COPY could do all its work.
	copied string
}

const (
	accounts = `CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance int, filler char(84));
		INSERT INTO accounts SELECT n, n / 100000, 0, '' FROM generate_series(1, 1000000) n`
	events = `CREATE TABLE events (id bigint PRIMARY KEY, account int, amount numeric(12, 2), happened timestamptz, kind text, note text)`
	event  = `INSERT INTO events SELECT n, random() * 1000000, random() * 10000, clock_timestamp(), 'kind ' || n % 20, md5(random()::text) || md5(random()::text)`
)

const (
	accountsMap = `MAP public.accounts, TARGET public.accounts, FILTER (id > 0 AND balance + 1 > balance),
		COLMAP (USEDEFAULTS, balance = @COMPUTE (balance * 100 / 100), filler = @STRTRIM (filler));`
	eventsMap = `MAP public.events, TARGET public.events, FILTER (amount >= 0 AND @STRFIND (kind, 'kind') = 1),
		COLMAP (USEDEFAULTS, amount = @COMPUTE (amount * 100 / 100), kind = @STRCAT ('kind', @STREXT (kind, 5, 9)));`
	pgbenchMaps = `MACRO #map PARAMS (#table, #id, #sum) BEGIN
		MAP public.#table, TARGET public.#table, FILTER (#id > 0 AND #sum + 1 > #sum), COLMAP (USEDEFAULTS, #sum = @COMPUTE (#sum * 100 / 100));
		END;
		#map (pgbench_accounts, aid, abalance)
		#map (pgbench_branches, bid, bbalance)
		#map (pgbench_tellers, tid, tbalance)
		#map (pgbench_history, aid, delta)`
	finishedMap = "\nMAP public.finished, TARGET public.finished;"
)

const standardInserts = 400_000

var workloads = []workload{
	{name: "tpcb", standard: true, maps: pgbenchMaps, sideBySide: true,
		tables: pgbench("--initialize", "--scale=10"), change: pgbench("--no-vacuum", "--client=2", "--transactions=75000", "--protocol=prepared")},
	{name: "update", standard: true, maps: accountsMap, tables: sql(accounts),
		change: transactions(400_000, `key := 1 + floor(random() * 1000000); UPDATE accounts SET balance = balance + 1 WHERE id = key`)},
	{name: "insert", standard: true, maps: eventsMap, tables: sql(events), change: inserts(standardInserts)},
	{name: "bulk", standard: true, maps: eventsMap, sideBySide: true, copied: "public.events", tables: sql(events),
		change: transactions(1000, event+` FROM generate_series(1000 * i, 1000 * i + 999) n`)},
	{name: "large", standard: true, maps: accountsMap, tables: sql(accounts), change: sql(`UPDATE accounts SET balance = balance + 1`)},
	{name: "related", sideBySide: true, tables: sql(relatedTables), change: transactions(2000, relatedChanges())},
	{name: "wide", tables: sql(documents), change: transactions(10_000, documentChanges)},
	{name: "keyless", tables: sql(readings), change: transactions(4000, readingChanges)},
	{name: "huge", tables: sql(events), change: sql(event + ` FROM generate_series(1, 10000000) n`)},
}

func workloadsNamed(names []string) (all []workload, err error) {
	for _, name := range names {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no workload %q", name)
		}
		all = append(all, workloads[i])
	}
	return all, nil
}

func inserts(n int) step { return transactions(n, event+` FROM (SELECT i) one(n)`) }

func sql(scripts ...string) step {
	return func(ctx context.Context, server *pgserver.Server, database string) error {
		return rig.Exec(ctx, server.URL(database), scripts...)
	}
}

// transactions commits body n times. Writing the backlog is not measured, so
// it need not wait for the disk.
func transactions(n int, body string) step {
	return sql("SET synchronous_commit = off", fmt.Sprintf("DO $$DECLARE key int; BEGIN FOR i IN 1..%d LOOP %s; COMMIT; END LOOP; END$$", n, body))
}

func pgbench(args ...string) step {
	return func(ctx context.Context, server *pgserver.Server, database string) error {
		cmd := exec.CommandContext(ctx, server.Program("pgbench"), append(args, server.URL(database))...)
		cmd.Env = append(cmd.Environ(), "PGOPTIONS=-c synchronous_commit=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("pgbench: %w\n%s", err, out)
		}
		return nil
	}
}
