package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/tests/mysqld"
	"github.com/trailgate/trailgate/trail"
)

// binlogWorkload is a script that changes so many rows of binlogTables.
type binlogWorkload struct {
	name    string
	changes int
	script  string
}

const binlogTables = `CREATE DATABASE bench; USE bench; SET cte_max_recursion_depth = 1000000;
	CREATE TABLE n (i int PRIMARY KEY) WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 500000) SELECT i FROM r;
	CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance int, filler char(84)) SELECT i AS id, i % 10 AS branch, 0 AS balance, md5(i) AS filler FROM n;
	CREATE TABLE history (account int, delta int, at datetime(6));
	CREATE TABLE orders (id bigint unsigned PRIMARY KEY, amount decimal(12,2), rate double, placed timestamp(3), due date, state enum('new','paid','sent'), note varchar(200), detail json);
	CREATE TABLE documents (id int PRIMARY KEY, body mediumblob);
	DELIMITER //
	CREATE PROCEDURE transfer(times int) WHILE times > 0 DO
	  START TRANSACTION; UPDATE accounts SET balance = balance + times WHERE id = 1 + times * 7919 % 500000; INSERT INTO history VALUES (times, 1, now(6)); COMMIT;
	  SET times = times - 1;
	END WHILE//`

var binlogWorkloads = []binlogWorkload{
	{"100,000 transactions of two changes", 200_000, "CALL transfer(100000)"},
	{"one update of 500,000 rows", 500_000, "UPDATE accounts SET balance = balance + 1"},
	{"500,000 inserts of eight types", 500_000, `INSERT INTO orders SELECT i, i * 1.37, rand(1), now(3) - INTERVAL i SECOND, curdate() + INTERVAL i % 99 DAY, 1 + i % 3,
		concat('für ', sha1(i)), json_object('sku', md5(i), 'sizes', json_array(i, i % 7)) FROM n`},
	{"2,000 values of 100 kB", 2_000, "INSERT INTO documents SELECT i, repeat(random_bytes(1000), 100) FROM n WHERE i <= 2000"},
}

// binlog sets an Extract, which also converts, compresses and syncs, against mysqlbinlog printing the same rows to nowhere.
func (s *suite) binlog(ctx context.Context) (err error) {
	blank, err := mysqld.New(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, blank.Remove()) }()
	server, err := blank.Copy(ctx, "gtid-mode=ON", "enforce-gtid-consistency=ON", "sync-binlog=0", "innodb-buffer-pool-size=512M", "innodb-redo-log-capacity=1G")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Remove()) }()
	if _, err := mysqld.Run(ctx, server.URL(), binlogTables); err != nil {
		return err
	}
	header("Binlog", "Extract, changes a second", "mysqlbinlog, from the file", "Ratio", "Extract's peak memory")
	for _, w := range binlogWorkloads {
		if err := s.captureBinlog(ctx, server, w); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

func (s *suite) captureBinlog(ctx context.Context, server *mysqld.Server, w binlogWorkload) error {
	dir, err := os.MkdirTemp("", "trailgate-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	rigs := make([]rig.Rig, s.runs)
	for i := range rigs {
		rigs[i] = rig.Rig{Program: s.program, Home: filepath.Join(dir, fmt.Sprint(i)), Source: server.URL()}
		if err := rigs[i].Install("ADD TRANDATA public.*\n", "", " PGPLUGINTYPE pgoutput", "", "TABLE public.*", "TABLE bench.*"); err != nil {
			return err
		}
		if _, err := rigs[i].Run(ctx, "admin", "setup.oby"); err != nil {
			return err
		}
	}
	status, err := mysqld.Run(ctx, server.URL()+"/bench", "FLUSH BINARY LOGS; "+w.script+"; SHOW BINARY LOG STATUS; DO sleep(10)") // for the server to write its pages
	if err != nil {
		return err
	}
	var ours, theirs, memory []float64
	for _, r := range rigs {
		printing, err := timed(exec.CommandContext(ctx, mysqld.Program("mysqlbinlog"), "--no-defaults", "--verbose", "--base64-output=DECODE-ROWS", server.Path(strings.Fields(status)[0])).Run)
		if err != nil {
			return err
		}
		capturing, peak, err := captureOnce(ctx, r, w.changes)
		if err != nil {
			return err
		}
		ours, theirs, memory = append(ours, capturing.Seconds()), append(theirs, printing.Seconds()), append(memory, float64(peak)/1e6)
	}
	changes := float64(w.changes)
	fmt.Printf("| %s | %.0f | %.0f | %.1f | %.0f MB |\n", w.name, changes/median(ours), changes/median(theirs), median(theirs)/median(ours), slices.Max(memory))
	return nil
}

// captureOnce times an Extract from its start to its exit, and makes sure that its trail has all the changes.
func captureOnce(ctx context.Context, r rig.Rig, want int) (took time.Duration, peakBytes int64, err error) {
	start := time.Now()
	process, err := r.Start(ctx, "extract", rig.Extract, "--once")
	if err != nil {
		return 0, 0, err
	}
	if err := process.Wait(); err != nil {
		return 0, 0, fmt.Errorf("%w\n%s", err, process.Output())
	}
	took = time.Since(start)
	reader := trail.NewReader(trail.At(filepath.Join(r.Home, rig.Trail)), trail.Start{})
	defer reader.Close()
	for got := 0; ; {
		switch rec, err := reader.Next(); {
		case errors.Is(err, trail.ErrEnd) && got == want:
			return took, process.PeakMemory(), nil
		case err != nil:
			return 0, 0, fmt.Errorf("after %d of %d changes: %w", got, want, err)
		case !rec.Op.Ends():
			got++
		}
	}
}
