package tests

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/session"
)

// The ledger has no key, so nothing but the audit notices a repeated row. An
// account's terms are stored out of line, and no transfer sends them.
const (
	bankSchema = `
		CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL, terms text NOT NULL);
		ALTER TABLE accounts ALTER terms SET STORAGE EXTERNAL;
		CREATE TABLE ledger (account int, amount int, reference text);`
	openAccounts = `INSERT INTO accounts SELECT n, 0, repeat('t', 2100) FROM generate_series(1, 400) n`

	// transfer moves $3 from account $1 to each of the $2 accounts after it.
	transfer = `
		WITH moves(account, amount) AS (SELECT $1::int, -$2::int * $3::int UNION ALL SELECT $1 + n, $3 FROM generate_series(1, $2) n),
		booked AS (INSERT INTO ledger SELECT account, amount, md5(random()::text) FROM moves)
		UPDATE accounts SET balance = balance + amount FROM moves WHERE id = account`

	// audit holds between transfers, and fails if one is missing, repeated or partly there.
	audit = `
		SELECT a.total = 0 AND a.weighted = l.weighted, l.entries
		FROM (SELECT coalesce(sum(balance), 0) AS total, coalesce(sum(balance * id * id), 0) AS weighted FROM accounts) a,
		     (SELECT count(*) AS entries, coalesce(sum(amount::bigint * account * account), 0) AS weighted FROM ledger) l`
)

// client repeats a step on a connection, and reconnects whenever that fails.
type client struct {
	// turn is held during each step, and to pause the client or move it.
	turn    sync.Mutex
	address string
}

func (c *client) run(ctx context.Context, pause time.Duration, step func(*pgx.Conn) error) {
	var conn *pgx.Conn
	for ; ctx.Err() == nil; time.Sleep(pause) {
		c.turn.Lock()
		if conn == nil {
			conn, _ = pgx.Connect(ctx, c.address)
		}
		if conn != nil && step(conn) != nil {
			session.Close(conn)
			conn = nil
		}
		c.turn.Unlock()
	}
	if conn != nil {
		session.Close(conn)
	}
}

// bank makes transfers on the source, and audits the target all the while.
type bank struct {
	teller, auditor client
	audits, entries atomic.Int64 // how many audits passed, and what the last one saw
}

func (p *pipeline) startBank(seed uint64) *bank {
	b := &bank{teller: client{address: p.Source}, auditor: client{address: p.Target}}
	ctx, random := p.t.Context(), rand.New(rand.NewPCG(seed, 1))
	var clients sync.WaitGroup
	p.t.Cleanup(clients.Wait)
	clients.Go(func() {
		b.teller.run(ctx, 10*time.Millisecond, func(conn *pgx.Conn) error {
			payees := 1
			if random.IntN(100) == 0 {
				payees = 300 // enough to be applied in pieces
			}
			_, err := conn.Exec(ctx, transfer, 1+random.IntN(100), payees, 1+random.IntN(1000))
			return err
		})
	})
	clients.Go(func() {
		b.auditor.run(ctx, 50*time.Millisecond, func(conn *pgx.Conn) error {
			var balanced bool
			var entries int64
			start := time.Now()
			if err := conn.QueryRow(ctx, audit).Scan(&balanced, &entries); err != nil {
				return err
			}
			if before := b.entries.Swap(entries); !p.t.Failed() && (!balanced || entries < before) {
				p.t.Errorf("the target's books are wrong: balanced %v, with %d entries after %d", balanced, entries, before)
			}
			b.audits.Add(1)
			time.Sleep(3 * time.Since(start)) // as the ledger grows, the groups still get their share
			return nil
		})
	})
	return b
}

// advances returns a check that the target has got further than it is now.
func (b *bank) advances() func() error {
	audits, entries := b.audits.Load(), int64(-1)
	return func() error {
		if entries < 0 && b.audits.Load() > audits+1 { // the first may have begun earlier
			entries = b.entries.Load()
		}
		if entries < 0 || b.entries.Load() == entries {
			return fmt.Errorf("the target stands still at %d entries", b.entries.Load())
		}
		return nil
	}
}
