//go:build integration

package tests

import (
	"context"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/tests/mysqld"
	"github.com/trailgate/trailgate/tests/oceanbase"
)

func TestIntegrationMySQLChaos(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{"positions": {"max-binlog-size=1M"}, "gtids": append([]string{"max-binlog-size=1M", "binlog-transaction-compression=ON"}, withGTIDs...)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := ownMySQL(t, options...)
			testMySQLChaos(t, server.URL(), server)
		})
	}
	t.Run("oceanbase", func(t *testing.T) {
		t.Parallel()
		front, err := oceanbase.Start(ownMySQL(t, withGTIDs...).URL())
		must(t, err)
		defer front.Close()
		testMySQLChaos(t, front.URL(), nil)
	})
}

func newMySQLPipeline(t *testing.T, server string) *pipeline {
	t.Helper()
	source, err := emptyDatabase(server)
	must(t, err)
	p := &pipeline{t: t, Rig: rig.Rig{Program: program, Home: t.TempDir(), Source: source, Target: newDatabase(t, shared.Target)}}
	t.Cleanup(func() { killStarted(p.Home) })
	must(t, installForMySQL(p.Rig))
	return p
}

func (p *pipeline) my(script string) {
	p.t.Helper()
	if _, err := mysqld.Run(p.t.Context(), p.Source, script); err != nil {
		p.t.Errorf("%.300s: %v", script, err)
	}
}

// testMySQLChaos loads and follows tables of every type while they are written to and altered, and while
// both groups and, unless it is nil, the server are killed. The ledger has no key, so it would keep a change that came twice.
func testMySQLChaos(t *testing.T, address string, server *mysqld.Server) {
	t.Logf("RAPID_SEED=%d", seed)
	p := newMySQLPipeline(t, address)
	setUp := "SET time_zone = '+00:00'; CREATE TABLE kinds (id int PRIMARY KEY, variant int NOT NULL, n int NOT NULL DEFAULT 0, " +
		typeList(func(column string, t mysqlType) string { return column + " " + t.name }) + ");\nCREATE TABLE ledger (writer int, entry bigint unsigned);\n"
	for id := range 10 * variants {
		setUp += fmt.Sprintf("INSERT INTO kinds SET id = %d, %s;\n", id, assignVariant(id%variants))
	}
	p.my(setUp + "CREATE TABLE loaded LIKE kinds; INSERT INTO loaded SELECT * FROM kinds")
	p.run("admin", "setup.oby")

	writing, stop := context.WithCancel(t.Context())
	defer stop()
	var writers errgroup.Group
	for i, next := range []func(*rand.Rand) []string{changeRows, changeRows, (&alterer{}).next} {
		writers.Go(func() error { return keepWriting(writing, p.Source, rand.New(rand.NewPCG(seed, uint64(i))), next) })
	}
	random, rounds := rand.New(rand.NewPCG(seed, 99)), map[bool]int{false: 12, true: 200}[soaking]
	groups := [][]string{{"extract", rig.Extract}, {"replicat", rig.Replicat}}
	running := []*child.Process{p.start(groups[0]...), p.start(groups[1]...)}
	for round := range rounds {
		time.Sleep(time.Duration(random.IntN(2500)) * time.Millisecond)
		if round == rounds/2 { // the later rounds are to meet the stream
			p.eventually(p.holds(p.Target, "SELECT count(*) > 0 FROM "+mysqlDatabase+".loaded"), running...)
		}
		if round == rounds-3 && server != nil {
			server.Crash()
			must(t, server.Start(t.Context()))
		}
		i := random.IntN(3) / 2
		p.eventually(func() error { return nil }, running...)
		_ = running[i].Stop(syscall.SIGKILL) // it reports the signal
		running[i] = p.start(groups[i]...)
	}
	stop()
	must(t, writers.Wait())

	var typed []string
	for i := range mysqlTypes {
		typed = append(typed, typeColumn(i))
	}
	for id := range variants {
		p.my(fmt.Sprintf("SET time_zone = '+00:00'; REPLACE INTO kinds SET id = %d, %s", 1000+id, assignVariant(id)))
	}
	p.eventually(func() error { return sameTables(p.Source, p.Target, typed...) }, running...)
	p.checkTypes("kinds")
	p.checkTypes("loaded")
	t.Log(p.run("compare", "--replicat", rig.Replicat))
}

// keepWriting outlasts a crash of the server.
func keepWriting(ctx context.Context, address string, random *rand.Rand, next func(*rand.Rand) []string) error {
	for ctx.Err() == nil {
		c, err := mysql.Connect(ctx, address)
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		for err == nil && ctx.Err() == nil {
			err = c.Exec(context.WithoutCancel(ctx), next(random)...)
			time.Sleep(20 * time.Millisecond)
		}
		const noColumn, cannotDrop = 1054, 1091 // a step that was cut off may not have been taken
		if c.Close(); err != nil && !session.Transient(err) && mysql.Code(err) != noColumn && mysql.Code(err) != cannotDrop {
			return err
		}
	}
	return nil
}

func changeRows(random *rand.Rand) []string {
	statements := []string{"BEGIN"}
	for range 1 + random.IntN(3) {
		id, variant := random.IntN(150), assignVariant(random.IntN(variants))
		statements = append(statements, []string{
			fmt.Sprintf("INSERT IGNORE INTO kinds SET id = %d, %s", id, variant),
			fmt.Sprintf("UPDATE kinds SET n = n + 1, %s WHERE id = %d", variant, id),
			fmt.Sprintf("UPDATE IGNORE kinds SET id = %d WHERE id = %d", random.IntN(150), id),
			fmt.Sprintf("DELETE FROM kinds WHERE id = %d", id),
			fmt.Sprintf("DELETE FROM ledger WHERE writer = %d LIMIT 1", id%7),
		}[random.IntN(5)], fmt.Sprintf("INSERT INTO ledger (writer, entry) VALUES (%d, %d)", id%7, id%3))
	}
	return append(statements, []string{"COMMIT", "COMMIT", "COMMIT", "ROLLBACK"}[random.IntN(4)])
}

// alterer takes one extra column after another through its life, in the middle of a table.
type alterer struct{ step int }

func (a *alterer) next(random *rand.Rand) []string {
	time.Sleep(time.Duration(random.IntN(700)) * time.Millisecond)
	const steps = 7
	n, step := a.step/steps, a.step%steps
	a.step++
	table, first := []string{"kinds", "ledger"}[n%2], []string{"id", "writer"}[n%2]
	return []string{fmt.Sprintf([steps]string{
		"ALTER TABLE %[1]s ADD x%[2]d smallint NOT NULL DEFAULT -7 AFTER %[3]s",
		"UPDATE %[1]s SET x%[2]d = %[3]s %% 100",
		"ALTER TABLE %[1]s CHANGE x%[2]d y%[2]d bigint NOT NULL DEFAULT 5 FIRST, ADD z%[2]d varchar(9) CHARSET latin1 DEFAULT 'é' INVISIBLE",
		"UPDATE %[1]s SET y%[2]d = y%[2]d + 5000000000, z%[2]d = 'ß' WHERE %[3]s %% 2 = 0",
		"ALTER TABLE %[1]s MODIFY z%[2]d varchar(20) CHARSET utf8mb4 AFTER %[3]s",
		"UPDATE %[1]s SET z%[2]d = '😀' WHERE %[3]s %% 3 = 0",
		"ALTER TABLE %[1]s DROP y%[2]d",
	}[step], table, n, first)}
}
