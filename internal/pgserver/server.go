// Package pgserver runs throwaway PostgreSQL servers for the demo, the tests
// and the benchmark.
package pgserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/session"
)

// Server listens on a free loopback port, and keeps its data in a temporary
// folder. Its superuser is postgres.
type Server struct {
	Port int
	// Password is the superuser's. Other users of the machine can reach the port.
	Password string

	programs string
	dir      string
	settings []string
	owner    *syscall.Credential // set when running as root, which PostgreSQL refuses
	process  *child.Process
}

// New makes a server and starts it. Settings are "name=value".
func New(ctx context.Context, settings ...string) (*Server, error) {
	programs, err := Programs()
	if err != nil {
		return nil, err
	}
	return Server{Password: rand.Text(), programs: programs, settings: settings}.create(ctx, (*Server).initialize)
}

// create starts a server like s, in a new folder whose data comes from fill.
func (s Server) create(ctx context.Context, fill func(*Server) error) (_ *Server, err error) {
	if s.dir, err = os.MkdirTemp("", "trailgate-pg-"); err != nil {
		return nil, err
	}
	if s.process = nil; os.Geteuid() == 0 {
		err = s.giveAway()
	}
	if err == nil {
		err = fill(&s)
	}
	if err == nil {
		s.Port, err = FreePort()
	}
	if err == nil {
		err = s.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return &s, nil
}

func (s *Server) initialize() error {
	if err := s.WriteFile("password", s.Password); err != nil {
		return err
	}
	// An upgrade needs the same choice of checksums, whose default has changed.
	return s.run("initdb", "--pgdata=data", "--username=postgres", "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--data-checksums", "--no-sync")
}

// WriteFile gives the server a private file. Its data is in the folder "data".
func (s *Server) WriteFile(name, text string) error {
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil || s.owner == nil {
		return err
	}
	return os.Chown(path, int(s.owner.Uid), int(s.owner.Gid))
}

func (s *Server) giveAway() error {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return fmt.Errorf("PostgreSQL does not run as root: %w", err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return errors.Join(uidErr, gidErr, os.Chown(s.dir, uid, gid))
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(s.Program(program), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

func (s *Server) run(program string, args ...string) error {
	cmd := s.command(program, args...)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+s.Password)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, out)
	}
	return nil
}

// Version returns the major version.
func (s *Server) Version() int { return majorVersion(s.programs) }

// Program returns the path of a PostgreSQL program, such as pgbench.
func (s *Server) Program(name string) string { return filepath.Join(s.programs, name) }

// URL returns the superuser's address of a database.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/%s?sslmode=disable", s.Password, s.Port, database)
}

// Start starts a stopped server, with more settings for this once, and waits
// until it takes connections.
func (s *Server) Start(ctx context.Context, settings ...string) (err error) {
	args := []string{"-D", "data", "-p", strconv.Itoa(s.Port), "-h", "127.0.0.1", "-k", "", "-c", "wal_level=logical"}
	for _, setting := range slices.Concat(s.settings, settings) {
		args = append(args, "-c", setting)
	}
	if s.process, err = child.Start(s.command("postgres", args...), filepath.Join(s.dir, "log")); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		conn, err := session.Connect(ctx, s.URL("postgres"))
		if err == nil {
			return conn.Close(ctx)
		}
		if !s.process.Running() || time.Now().After(deadline) {
			return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, s.process.Output())
		}
	}
	return ctx.Err()
}

// Log returns what the server has logged since its start.
func (s *Server) Log() string { return s.process.Output() }

// Stop is a fast shutdown.
func (s *Server) Stop() error { return s.process.Stop(syscall.SIGINT) }

// Crash is an immediate shutdown, after which the server must recover.
func (s *Server) Crash() error { return s.process.Stop(syscall.SIGQUIT) }

// Remove ends the server and deletes its data.
func (s *Server) Remove() error {
	if s.process != nil {
		_ = s.Crash() // how it ends does not matter to data that is being deleted
	}
	return os.RemoveAll(s.dir)
}
