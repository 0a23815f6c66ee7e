// Package mysqld runs throwaway MySQL servers for the tests and the benchmark.
package mysqld

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/pgserver"
)

// Password is root's.
const Password = "sesame"

// Server has its data in a folder of its own.
type Server struct {
	Port    int
	dir     string
	options []string
	process *child.Process
}

// Program returns the path of one of MySQL's.
func Program(name string) string { return filepath.Join(os.Getenv("MYSQL_BINDIR"), name) }

// New returns a stopped server that has no data.
func New(ctx context.Context) (*Server, error) {
	if os.Getenv("MYSQL_BINDIR") == "" {
		return nil, errors.New("set MYSQL_BINDIR to what scripts/mysql.sh prints")
	}
	s, err := reserve(nil)
	if err != nil {
		return nil, err
	}
	first := filepath.Join(s.dir, "first.sql")
	err = os.WriteFile(first, []byte("SET sql_log_bin = 0;\nALTER USER root@localhost IDENTIFIED BY '"+Password+"';\n"), 0o600)
	if err == nil {
		if out, failed := s.command(ctx, "--initialize-insecure", "--init-file="+first).CombinedOutput(); failed != nil {
			err = fmt.Errorf("mysqld --initialize: %w\n%s", failed, out)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return s, nil
}

func reserve(options []string) (s *Server, err error) {
	s = &Server{options: options}
	if s.Port, err = pgserver.FreePort(); err == nil {
		s.dir, err = os.MkdirTemp("", "trailgate-mysql-")
	}
	return s, err
}

// Copy starts another server with a stopped one's data. The options are mysqld's, without their dashes.
func (s *Server) Copy(ctx context.Context, options ...string) (*Server, error) {
	c, err := reserve(options)
	if err != nil {
		return nil, err
	}
	if err = os.CopyFS(c.Path(""), os.DirFS(s.Path(""))); err == nil {
		err = os.Remove(c.Path("auto.cnf")) // it has the UUID
	}
	if err == nil {
		err = c.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	return c, nil
}

// Path is that of one of its files.
func (s *Server) Path(name string) string { return filepath.Join(s.dir, "data", name) }

func (s *Server) command(ctx context.Context, more ...string) *exec.Cmd {
	args := []string{"--no-defaults", "--datadir=" + s.Path(""), "--tmpdir=" + s.dir, "--innodb-redo-log-capacity=8M", "--innodb-doublewrite=OFF", "--innodb-use-native-aio=OFF"}
	if os.Getuid() == 0 {
		args = append(args, "--user=root")
	}
	return exec.CommandContext(ctx, Program("mysqld"), append(args, more...)...)
}

// Start waits until it takes connections.
func (s *Server) Start(ctx context.Context) (err error) {
	var args []string
	for _, option := range slices.Concat([]string{
		fmt.Sprint("port=", s.Port), fmt.Sprint("server-id=", s.Port), "bind-address=127.0.0.1", "socket=" + filepath.Join(s.dir, "socket"), "mysqlx=OFF", "performance-schema=OFF",
		"log-bin=binlog", "binlog-row-metadata=MINIMAL", "innodb-flush-log-at-trx-commit=2", "innodb-buffer-pool-size=32M", "local-infile=ON",
	}, s.options) {
		args = append(args, "--"+option)
	}
	if s.process, err = child.Start(s.command(context.WithoutCancel(ctx), args...), filepath.Join(s.dir, "log")); err != nil {
		return err
	}
	for deadline := time.Now().Add(5 * time.Minute); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		conn, err := mysql.Connect(ctx, s.URL())
		if err == nil {
			conn.Close()
			return nil
		}
		if !s.process.Running() || time.Now().After(deadline) {
			return fmt.Errorf("MySQL did not start: %w\n%s", err, s.process.Output())
		}
	}
	return ctx.Err()
}

// URL is root's address.
func (s *Server) URL() string { return fmt.Sprintf("mysql://root:%s@127.0.0.1:%d", Password, s.Port) }

// Crash is kill -9.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Stop(syscall.SIGKILL) // that is how it is to end
	}
}

// Remove ends the server and deletes its data.
func (s *Server) Remove() error {
	s.Crash()
	return os.RemoveAll(s.dir)
}

// Client returns MySQL's own, ready to run a script at an address. It prints rows with tabs, and without headings.
func Client(ctx context.Context, address, script string) (*exec.Cmd, error) {
	a, err := mysql.ParseAddress(address)
	if err != nil {
		return nil, err
	}
	host, port, _ := strings.Cut(a.Endpoints[0], ":")
	cmd := exec.CommandContext(ctx, Program("mysql"), "--no-defaults", "--batch", "--raw", "--skip-column-names", "--binary-mode", "--comments", "--local-infile",
		"--default-character-set=utf8mb4", "--host="+host, "--port="+port, "--user="+a.User, "--database="+a.Database)
	cmd.Stdin, cmd.Env = strings.NewReader(script), append(cmd.Environ(), "MYSQL_PWD="+a.Password)
	return cmd, nil
}

// Run returns what a script prints.
func Run(ctx context.Context, address, script string) (string, error) {
	cmd, err := Client(ctx, address, script)
	if err != nil {
		return "", err
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("mysql: %w\n%s", err, out)
	}
	return string(out), err
}
