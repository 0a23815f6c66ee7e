// Package dump has pg_dump describe a database's schema, and divides that into
// entries that can be compared, chosen and created one by one.
package dump

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Programs is the folder of pg_dump and pg_restore.
type Programs string

// Find returns those on PATH or else in PG_BIN, if they can read a server of the given major version.
func Find(ctx context.Context, server int) (Programs, error) {
	advice := fmt.Sprintf("install the client programs of PostgreSQL %d or later (on Debian, postgresql-client-%[1]d), and put their folder first on PATH", server)
	candidates := []string{"pg_dump"}
	if folder := os.Getenv("PG_BIN"); folder != "" {
		candidates = append(candidates, filepath.Join(folder, "pg_dump"))
	}
	var refusal error
	for _, name := range candidates {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if err = check(ctx, path, server); err == nil {
			return Programs(filepath.Dir(path)), nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return "", fmt.Errorf("%w: %s", cmp.Or(refusal, errors.New("pg_dump, which reads the schema, is not on PATH")), advice)
}

var major = regexp.MustCompile(`\) (\d+)`)

func check(ctx context.Context, path string, server int) error {
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	m := major.FindSubmatch(out)
	if err != nil || m == nil {
		return fmt.Errorf("%s does not tell its version", path)
	}
	if version, _ := strconv.Atoi(string(m[1])); version < server {
		return fmt.Errorf("%s is of PostgreSQL %d, which is too old to read a server of version %d", path, version, server)
	}
	if _, err := exec.LookPath(filepath.Join(filepath.Dir(path), "pg_restore")); err != nil {
		return fmt.Errorf("there is no pg_restore beside %s", path)
	}
	return nil
}

// Request says what to read.
type Request struct {
	// Address is as libpq takes it. It is shown to the machine's other users, and the Password is not.
	Address, Password string
	// Snapshot, if it is set, is an exported one.
	Snapshot string
	// NoOwner leaves out owners and privileges.
	NoOwner bool
	// Without are tables to leave out.
	Without []trail.Name
}

// Read returns a database's schema, without publications, subscriptions,
// tablespaces and what is Trailgate's own. Nothing is written to a file: a user
// mapping may hold a password.
func (p Programs) Read(ctx context.Context, r Request) (*Schema, error) {
	// Only an archive has dependencies on entries that it holds.
	dump := p.command(ctx, "pg_dump", "--format=custom", "--schema-only", "--no-password", "--encoding=UTF8", "--no-publications", "--no-subscriptions",
		"--exclude-schema="+mapping.OwnSchema, "--exclude-schema="+mapping.DDLSchema, "--dbname="+r.Address)
	if r.Snapshot != "" {
		dump.Args = append(dump.Args, "--snapshot="+r.Snapshot)
	}
	for _, table := range r.Without {
		dump.Args = append(dump.Args, "--exclude-table="+session.Table(table)) // in quotes, no character is a wildcard
	}
	if r.Password != "" {
		dump.Env = append(os.Environ(), "PGPASSWORD="+r.Password)
	}
	archive, err := output(ctx, dump)
	if err != nil {
		return nil, err
	}
	restore := p.command(ctx, "pg_restore", "--verbose", "--no-tablespaces", "--file=-")
	if restore.Stdin = bytes.NewReader(archive); r.NoOwner {
		restore.Args = append(restore.Args, "--no-owner", "--no-privileges")
	}
	script, err := output(ctx, restore)
	if err != nil {
		return nil, err
	}
	return parse(string(script))
}

func (p Programs) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, filepath.Join(string(p), name), args...)
}

func output(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && len(exit.Stderr) > 0 {
		const longest = 1000 // it may quote a query that names every table
		err = fmt.Errorf("%.*s", longest, strings.TrimSpace(string(exit.Stderr)))
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%s failed: %w", filepath.Base(cmd.Path), err))
	}
	return out, nil
}
