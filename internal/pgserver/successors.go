package pgserver

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

// Standby starts a standby that follows s through the given new physical slot.
func (s *Server) Standby(ctx context.Context, slot string) (*Server, error) {
	return s.create(ctx, func(standby *Server) error {
		return standby.run("pg_basebackup", "--dbname="+s.URL("postgres"), "--pgdata=data", "--checkpoint=fast", "--no-sync", "--no-manifest",
			"--write-recovery-conf", "--create-slot", "--slot="+slot)
	})
}

// Promote makes a standby the primary.
func (s *Server) Promote() error { return s.run("pg_ctl", "promote", "--pgdata=data") }

// Copy starts a copy of a stopped server's files, slots included, with more settings.
func (s *Server) Copy(ctx context.Context, settings ...string) (*Server, error) {
	like := *s
	like.settings = slices.Concat(s.settings, settings)
	return like.create(ctx, func(restored *Server) error {
		return exec.CommandContext(ctx, "cp", "-pR", filepath.Join(s.dir, "data"), restored.dir).Run()
	})
}

// Upgrade runs pg_upgrade on a stopped server, and starts the result. It uses the
// programs in PG_BIN_NEXT, or else the same ones, which still gives a new system.
func (s *Server) Upgrade(ctx context.Context) (*Server, error) {
	next := *s
	next.programs = cmp.Or(os.Getenv("PG_BIN_NEXT"), s.programs)
	options := "-c wal_level=logical"
	for _, setting := range s.settings {
		options += " -c " + setting
	}
	return next.create(ctx, func(next *Server) error {
		if err := next.initialize(); err != nil {
			return err
		}
		port := strconv.Itoa(s.Port)
		return next.run("pg_upgrade", "--link", "--username=postgres", "--old-port="+port, "--new-port="+port,
			"--old-bindir="+s.programs, "--old-datadir="+filepath.Join(s.dir, "data"), "--old-options="+options,
			"--new-bindir="+next.programs, "--new-datadir=data", "--new-options="+options)
	})
}
