package tests

import (
	"strings"
	"syscall"
	"testing"

	"github.com/trailgate/trailgate/internal/rig"
)

var newSource = []string{"admin", "-c", "ALTER EXTRACT eshop, NEWSOURCE"}

// withOneTable starts a pipeline whose source can be replaced.
func (p *pipeline) withOneTable() {
	p.useProxies()
	p.onBoth("CREATE TABLE t (n int)")
	p.setUp()
	p.sql(p.Source, "INSERT INTO t VALUES (1)")
	p.catchUp()
}

func TestLastingFaultsOfTheSourceNameTheirCause(t *testing.T) {
	withEachPlugin(t, ownServers("max_slot_wal_keep_size=32MB", "min_wal_size=32MB", "max_wal_size=32MB"), func(t *testing.T, p *pipeline) {
		p.withOneTable()
		const nextSegment = "INSERT INTO t VALUES (1); SELECT pg_switch_wal();"
		p.sql(p.Source, strings.Repeat(nextSegment, 2))
		if out := p.run("extract", rig.Extract, "--once"); !strings.Contains(out, "will invalidate the slot") {
			t.Errorf("no warning:\n%s", out)
		}
		p.sql(p.Source, strings.Repeat(nextSegment+"CHECKPOINT;", 5))
		p.refused("has invalidated replication slot", groups[0]...)
		p.refused("this is no new source", newSource...)
		p.run("replicat", rig.Replicat, "--once")
		must(t, p.holds(p.Target, "SELECT count(*) = 3 FROM t")())

		login := "DBLOGIN SOURCEDB '" + p.Source + "'"
		p.run("admin", "-c", login, "-c", "UNREGISTER EXTRACT eshop")
		must(t, p.servers.Source.Stop())
		must(t, p.servers.Source.Start(t.Context(), "wal_level=replica"))
		p.refused("ALTER SYSTEM SET wal_level = logical", "admin", "-c", login, "-c", "REGISTER EXTRACT other")
	})
}

func TestASourceThatLacksCapturedCommitsIsRefused(t *testing.T) {
	withEachPlugin(t, ownServers(), func(t *testing.T, p *pipeline) {
		p.withOneTable()
		primary := p.servers.Source
		must(t, primary.Stop())
		restored := p.another(primary.Copy(t.Context()))
		must(t, primary.Start(t.Context()))
		standby := p.another(primary.Standby(t.Context(), "standby"))
		must(t, standby.Promote())
		p.sql(p.Source, "INSERT INTO t VALUES (2)")
		p.catchUp()
		const writePast = "INSERT INTO t VALUES (3); SELECT pg_switch_wal();"

		p.moveSource(standby)
		p.sql(p.Source, strings.Repeat(writePast, 4))
		p.refused("whose history lacks changes that the trail has", groups[0]...)
		p.refused("whose history lacks changes that the trail has", newSource...)

		// This one has the same system, timeline and slot.
		p.moveSource(restored)
		p.refused("it was restored from an older state", groups[0]...)
		p.sql(p.Source, strings.Repeat(writePast, 4))
		p.refused("restored to an earlier state", groups[0]...)

		p.moveSource(primary)
		p.catchUp()
	})
}

