package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/session"
)

// AddHeartbeats makes the tables that are missing. Settings that are zero stay as they are.
func (d Database) AddHeartbeats(ctx context.Context, given heartbeat.Settings, targetOnly bool) (heartbeat.Settings, error) {
	s, err := heartbeat.Load(ctx, d.conn)
	if errors.Is(err, heartbeat.ErrAbsent) {
		s, err = heartbeat.Defaults, nil
	}
	if s = overlaid(s, given); err == nil {
		err = d.explainRights(heartbeat.Create(ctx, d.conn, s, !targetOnly), heartbeat.Seed)
	}
	if err != nil || targetOnly {
		return s, err
	}
	return s, d.publishSeed(ctx)
}

func overlaid(s, given heartbeat.Settings) heartbeat.Settings {
	return heartbeat.Settings{Frequency: cmp.Or(given.Frequency, s.Frequency), Retention: cmp.Or(given.Retention, s.Retention)}
}

// publishSeed adds it to the publications that REGISTER has made here for this home.
func (d Database) publishSeed(ctx context.Context) error {
	groups, err := d.admin.Home.Registrations().Groups()
	if err != nil {
		return err
	}
	lacking, err := d.strings(ctx, `SELECT pubname::text FROM pg_publication EXCEPT SELECT pubname::text FROM pg_publication_tables WHERE schemaname = $1 AND tablename = $2`,
		heartbeat.Seed.Schema, heartbeat.Seed.Table)
	for i := 0; i < len(groups) && err == nil; i++ {
		var reg home.Registration
		if reg, err = d.admin.Home.Registrations().Load(groups[i]); err != nil || !slices.Contains(lacking, reg.Publication) {
			continue
		}
		sql := fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE %s", session.Identifier(reg.Publication), heartbeat.Seed)
		if err = session.DDL(ctx, d.conn, sql); session.Code(err) == session.InsufficientPrivilege {
			err = fmt.Errorf("the tables are made, but %s gets no heartbeats until its publication's owner runs %s", groups[i], sql)
		}
	}
	return err
}

// AlterHeartbeats changes the settings that are not zero.
func (d Database) AlterHeartbeats(ctx context.Context, given heartbeat.Settings) (heartbeat.Settings, error) {
	s, err := heartbeat.Load(ctx, d.conn)
	if s = overlaid(s, given); err != nil {
		return s, err
	}
	return s, heartbeat.Save(ctx, d.conn, s)
}

// Heartbeats are a database's settings, and the lags of what arrives there.
type Heartbeats struct {
	heartbeat.Settings
	Lags []heartbeat.Lag `json:"lags"`
}

// Heartbeats reads them.
func (d Database) Heartbeats(ctx context.Context) (h Heartbeats, err error) {
	if h.Settings, err = heartbeat.Load(ctx, d.conn); err != nil {
		return h, err
	}
	if h.Lags, err = heartbeat.Lags(ctx, d.conn); session.Code(err) == session.InsufficientPrivilege {
		d.admin.Log.Warn("to see the lags, the role needs: GRANT SELECT ON trailgate.gg_lag TO " + session.Identifier(d.conn.Config().User))
		return h, nil
	}
	return h, err
}

// DeleteHeartbeats drops the tables and views.
func (d Database) DeleteHeartbeats(ctx context.Context) error {
	_, err := heartbeat.Load(ctx, d.conn)
	if err == nil {
		err = d.admin.Approve("The history of lags in this database is lost, and it makes and records no more heartbeats for any group.")
	}
	if err != nil {
		return err
	}
	return heartbeat.Drop(ctx, d.conn)
}