func TestAnotherSystemIsFollowedOnlyOnRequestAndOnlyUnwritten(t *testing.T) {
	withEachPlugin(t, ownServers(), func(t *testing.T, p *pipeline) {
		p.withOneTable()
		old := p.servers.Source
		must(t, old.Stop())
		rolledBack := p.another(old.Copy(t.Context()))
		upgraded := p.another(old.Upgrade(t.Context()))
		must(t, upgraded.Stop())
		p.moveSource(p.another(upgraded.Copy(t.Context())))
		p.refused("but the Extract was registered with", groups[0]...)

		p.sql(p.Source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots; UPDATE t SET n = n")
		p.eventually(p.holds(p.Source, "SELECT n_tup_upd > 0 FROM pg_stat_user_tables"))
		p.refused("public.t has been changed here", newSource...)
		p.sql(p.Source, `DROP TABLE t; CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL;
			SELECT format('ALTER PUBLICATION %I ADD TABLE t', pubname) FROM pg_publication \gexec`)
		p.refused("its tables' OIDs differ", newSource...)
		must(t, p.holds(p.Source, "SELECT count(*) = 0 FROM pg_replication_slots")())

		must(t, upgraded.Start(t.Context()))
		p.moveSource(upgraded)
		if out := p.run(newSource...); !strings.Contains(out, "the trail goes on after 2:") {
			t.Error(out)
		}
		p.refused("this is no new source", newSource...)
		p.sql(p.Source, "INSERT INTO t VALUES (2)")
		p.catchUp()

		p.refused("the source of eshop is in epoch 2", "admin", "-c", "ALTER EXTRACT eshop, LSN 3:1/0")
		p.refused("cannot begin at 0/1", "admin", "-c", "ALTER EXTRACT eshop, LSN 2:0/1")

		// The old server still has its slot, and would send old rows under new names.
		p.moveSource(rolledBack)
		p.refused("was the source before an earlier NEWSOURCE", newSource...)
		p.moveSource(upgraded)
		if out := p.run("admin", "-c", "UNREGISTER EXTRACT eshop, FORCE"); !strings.Contains(out, "Drop replication slot eshop_") {
			t.Error(out)
		}
		p.refused("REGISTER EXTRACT", groups[0]...)

		// One trail holds both epochs.
		p.Target = newDatabase(t, p.servers.Target)
		p.sql(p.Target, "CREATE TABLE t (n int)")
		p.run("replay", rig.Trail, "--to", p.Target)
		p.verify()
	})
}

func TestAnInterruptedNewSourceCanBeRepeated(t *testing.T) {
	withEachPlugin(t, ownServers(), func(t *testing.T, p *pipeline) {
		p.withOneTable()
		standby := p.another(p.servers.Source.Standby(t.Context(), "standby"))
		must(t, standby.Promote())
		p.moveSource(standby)
		// An open transaction holds the slot up until nobody is left to hear of it.
		holder := p.session(p.Source)
		holder("BEGIN; SELECT txid_current()")
		admin := p.start(newSource...)
		p.eventually(p.holds(p.Source, "SELECT count(*) = 1 FROM pg_replication_slots"), admin)
		p.toSource.Stall(true)
		holder("COMMIT")
		p.eventually(p.holds(p.Source, "SELECT NOT active FROM pg_replication_slots"), admin)
		_ = admin.Stop(syscall.SIGKILL)

		p.sql(p.Source, "INSERT INTO t VALUES (2)")
		p.run(newSource...)
		p.catchUp()
	})
}

func TestANewSourceMayLackATableThatTheOldOneHasDropped(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ownServers()(t), "pgoutput")
	p.useProxies()
	p.onBoth("CREATE TABLE t (n int); CREATE TABLE gone (n int)")
	p.setUp("TABLE public.*;", "DDL INCLUDE MAPPED\nTABLE public.t;\nTABLE public.gone;")
	p.sql(p.Source, "DROP TABLE gone")
	p.catchUp()
	standby := p.another(p.servers.Source.Standby(t.Context(), "standby"))
	must(t, standby.Promote())
	p.moveSource(standby)
	p.run(newSource...)
	p.sql(p.Source, "INSERT INTO t VALUES (1)")
	p.catchUp()
}

func TestPreparedTransactionsArriveWhenTheyCommit(t *testing.T) {
	withEachPlugin(t, ownServers(), func(t *testing.T, p *pipeline) {
		p.withOneTable()
		p.sql(p.Source, `BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'kept';
			BEGIN; INSERT INTO t VALUES (3); PREPARE TRANSACTION 'dropped'; INSERT INTO t VALUES (4)`)
		p.catchUp()
		register := p.start("admin", "-c", "DBLOGIN SOURCEDB '"+p.Source+"'", "-c", "REGISTER EXTRACT other")
		p.eventually(says(register, "prepared transaction 'kept'"), register)
		p.sql(p.Source, "COMMIT PREPARED 'kept'; ROLLBACK PREPARED 'dropped'")
		must(t, register.Wait())
		p.catchUp()

		if p.servers.Source.Version() >= 14 {
			p.sql(p.Source, `SELECT slot_name, plugin FROM pg_replication_slots WHERE slot_name LIKE 'eshop%' \gset
				SELECT pg_drop_replication_slot(:'slot_name'); SELECT pg_create_logical_replication_slot(:'slot_name', :'plugin', false, true)`)
			p.refused("has two_phase on", groups[0]...)
		}
	})
}
